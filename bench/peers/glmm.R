# Fits a mixed logit by the Laplace approximation, with glmmTMB or glmer.
# Arguments: the function and the random terms. Inputs: X, y, groups. Outputs: loglik, seconds.
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))
arguments <- commandArgs(trailingOnly = TRUE)
fit_model <- if (arguments[1] == "glmer") lme4::glmer else glmmTMB::glmmTMB

X <- read_input("X")
groups <- read_input("groups")
colnames(X) <- paste0("x", seq_len(ncol(X)) - 1)
data <- data.frame(X, y = read_input("y"))
for (k in seq_len(ncol(groups))) data[[paste0("g", k - 1)]] <- factor(groups[, k])
formula <- reformulate(c(colnames(X), arguments[2]), "y")

# The first call loads code.
invisible(fit_model(y ~ 1 + (1 | g), data.frame(y = c(0, 1, 1, 0, 0), g = gl(4, 15)), binomial))
seconds <- system.time(vcov(fit <- fit_model(formula, data, binomial)))[["elapsed"]]
write_output("loglik", as.numeric(logLik(fit)))
write_output("seconds", seconds)
