# Paths are relative to this file. `metalloy run CONFIG --dry-run` checks it and every input.

outdir: results

# .bed, .pgen, .vcf(.gz), .bcf or .bgen. A list, or a name such as "chr{chrom}.bgen", works too.
genotypes: data/study.pgen

# A row per sample. IDs are in the column IID (with FID if present), or name it in sample_column.
phenotypes: data/phenotypes.tsv

# The column that splits the data into cohorts.
cohort_column: site

# Each key is a column of the phenotypes. For cox it is the event.
traits:
  disease: {model: logistic, covariates: [age, sex, PC1]}
  ldl: {model: linear, covariates: [age, sex]}
  died: {model: cox, time: years, covariates: [age, sex]}

# Also fit all cohorts' individual data at once, and compare that with the meta-analysis.
joint: true

# Filters apply within each cohort.
# min_mac: 10
# min_info: 0.3
# regions: ["19:44,000,000-46,000,000"]

# pool:
#   tau2: reml
#   genomic_control: cohorts
#   leave_one_out: true

# Cohorts may be listed as well, or instead: with their own data, or with summary files.
# cohorts:
#   coast:
#     genotypes: "coast/chr{chrom}.bgen"
#     phenotypes: coast/phenotypes.csv
#     covariates: [age, sex, batch]
#   biobank:
#     summaries: {disease: biobank/disease.regenie.gz}
