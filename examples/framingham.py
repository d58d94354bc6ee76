"""Tissing's thesis (2021): frequentist and Bayesian models of ten-year coronary risk.

It needs the Framingham teaching table (4240 rows, outcome TenYearCHD), which is not included.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import logitcore as lc

OUTCOME = "TenYearCHD"
CONTINUOUS_COLUMNS = [
    "age",
    "cigsPerDay",
    "totChol",
    "sysBP",
    "diaBP",
    "BMI",
    "heartRate",
    "glucose",
]
PRIOR = lc.Normal(0, 1, standardized=True)
WALK_OPTIONS = {"iters": 50_000, "eps": 0.1, "thin": 10}
MODEL_OPTIONS = {"categorical": ["education"]}
METHODS = {
    "AIC": "aic",
    "BIC": "bic",
    "p": "p",
    "Lasso": "lasso",
    "MCMC": partial(lc.mcmc, prior=PRIOR),
    "RJMCMC": partial(lc.rjmcmc, prior=PRIOR),
}


def print_section(title, value):
    text = value.round(4).to_string() if isinstance(value, pd.DataFrame | pd.Series) else value
    print(f"\n## {title}\n\n{text}")


def save_figure(path):
    pyplot.savefig(path)
    pyplot.close()


def describe_data(raw_data, data, output_directory):
    print_section(
        f"Missing values in {len(raw_data)} rows",
        raw_data.isna().sum().loc[lambda count: count > 0],
    )
    print_section(
        f"Measurements in the {len(data)} complete rows", data[CONTINUOUS_COLUMNS].describe().T
    )
    print_section("Means by outcome", data.drop(columns="education").groupby(OUTCOME).mean().T)
    print_section("Education by outcome", pd.crosstab(data["education"], data[OUTCOME]))

    figure, axes = pyplot.subplots(2, 4, figsize=(12, 5.5), layout="constrained")
    for ax, name in zip(axes.flat, CONTINUOUS_COLUMNS, strict=True):
        groups = [values for _, values in data[name].groupby(data[OUTCOME])]
        bin_width = np.ceil(np.ptp(data[name]) / 20)  # most values are integers
        bin_edges = np.arange(data[name].min() - 0.5, data[name].max() + bin_width, bin_width)
        ax.hist(groups, bin_edges, density=True, histtype="step", label=["no CHD", "CHD"])
        ax.set_xlabel(name)
    figure.supylabel("Density", fontsize="medium")
    axes[0, -1].legend()
    save_figure(output_directory / "histograms.png")


def fit_models(data, quick, output_directory):
    """Fit each model. Coefficients are per standard deviation of a variable, as in the thesis."""
    fits = {"all terms": lc.fit(data, OUTCOME, **MODEL_OPTIONS)}
    print_section("Maximum likelihood", fits["all terms"])
    for label in ("AIC", "BIC", "p"):
        fits[label] = lc.stepwise(data, OUTCOME, METHODS[label], **MODEL_OPTIONS)
        print_section(f"Stepwise by {label}", fits[label])
    lc.plot.stepwise_path(fits["AIC"])
    save_figure(output_directory / "stepwise_path.png")

    lasso = lc.fit(data, OUTCOME, penalty=lc.Lasso(), **MODEL_OPTIONS)
    print_section("The lasso", lasso)
    lc.plot.cv_curve(lasso)
    save_figure(output_directory / "lasso_cv_curve.png")
    lc.fit_path(data, OUTCOME, **MODEL_OPTIONS).plot()
    save_figure(output_directory / "lasso_path.png")

    posterior = lc.mcmc(
        data, OUTCOME, prior=PRIOR, seed=1, **{} if quick else WALK_OPTIONS, **MODEL_OPTIONS
    )
    print_section("The posterior", posterior)
    hpd = posterior.hpd()
    print_section("95% HPD intervals that exclude zero", hpd[hpd["lower"] * hpd["upper"] > 0])
    for plot in (lc.plot.trace, lc.plot.running_mean, lc.plot.density, lc.plot.bgr):
        plot(posterior, "age" if quick else None)
        save_figure(output_directory / f"{plot.__name__}.png")

    model_average = lc.rjmcmc(data, OUTCOME, prior=PRIOR, seed=1, **MODEL_OPTIONS)
    print_section("Reversible jump", model_average)
    lc.plot.inclusion(model_average)
    save_figure(output_directory / "inclusion.png")
    lc.plot.forest(fits | {"MCMC": posterior}, odds_ratios=True)
    save_figure(output_directory / "forest.png")


def compare_methods(data, folds, halvings, repeats, output_directory):
    validation = lc.cross_validate(data, OUTCOME, METHODS, folds=folds, seed=1, **MODEL_OPTIONS)
    print_section("All rows", validation)
    validation.plot()
    save_figure(output_directory / "roc_by_method.png")
    lc.plot.calibration(validation)
    save_figure(output_directory / "calibration.png")

    study = lc.sample_size_study(
        data, OUTCOME, METHODS, halvings=halvings, repeats=repeats, seed=1, **MODEL_OPTIONS
    )
    print_section("Sample-size study", study)
    study.plot()
    save_figure(output_directory / "auc_by_size.png")
    lc.plot.roc(study, method="MCMC")
    save_figure(output_directory / "roc_by_size.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="the raw CSV file")
    parser.add_argument(
        "--folds",
        type=Path,
        help="a CSV file with each complete row's index (row) and its fold (fold); the single"
        " fits then leave the last fold out, as the thesis does",
    )
    parser.add_argument("--repeats", type=int, default=1, help="shuffles in the sample-size study")
    parser.add_argument(
        "--out",
        dest="output_directory",
        metavar="DIRECTORY",
        type=Path,
        default=Path("figures/framingham"),
    )
    parser.add_argument("--quick", action="store_true", help="the default sampler, and no halving")
    arguments = parser.parse_args()
    quick, output_directory = arguments.quick, arguments.output_directory
    output_directory.mkdir(parents=True, exist_ok=True)

    raw_data = pd.read_csv(arguments.table)
    data = raw_data.dropna().astype({"education": int})
    describe_data(raw_data, data, output_directory)

    folds = 5
    continuous = data[CONTINUOUS_COLUMNS]
    standardized_data = data.assign(**(continuous - continuous.mean()) / continuous.std())
    if arguments.folds:
        folds = pd.read_csv(arguments.folds, index_col="row")["fold"].loc[data.index]
        standardized_data = standardized_data[folds != folds.max()]
    fit_models(standardized_data, quick, output_directory)
    compare_methods(data, folds, 0 if quick else 5, arguments.repeats, output_directory)
    print(f"\nThe figures are in {output_directory}")


if __name__ == "__main__":
    main()
