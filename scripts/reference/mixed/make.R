# Simulates rows.tsv, and writes what lme4 and metafor make of it to fits.tsv.
# Run in this folder: Rscript make.R
suppressMessages({
  library(lme4)
  library(metafor)
})
set.seed(7)
sizes <- c(50, 70, 90, 60, 110, 80, 120, 100)
study <- rep(seq_along(sizes), sizes)
n <- length(study)
x <- rbinom(n, 2, 0.35)
age <- round(rnorm(n, 50 + study, 8))
z <- round(rnorm(n) + 0.4 * x, 2)
intercept <- rnorm(8)
slope <- 0.4 - 0.4 * intercept + 0.7 * rnorm(8)
flat <- 0.4 * x + 0.03 * (age - 55) + 0.5 * z + intercept[study]
varying <- flat + (slope[study] - 0.4) * x + 0.5 * rnorm(8)[study] * z
rows <- data.frame(
  study, x, age, z,
  y = round(varying + rnorm(n), 3), case = rbinom(n, 1, plogis(varying - 0.5)),
  y_flat = round(flat + rnorm(n), 3), case_flat = rbinom(n, 1, plogis(flat - 0.5))
)
write.table(rows, "rows.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
rows$study <- factor(study)
rows$z_within <- z - ave(z, study)
rows$dom <- 1 * (x == 1)
rows$xz <- x * z

record <- function(name, beta, covariance, between, ...) {
  values <- c(
    beta = unname(beta), se = unname(sqrt(diag(covariance))), between = as.vector(between), ...
  )
  data.frame(fit = name, quantity = names(values), value = signif(values, 10))
}
record_lme4 <- function(name, fit) {
  common <- !grepl("within", names(fixef(fit)))
  covariance <- as.matrix(suppressWarnings(vcov(fit, use.hessian = FALSE)))[common, common]
  record(name, fixef(fit)[common], covariance, VarCorr(fit)$study,
    residual_variance = sigma(fit)^2, log_likelihood = as.numeric(logLik(fit)),
    singular = isSingular(fit)
  )
}

tight <- list(rhoend = 1e-9, maxfun = 1e6)
terms <- c(
  shared = "x + age + z + (1 + x | study)",
  three = "x + z + age + (1 + x + z | study)",
  own = "x + age + study:z_within + (1 + x | study)",
  adjusted = "x + study:z_within + (1 + x | study)",
  common = "x + z_within + (1 + x | study)",
  genotypic = "x + dom + study:z_within + (1 + x + dom | study)",
  interaction = "x + xz + z_within + (1 + x + xz | study)"
)
fits <- list()
for (name in c(names(terms), "flat")) {
  suffix <- if (name == "flat") "_flat" else ""
  right <- terms[[if (name == "flat") "shared" else name]]
  for (reml in c(FALSE, TRUE)) {
    fit <- lmer(as.formula(paste0("y", suffix, " ~ ", right)), rows,
      REML = reml, control = lmerControl(optimizer = "bobyqa", optCtrl = tight)
    )
    label <- paste("linear", name, if (reml) "reml" else "ml", sep = "_")
    fits[[label]] <- record_lme4(label, fit)
  }
  fit <- glmer(as.formula(paste0("case", suffix, " ~ ", right)), rows, binomial,
    control = glmerControl("bobyqa", optCtrl = tight, tolPwrss = 1e-13, calc.derivs = FALSE)
  )
  label <- paste("logistic", name, "ml", sep = "_")
  fits[[label]] <- record_lme4(label, fit)
}

each <- lapply(split(rows, rows$study), function(part) lm(y ~ x + z, part))
estimates <- data.frame(
  y = unlist(lapply(each, coef)), term = factor(rep(1:3, 8)), study = rep(1:8, each = 3)
)
sampling <- bldiag(lapply(each, vcov))
for (gaps in list(NULL, c(3, 11, 12))) {
  kept <- setdiff(1:24, gaps)
  for (method in c("FE", "ML", "REML")) {
    fit <- rma.mv(y, sampling[kept, kept],
      mods = ~ term - 1, data = estimates[kept, ], struct = "UN",
      random = if (method != "FE") ~ term | study, method = if (method == "FE") "ML" else method,
      control = list(rel.tol = 1e-12, sing.tol = 1e-20)
    )
    label <- paste0("pooled_", tolower(method), if (length(gaps)) "_gaps")
    fits[[label]] <- record(label, coef(fit), vcov(fit), fit$G, q = fit$QE)
  }
}
alone <- rma(
  sapply(each, function(fit) coef(fit)[["x"]]), sapply(each, function(fit) vcov(fit)["x", "x"]),
  control = list(threshold = 1e-12)
)
fits$alone <- record("alone_reml", coef(alone), vcov(alone), alone$tau2)

each <- lapply(split(rows, rows$study), function(part) lm(y ~ x + dom + z_within, part))
estimates$y <- unlist(lapply(each, function(fit) coef(fit)[1:3]))
fit <- rma.mv(y, bldiag(lapply(each, function(fit) vcov(fit)[1:3, 1:3])),
  mods = ~ term - 1, data = estimates, struct = "UN", random = ~ term | study, method = "ML"
)
fits$pooled_genotypic <- record("pooled_genotypic_ml", coef(fit), vcov(fit), fit$G)

out <- file("fits.tsv", "w")
writeLines(paste("# lme4", packageVersion("lme4"), "and metafor", packageVersion("metafor")), out)
write.table(do.call(rbind, fits), out, sep = "\t", quote = FALSE, row.names = FALSE)
close(out)
