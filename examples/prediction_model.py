"""A prediction model for switching from an unsafe well, with internal validation."""

import argparse
from functools import partial
from pathlib import Path

import logitcore as lc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--out",
    dest="output_directory",
    metavar="DIRECTORY",
    type=Path,
    default=Path("figures/prediction_model"),
)
parser.add_argument("--quick", action="store_true", help="fewer bootstrap replicates")
arguments = parser.parse_args()

# The procedure: splines with knots at quantiles, then backward elimination by AIC.
wells = lc.datasets.wells()
formula = "switch ~ ns(arsenic, 3) + ns(distance, 3) + education + association"
select_model = partial(lc.stepwise, criterion="aic", direction="backward")
model = select_model(formula, wells)
print(model, model.format_equation(digits=5), sep="\n\n")

# Each bootstrap sample gets its own knots and its own selection.
replicate_count = 10 if arguments.quick else 200
validation = lc.bootstrap_validate(formula, wells, select_model, replicates=replicate_count, seed=1)
print("", validation, sep="\n")

# A model is calibrated on its own training rows by construction, so use out-of-fold predictions.
full_study = lc.cross_validate(formula, wells, {"model": select_model}, folds=10, seed=1)
arsenic_study = lc.cross_validate("switch ~ ns(arsenic, 3)", wells, "ml", folds=10, seed=1)
calibration = full_study.calibration("model")
print("", calibration, sep="\n")
print("", full_study.compute_decision_curve("model", [0.4, 0.5, 0.6, 0.7]).round(3), sep="\n")

decision_curves = {
    "selected model": full_study.compute_decision_curve("model"),
    "arsenic alone": arsenic_study.compute_decision_curve("ml"),
}
axes_by_name = {
    "calibration": lc.plot.calibration(calibration, smooth=True),
    "decision_curve": lc.plot.decision_curve(decision_curves),
}
arguments.output_directory.mkdir(parents=True, exist_ok=True)
for name, ax in axes_by_name.items():
    ax.figure.savefig(arguments.output_directory / f"{name}.png")
print(f"\nThe figures are in {arguments.output_directory}")
