# R and the packages that the benchmarks and the stored reference results compare with.
# PLINK is not on conda-forge: the benchmarks use Debian's plink2 and plink1.9.
name: metalloy-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - r-base
  - r-lme4
  - r-metafor
  - r-survival
