"""One result of each type, and the values that saving and loading must preserve.

Run as a script, this writes the files of the current format version to tests/saved. Those of a
released version are never written again.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import logitcore as lc

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"


def load_wells():
    table = lc.datasets.wells()[::10].reset_index(drop=True)
    table[["switch", "association"]] = 1 * (table[["switch", "association"]] == "yes")
    schooling = pd.cut(table["education"], [-1, 0, 5, 20])
    group = np.where(table["association"] == 1, "member", "other")
    return table.assign(schooling=schooling, group=group, sure=table["switch"] * (table.index < 9))


def pool_imputations(formula, data):
    imputed = [data["arsenic"].mask(data.index < 20, value) for value in (1, 2, 3)]
    return lc.pool_fits(lc.fit(formula, data.assign(arsenic=column)) for column in imputed)


SAMPLER_OPTIONS = {"iters": 260, "burn": 200, "chains": 2, "seed": 0}
TRANSFORM_FORMULA = (
    "switch ~ ns(distance, 3) + np.log(arsenic) * group + C(schooling, contr.sum)"
    " + I((education - education.mean()) ** 2)"
)
BASIS_FORMULA = (
    "switch ~ bs(distance, 4) + poly(arsenic, 2) + cr(education, df=3) + scale(association) - 1"
)
RESULT_FACTORIES = {
    "fit": lambda data: lc.fit(TRANSFORM_FORMULA, data, cov="HC1"),
    "bases": lambda data: lc.fit(BASIS_FORMULA, data, link="probit"),
    "separated": lambda data: lc.fit("switch ~ arsenic + sure + I(2 * arsenic)", data),
    "firth": lambda data: lc.fit("switch ~ sure", data, penalty="firth", offset="association"),
    "ridge": lambda data: lc.fit("switch ~ arsenic + distance", data, penalty=lc.Ridge("hk")),
    "prevalence": lambda data: lc.fit("switch ~ arsenic", data).with_prevalence(0.1),
    "stepwise": lambda data: lc.stepwise(data[["arsenic", "distance", "group"]], data["switch"]),
    "multinomial": lambda data: lc.fit("schooling ~ arsenic + group", data, family="multinomial"),
    "mcmc": lambda data: lc.mcmc(
        "switch ~ arsenic", data, prior=lc.StudentT(4, [9, 2]), **SAMPLER_OPTIONS
    ),
    "cumulative": lambda data: lc.mcmc(
        "schooling ~ arsenic", data, family="cumulative", **SAMPLER_OPTIONS
    ),
    "laplace": lambda data: lc.laplace("switch ~ 1", data),
    "rjmcmc": lambda data: lc.rjmcmc("switch ~ arsenic + group", data, **SAMPLER_OPTIONS),
}
MIXED_FORMULA = "switch ~ arsenic + (1 | education)"
# The results that format 2 added. They lack some of the members that all of the above have.
FORMAT_2_FACTORIES = {
    "clustered": lambda data: lc.fit("switch ~ arsenic + group", data, cluster="education"),
    "survey": lambda data: lc.fit(
        "switch ~ arsenic", data, survey=lc.SurveyDesign("distance", "group", "education")
    ),
    "conditional": lambda data: lc.fit("switch ~ arsenic + group", data, strata="education"),
    "imputed": lambda data: lc.fit(
        "switch ~ arsenic + offset(distance / 100)",
        data.assign(arsenic=data["arsenic"].mask(data.index % 7 == 0)),
        missing="indicator",
    ),
    "mixed_fit": lambda data: lc.fit(MIXED_FORMULA, data),
    "mixed_mcmc": lambda data: lc.mcmc(MIXED_FORMULA, data, **SAMPLER_OPTIONS),
    "pooled": lambda data: pool_imputations("switch ~ arsenic", data),
    "mixed_pooled": lambda data: pool_imputations(MIXED_FORMULA, data),
    "bounded": lambda data: lc.fit(
        "switch ~ arsenic + distance", data, bounds={"distance": (0, None)}
    ),
    "lasso": lambda data: lc.fit("switch ~ arsenic + distance + group", data, penalty=lc.Lasso()),
    "path": lambda data: lc.fit_path("switch ~ arsenic + distance + group", data, strengths=5),
}
ALL_FACTORIES = RESULT_FACTORIES | FORMAT_2_FACTORIES


def build_result(name):
    with warnings.catch_warnings(action="ignore"):
        return ALL_FACTORIES[name](load_wells())


def get_prediction_options(result):
    if isinstance(result, lc.RegularizedFit | lc.RegularizationPath):
        return {}
    if result.spec.random_terms:  # A fit's conditional interval needs the training data.
        return {"interval": 0.9, "random_effects": "marginal"}
    return {"interval": 0.9, "type": "link" if result.spec.family.is_conditional else "response"}


def build_snapshot(result):
    predictions = result.predict(load_wells()[:12], **get_prediction_options(result))
    return {
        "class": type(result).__name__,
        "report": repr(result),
        "coef": np.asarray(result.coef).tolist(),
        "predictions": np.asarray(predictions).tolist(),
    }


if __name__ == "__main__":
    directory = SAVED_DIRECTORY / sys.argv[1]
    directory.mkdir()
    results = {name: build_result(name) for name in ALL_FACTORIES}
    for name, result in results.items():
        result.save(directory / f"{name}.lc")
    expected = {name: build_snapshot(result) for name, result in results.items()}
    (directory / "expected.json").write_text(json.dumps(expected), encoding="utf-8")
