# Times the summary that the first argument names. Inputs: X, y, p. Output: seconds.
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))

y <- read_input("y")
p <- read_input("p")
fit <- glm(y ~ ., binomial(), data.frame(read_input("X"), y = y))
summarize <- switch(commandArgs(trailingOnly = TRUE)[1],
  profile = function() suppressMessages(confint(fit)),
  delong = function() pROC::ci.auc(y, p, quiet = TRUE),
  pool = function() summary(mice::pool(mice::as.mira(rep(list(fit), 5))))
)
write_output("seconds", min(replicate(3, {
  start <- Sys.time()
  summarize()
  as.double(Sys.time() - start, units = "secs")
})))
