"""Agreement with glmnet, refined by Newton's method, and with nlminb under bounds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from support import read_data, read_reference

ENTRIES = read_reference("elastic_net")


def read_case(entry):
    options = entry["options"]
    if entry["data"] == "wells_numeric.csv":
        data = read_data("wells.csv")
        data = data.assign(
            association=1 * (data["association"] == "yes"),
            log_arsenic=np.log(data["arsenic"]).round(4),
        )
    else:
        data = read_data(entry["data"]).dropna()
    keywords = {k: options[k] for k in ("frequency_weights", "offset", "levels") if k in options}
    keywords["family"] = options.get("model", "binomial")
    lower, upper = options.get("lower", {}), options.get("upper", {})
    if lower or upper:
        keywords["bounds"] = {name: (lower.get(name), upper.get(name)) for name in lower | upper}
    return data, keywords


def read_coefficients(expected):
    """A multinomial model's coefficients are contrasts with the first level."""
    values = pd.DataFrame.from_dict(expected["coef"], orient="index").to_numpy(float)
    return values[:, 0] if values.shape[1] == 1 else values[:, 1:] - values[:, :1]


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_fit_matches_reference(entry):
    data, keywords = read_case(entry)
    for expected in entry["values"]["fits"]:
        penalty, factors = None, entry["options"].get("penalty_factor")
        if expected["lambda"]:
            penalty = lc.ElasticNet(expected["lambda"], expected["alpha"], factors=factors)
        fit = lc.fit(entry["formula"], data, penalty=penalty, **keywords)
        coefficients = read_coefficients(expected)
        assert fit.converged
        assert_allclose(fit.coef, coefficients, rtol=1e-7, atol=1e-7)
        assert_array_equal(fit.coef == 0, coefficients == 0)
        assert fit.at_bound == expected["at_bound"]
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-5)
        if penalty:
            objective = -fit.penalized_loglik / entry["values"]["n"]
            assert objective == pytest.approx(expected["objective"], abs=1e-13)
            is_selected = {k: np.any(x) for k, x in expected["coef"].items() if k != "Intercept"}
            assert fit.selected == [name for name in is_selected if is_selected[name]]


@pytest.mark.parametrize("name", [k for k, x in ENTRIES.items() if "lambda" in x["options"]])
def test_path_matches_reference(name):
    entry = ENTRIES[name]
    (data, keywords), options = read_case(entry), entry["options"]
    keywords |= {"strengths": options["lambda"], "factors": options.get("penalty_factor")}
    for l1_ratio in options["alpha"]:
        path = lc.fit_path(entry["formula"], data, l1_ratio=l1_ratio, **keywords)
        fits = [x for x in entry["values"]["fits"] if x["alpha"] == l1_ratio]
        expected = [read_coefficients(x).ravel("F") for x in fits]
        assert_allclose(path.coef, expected, rtol=1e-7, atol=1e-7)
        assert_allclose(path.summary()["loglik"], [x["loglik"] for x in fits], atol=1e-5)
