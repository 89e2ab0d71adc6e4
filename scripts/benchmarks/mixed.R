# The peer of mixed.py: Rscript mixed.R ROWS OUT. Fits each column named rs... with glmer's defaults,
# adjusted for the columns named C..., and writes the estimates and the seconds that each fit took.
suppressMessages(library(lme4))
paths <- commandArgs(trailingOnly = TRUE)
rows <- read.delim(paths[1], stringsAsFactors = TRUE)
covariates <- grep("^C", names(rows), value = TRUE)
for (name in covariates) rows[[name]] <- rows[[name]] - ave(rows[[name]], rows$site)
model <- reformulate(c("g", sprintf("site:%s", covariates), "(1 + g | site)"), "disease == 2")

fits <- lapply(grep("^rs", names(rows), value = TRUE), function(marker) {
  rows$g <- rows[[marker]]
  time <- system.time(fit <- suppressMessages(suppressWarnings(glmer(model, rows, binomial))))
  data.frame(marker, beta = fixef(fit)[["g"]], seconds = time[["user.self"]] + time[["sys.self"]])
})
write.table(do.call(rbind, fits), paths[2], sep = "\t", quote = FALSE, row.names = FALSE)
