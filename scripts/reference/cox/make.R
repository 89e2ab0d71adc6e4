# Writes samples.tsv, a simulated cohort, and coxph.tsv, survival's fits of its variants.
# Run from this folder: Rscript make.R
library(survival)
set.seed(4)
n <- 400
d <- data.frame(
  site = sample(3, n, TRUE, c(0.5, 0.3, 0.2)), stratum = sample(4, n, TRUE),
  year = round(rnorm(n, 1960, 10)), pc = signif(rnorm(n, 0, 1e-4), 3), sex = rbinom(n, 1, 0.5)
)
d$year2 <- d$year^2
hide <- function(g, share) replace(g, runif(n) < share, NA)
d$g_common <- rbinom(n, 2, 0.3)
d$g_large <- rbinom(n, 2, 0.15)
d$g_major <- rbinom(n, 2, 0.97)
d$g_rare <- rbinom(n, 2, 0.012)
d$g_stratified <- rbinom(n, 2, plogis(d$pc * 2e4))
d$g_dosage <- round(pmin(2, pmax(0, rbinom(n, 2, 0.2) + rnorm(n, 0, 0.2))) * 64) / 64
d$g_missing <- hide(rbinom(n, 2, 0.4), 0.03)
d$g_half_missing <- hide(d$g_large, 0.5)
onset <- rexp(n, exp(2.5 * d$g_large + 0.04 * (1960 - d$year) + 0.5 * d$sex + 0.3 * d$stratum) / 60)
censoring <- runif(n, 0, 40)
d$time <- ceiling(pmin(onset, censoring))
d$event <- as.integer(onset < censoring)
d$entry <- floor(d$time * runif(n) * rbinom(n, 1, 0.6))
write.table(d, "samples.tsv", sep = "\t", quote = FALSE, row.names = FALSE)

d$age <- (d$year - 1960) / 10
d$site <- factor(d$site)
covariates <- "(age + I(age^2) + I(pc * 1e4) + sex)"
designs <- c(
  plain = "Surv(time, event) ~ g + %s",
  strata = "Surv(time, event) ~ g + %s + strata(stratum)",
  entry = "Surv(entry, time, event) ~ g + %s",
  strata_entry = "Surv(entry, time, event) ~ g + %s + strata(stratum)",
  joint = "Surv(entry, time, event) ~ g + %s:site + strata(site)"
)
rows <- list()
for (design in names(designs)) for (ties in c("efron", "breslow")) for (variant in grep("^g_", names(d), value = TRUE)) {
  called <- subset(transform(d, g = d[[variant]]), !is.na(g))
  formula <- as.formula(sprintf(designs[[design]], covariates))
  control <- coxph.control(eps = 1e-11, iter.max = 100)
  fit <- coxph(formula, called, ties = ties, control = control)
  null <- coxph(update(formula, . ~ . - g), called, ties = ties, control = control)
  at_null <- coxph(formula, called, ties = ties, init = c(0, coef(null)), iter.max = 0)
  rows[[length(rows) + 1]] <- data.frame(
    design, ties, variant, beta = coef(fit)[["g"]], standard_error = sqrt(vcov(fit)[1, 1]),
    gain = fit$loglik[2] - null$loglik[2], score_test = at_null$score
  )
}
write.table(format(do.call(rbind, rows), digits = 9, trim = TRUE, justify = "none"), "coxph.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
