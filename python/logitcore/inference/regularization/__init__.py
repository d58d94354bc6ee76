"""The lasso, the elastic net and bounds on coefficients. See docs/regularization.md."""
