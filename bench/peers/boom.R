# Runs one chain of BoomSpikeSlab's logit.spike.
# Inputs: design, y, prior_sd, iteration_count. Outputs: indicators, seconds.
suppressMessages(library(BoomSpikeSlab))
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))

design <- read_input("design")
y <- read_input("y")
prior_sd <- read_input("prior_sd")
iteration_count <- as.integer(read_input("iteration_count"))
inclusion_probabilities <- c(1, rep(0.5, length(prior_sd) - 1))
prior <- LogitZellnerPrior(design, y, prior.inclusion.probabilities = inclusion_probabilities)
prior$mu <- 0 * prior_sd
prior$siginv <- diag(prior_sd^-2)

seconds <- system.time(
  fit <- logit.spike(y ~ design - 1, niter = iteration_count, prior = prior, ping = 0, seed = 1)
)[["elapsed"]]
write_output("indicators", fit$beta[, -1] != 0)
write_output("seconds", seconds)
