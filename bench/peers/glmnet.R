# Times glmnet's path, or its cross-validation.
# Inputs: X or its CSC arrays, y, strengths, folds. Outputs: coef, seconds.
suppressMessages(library(glmnet))
source(file.path(Sys.getenv("PYTHONPATH"), "peers", "array_files.R"))
task <- commandArgs(trailingOnly = TRUE)[1]

y <- read_input("y")
strengths <- read_input("strengths")
folds <- read_input("folds") + 1
X <- if (file.exists(file.path(directory, "inputs", "X"))) read_input("X") else {
  offsets <- read_input("offsets")
  Matrix::sparseMatrix(
    i = read_input("indices"), p = offsets, x = read_input("values"), index1 = FALSE,
    dims = c(length(y), length(offsets) - 1)
  )
}
fit_model <- function(solver, ...) solver(X, y, family = "binomial", standardize = FALSE, ...)

invisible(fit_model(glmnet, lambda = strengths[1]))  # Loads the package's code.
times <- system.time(
  fit <- if (task == "cv") fit_model(cv.glmnet, lambda = strengths, foldid = folds)$glmnet.fit
  else fit_model(glmnet, lambda = strengths)
)
write_output("coef", t(as.matrix(coef(fit))))
write_output("seconds", times[["user.self"]] + times[["sys.self"]])
