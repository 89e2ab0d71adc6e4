# metafor's results for estimates.tsv, a row for each variant. Run by make.py.
suppressMessages(library(metafor))

estimates <- read.delim("estimates.tsv")
estimates$y <- ifelse(estimates$A1 == "A", estimates$BETA, -estimates$BETA)
estimates$group <- ifelse(estimates$cohort < 3, "a", "b")
correlation <- 0.4^abs(outer(0:5, 0:5, "-"))
exact <- list(threshold = 1e-13, tol = 1e-13, maxiter = 100000, stepadj = 0.5)

named <- function(prefix, fit) {
  values <- c(beta = fit$b[1], standard_error = fit$se[1], p_value = fit$pval[1], tau2 = fit$tau2)
  setNames(values, paste0(prefix, "_", names(values)))
}

results <- function(d) {
  fit <- function(...) rma(y, sei = SE, data = d, control = exact, ...)
  fixed <- fit(method = "EE")
  row <- c(named("ivw", fixed), q = fixed$QE, q_p_value = fixed$QEp, i2 = fixed$I2)
  for (method in c("DL", "REML", "ML", "PM")) {
    row <- c(row, named(tolower(method), fit(method = method)))
    row <- c(row, named(paste0(tolower(method), "_hk"), fit(method = method, test = "knha")))
  }
  null <- sum(dnorm(d$y, 0, d$SE, log = TRUE))
  row["re2_statistic"] <- 2 * (as.numeric(logLik(fit(method = "ML"))) - null)
  without <- leave1out(fixed)
  row[c("without_0_beta", "without_0_standard_error")] <- c(without$estimate[1], without$se[1])
  grouped <- fit(method = "FE", mods = ~group)
  row <- c(row, named("group_a", grouped)[1:3])
  row[c("between_groups_q", "between_groups_p_value")] <- c(grouped$QM, grouped$QMp)
  covariance <- correlation[d$cohort + 1, d$cohort + 1] * outer(d$SE, d$SE)
  shared <- rma.mv(y, covariance, data = d)
  row <- c(row, named("overlap", shared)[1:3], overlap_q = shared$QE)
  c(row, overlap_between_groups_q = rma.mv(y, covariance, mods = ~group, data = d)$QM)
}

rows <- suppressWarnings(t(sapply(split(estimates, estimates$BP), results)))
table <- data.frame(base_pair_location = rownames(rows), signif(rows, 9))
write.table(table, "metafor.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
