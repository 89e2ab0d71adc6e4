# Rscript cox.R BED PHENOTYPES VARIANTS: coxph.fit on the first variants, each started from the null fit.
library(survival)
arguments <- commandArgs(TRUE)
samples <- read.delim(arguments[2])
covariates <- as.matrix(samples[grep("^C[0-9]+$", names(samples))])
outcome <- Surv(samples$time, samples$event)
fit <- function(design, outcome, start) {
  coxph.fit(design, outcome, NULL, NULL, start, coxph.control(), NULL, "efron", NULL, resid = FALSE)
}
start <- c(0, fit(covariates, outcome, NULL)$coefficients)
counts <- outer(0:3, 0:255, function(place, byte) c(2, NA, 1, 0)[byte %/% 4^place %% 4 + 1])
bed <- file(arguments[1], "rb")
invisible(readBin(bed, "raw", 3))
for (variant in seq_len(as.integer(arguments[3]))) {
  bytes <- as.integer(readBin(bed, "raw", ceiling(nrow(samples) / 4)))
  g <- counts[, bytes + 1][seq_len(nrow(samples))]
  fit(cbind(g, covariates), outcome, start)
}
close(bed)
