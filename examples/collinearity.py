"""Bolarinwa, Makinde and Fasoranbaku's simulation (2023): ridge estimators under collinearity."""

import argparse
from pathlib import Path

import logitcore as lc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--out",
    dest="output_directory",
    metavar="DIRECTORY",
    type=Path,
    default=Path("figures/collinearity"),
)
parser.add_argument("--quick", action="store_true", help="four settings and ten replications")
arguments = parser.parse_args()

quick_options = {"rho": [0.8, 0.99], "n": [20, 100], "p": 3, "replications": 10}
study = lc.collinearity_study(**quick_options if arguments.quick else {}, seed=1)
print(study)
monte_carlo_errors = study.summary("mcse").to_string(float_format="{:.3g}".format)
print("\nMonte Carlo errors", monte_carlo_errors, sep="\n")

arguments.output_directory.mkdir(parents=True, exist_ok=True)
study.mse.to_csv(arguments.output_directory / "mse.csv", index=False)
for variable in ("rho", "n"):
    study.plot(against=variable)[0].figure.savefig(
        arguments.output_directory / f"error_by_{variable}.png"
    )
print(f"\nThe figures and mse.csv are in {arguments.output_directory}")
