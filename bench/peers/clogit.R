# Fits survival's clogit with the exact likelihood. Inputs: X, y, set. Outputs: coef, se, seconds.
suppressMessages(library(survival))
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))

X <- read_input("X")
y <- read_input("y")
set <- read_input("set")
invisible(clogit(case ~ induced + strata(stratum), infert)) # The first call loads code.
seconds <- system.time(fit <- clogit(y ~ X + strata(set), method = "exact"))[["elapsed"]]
write_output("coef", rbind(coef(fit)))
write_output("se", rbind(sqrt(diag(vcov(fit)))))
write_output("seconds", seconds)
