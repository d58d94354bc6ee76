import pandas as pd
import pytest

import logitcore as lc
from support import read_data, read_reference
from support.selection_assertions import assert_batch_mean, assert_models, run_rjmcmc

CASES = read_reference("inclusion")


def load_case_data(case):
    if case["data"] != "heart_prepared.csv":
        return read_data(case["data"])
    heart = lc.datasets.heart()
    continuous = heart[["age", "maxrate"]]
    return heart.assign(**(continuous - continuous.mean()) / continuous.std())


@pytest.mark.parametrize("eps", [None, 0.2], ids=["guided", "birth-death"])
@pytest.mark.parametrize("name", CASES)
def test_enumerated_probabilities(name, eps):
    case = CASES[name]
    options, expected = case["options"], case["values"]
    prior = lc.Normal(0, options["prior"]["sd"])
    result = run_rjmcmc(
        case["formula"], load_case_data(case), eps, 4500, prior=prior, terms=options["groups"]
    )

    assert_batch_mean(result.indicators, pd.Series(expected["inclusion"])[result.terms].to_numpy())
    assert_models(result, {tuple(m["terms"]): m["probability"] for m in expected["top_models"]})
