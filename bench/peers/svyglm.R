# Builds a design and fits svyglm. Inputs: X, y, weight, stratum, unit. Outputs: coef, se, seconds.
suppressMessages(library(survey))
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))

data <- data.frame(read_input("X"))
formula <- reformulate(names(data), "y")
for (name in c("y", "weight", "stratum", "unit")) data[[name]] <- read_input(name)
fit_survey <- function(data) {
  design <- svydesign(~unit, strata = ~stratum, weights = ~weight, data = data, nest = TRUE)
  svyglm(formula, design, family = quasibinomial())
}
invisible(fit_survey(head(data, 2000))) # The first call loads code.
repeat_count <- if (nrow(data) > 1e4) 1 else 20
seconds <- min(replicate(repeat_count, {
  start <- Sys.time()
  fit <<- fit_survey(data)
  as.double(Sys.time() - start, units = "secs")
}))
write_output("coef", rbind(coef(fit)))
write_output("se", rbind(sqrt(diag(vcov(fit)))))
write_output("seconds", seconds)
