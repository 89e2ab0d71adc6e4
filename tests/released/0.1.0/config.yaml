# The keys of release 0.1.0, as far as they go together, with values other than their defaults.
outdir: out
joint: true
chunk_variants: 5000
genotypes: ["data/chr{chrom}.bgen", data/extra.bgen]
phenotypes: data/people.csv
cohort_column: site
sample_column: eid
sex_column: gender
genotype_field: DS
bgen_ref_last: true
bgen_samples: data/all.sample
keep: data/keep.txt
remove: data/remove.txt
min_mac: 10
min_maf: 0.001
min_call_rate: 0.9
min_info: 0.3
min_hwe_p: 1.0e-10
regions: ["6", "19:44000000-46000000"]
exclude_regions: ["6:25000000-34000000"]
extract: data/extract.txt
exclude: data/exclude.txt
traits:
  disease:
    covariates: [age, batch]
    categorical: [batch]
    coding: dominant
    condition: [rs1]
    case_values: [ill]
    control_values: [well]
  ldl:
    model: linear
    column: LDL_C
    covariates: [age, sex]
    inverse_normal: true
    genotypic: true
    interaction: [sex]
    shared: [age]
  died: {model: cox, time: years, entry: start, strata: [sex], ties: breslow}
cohorts:
  west: {covariates: {disease: [batch]}}
  coast: {genotypes: coast.bed, phenotypes: coast.xlsx, traits: [ldl]}
  south: {summaries: {disease: south.tsv.gz}}
  biobank:
    summaries: {disease: biobank.txt, ldl: biobank.ldl.txt}
    flip: true
    rescale: 2
    exclude: true
    n: 450000
    case_fraction: 0.04
    linear_scale: true
    group: EUR
    se_from_p: true
    inflation: 1.08
    test: ADD-CONDTL
    dialect: regenie
    columns: [beta=EFFECT]
    filters: [RSQ > 0.3]
    separator: tab
    ragged: skip
    accept: [scale]
    per_trait: {ldl: {rescale: 0.02586}}
pool:
  tau2: reml
  hartung_knapp: true
  re2: true
  genomic_control: both
  leave_one_out: true
  min_maf: 0.01
  min_mac: 3
  min_info: 0.4
  min_n: 100
  min_cohorts: 2
  reference: genome.fa
  frequencies: reference.afreq
  check_builds: false
report: {significance: 1.0e-6, title: A study, locus_kb: 250, locus_plots: 3}
mixed:
  significance: 1.0e-7
  variants: hits.txt
  max_hits: 50
  random_covariates: [age]
  method: reml
