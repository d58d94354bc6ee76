# Runs rms::validate on lrm. Inputs: X, y, replicates, spline_count (of the last columns).
# Outputs: optimism, seconds of CPU time.
suppressMessages(library(rms))
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))

X <- read_input("X")
y <- read_input("y")
run_validation <- function(formula, replicate_count, ...) {
  unclass(validate(lrm(formula, x = TRUE, y = TRUE, ...), B = replicate_count))
}
invisible(run_validation(case ~ induced + age, 5, data = infert)) # The first call loads code.
is_spline <- rev(seq_len(ncol(X))) <= c(read_input("spline_count"))
linear <- X[, !is_spline]
splines <- setNames(data.frame(X), paste0("x", seq_len(ncol(X))))[is_spline]
formula <- reformulate(c(sprintf("rcs(%s, 4)", names(splines)), "linear"), "y")
invisible(list2env(splines, globalenv()))
set.seed(0)
times <- system.time(table <- run_validation(formula, read_input("replicates")))
optimism <- table[, "optimism"]
write_output("optimism", rbind(c(optimism["Dxy"] / 2, optimism["Slope"], optimism["B"])))
write_output("seconds", times[["user.self"]] + times[["sys.self"]])
