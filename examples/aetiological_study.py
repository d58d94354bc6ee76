"""How does the arsenic level of a well affect whether a household in Bangladesh switches from it?

The analysis adjusts for distance, education and community activity, and ends in a manuscript's
table and dose-response figure. The data are observational, so other confounders may remain.
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import logitcore as lc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--out",
    dest="output_directory",
    metavar="DIRECTORY",
    type=Path,
    default=Path("figures/aetiological_study"),
)
parser.add_argument("--quick", action="store_true", help="a figure of lower resolution")
arguments = parser.parse_args()

wells = lc.datasets.wells()
wells["arsenic"] *= 100  # to micrograms per litre
wells["schooling"] = pd.cut(wells["education"], [-1, 0, 5, 17], labels=["none", "1-5", "6 or more"])

# A first estimate without a model: high against low arsenic, within quartiles of distance.
distance_quartiles = pd.qcut(wells["distance"], 4, labels=["Q1", "Q2", "Q3", "Q4"])
print(lc.two_by_two(wells["switch"], wells["arsenic"] > 100, strata=distance_quartiles), end="\n\n")

covariates = "distance + schooling + association"
fit = lc.fit(f"switch ~ ns(arsenic, 3) + {covariates}", wells)
linear_fit = lc.fit(f"switch ~ arsenic + {covariates}", wells)
print(f"Nonlinearity in arsenic: likelihood ratio {fit.lr_test(linear_fit)}", end="\n\n")

doses = [60, 100, 200, 400]  # The first is the reference.
print("Standardised risks of switching, and their differences")
for estimates in fit.estimate_risks("arsenic", doses), fit.estimate_effect("arsenic", doses):
    print(estimates[["estimate", "lower", "upper"]].round(3), end="\n\n")

labels = {
    "arsenic": "Arsenic (µg/L)",
    "distance": "Distance to a safe well (m)",
    "schooling": "Years of schooling",
    "association": "Active in the community",
}
options = {"labels": labels, "per": {"distance": 100}, "values": {"arsenic": doses}}
table = fit.format_table(crude=True, **options)
print(table.to_string(), *table.attrs["notes"], sep="\n")

figure, (curve_ax, forest_ax) = pyplot.subplots(1, 2, figsize=(12, 4.2), layout="constrained")
lc.plot.effect(fit, "arsenic", wells, reference=doses[0], range=(51, 500), ax=curve_ax)
curve_ax.set_xlabel(labels["arsenic"])
lc.plot.forest(fit, odds_ratios=True, ax=forest_ax, **options)

arguments.output_directory.mkdir(parents=True, exist_ok=True)
table.to_html(arguments.output_directory / "table.html", encoding="utf-8")
figure.savefig(arguments.output_directory / "dose_response.png", dpi=40 if arguments.quick else 200)
print(f"\ntable.html and dose_response.png are in {arguments.output_directory}")
