"""Adghar's analysis (2021) of heart disease in 20 patients: classical, then Bayesian."""

import argparse
from pathlib import Path

import pandas as pd

import logitcore as lc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--out", dest="output_directory", metavar="DIRECTORY", type=Path, default=Path("figures/heart")
)
parser.add_argument("--quick", action="store_true", help="shorter chains")
arguments = parser.parse_args()

heart, formula = lc.datasets.heart(), "heart ~ age + maxrate + angina"
print(heart.describe().T.round(2), lc.two_by_two(heart["heart"], heart["angina"]), sep="\n\n")

fit = lc.fit(formula, heart)
print("", fit, fit.lr_test(), fit.pseudo_r2().to_string(), sep="\n\n")
print("", lc.confusion(heart["heart"], fit.predict()), sep="\n")
print("", lc.auc_interval(heart["heart"], fit.predict()), sep="\n")

iteration_count = 5000 if arguments.quick else 100_000
flat_posterior = lc.mcmc(formula, heart, iteration_count, prior=lc.Flat(), seed=1)
print("", flat_posterior, sep="\n")

# With 20 rows the posterior is skewed, so the estimate depends on the loss and the prior.
default_posterior = lc.mcmc(formula, heart, iteration_count, seed=1)
estimates = {
    "maximum likelihood": fit.coef,
    "flat prior, mean": flat_posterior.coef,
    "flat prior, median": flat_posterior.estimate("absolute"),
    "default prior, mean": default_posterior.coef,
}
print("\nEstimates", pd.DataFrame(estimates).round(4).to_string(), sep="\n")

# The AUC above is in-sample. Cross-validation estimates the out-of-sample AUC.
validation = lc.cross_validate(formula, heart, ["ml", "firth", "mcmc"], seed=1)
print("", validation, sep="\n")

results = {
    "maximum likelihood": fit,
    "flat prior": flat_posterior,
    "default prior": default_posterior,
}
axes_by_name = {
    "roc": lc.plot.roc({"fitted rows": fit, "rows left out": validation.roc("ml")}),
    "influence": lc.plot.influence(fit),
    "forest": lc.plot.forest(results, per="sd", odds_ratios=True),
    "trace": lc.plot.trace(flat_posterior)[0],
    "density": lc.plot.density(flat_posterior)[0],
    "autocorrelation": lc.plot.autocorrelation(flat_posterior)[0],
    "effect_of_maxrate": lc.plot.effect(flat_posterior, "maxrate", heart),
    "risk_of_first_patient": lc.plot.risk(flat_posterior, heart.iloc[0]),
}
arguments.output_directory.mkdir(parents=True, exist_ok=True)
for name, ax in axes_by_name.items():
    ax.figure.savefig(arguments.output_directory / f"{name}.png")
print(f"\nThe figures are in {arguments.output_directory}")
