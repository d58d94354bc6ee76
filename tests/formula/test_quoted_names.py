"""Names in backticks inside Python code."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    names = ["t", "at", "my t", "my t2", "mother's age", "_quoted0_", "lambda"]
    table = pd.DataFrame(rng.uniform(1, 2, (80, len(names))), columns=names)
    return table.assign(g=rng.choice(["g", "t"], 80), y=rng.integers(2, size=80))


@pytest.mark.parametrize(
    ("term", "compute_column"),
    [
        ("sqrt(`t`)", lambda x: np.sqrt(x["t"])),
        ("I(at * `t`)", lambda x: x["at"] * x["t"]),
        ("I(`my t` * `t`)", lambda x: x["my t"] * x["t"]),
        ("I(`my t2` * `my t` * `my t`)", lambda x: x["my t2"] * x["my t"] ** 2),
        ("I(`t` * (g == 't'))", lambda x: x["t"] * (x["g"] == "t")),
        ("I(`mother's age` * (g == 't'))", lambda x: x["mother's age"] * (x["g"] == "t")),
        ("I(_quoted0_ / `t`)", lambda x: x["_quoted0_"] / x["t"]),
        ("log(`lambda`)", lambda x: np.log(x["lambda"])),
    ],
)
def test_quoted_name_keeps_its_spelling_and_values(table, term, compute_column):
    fit = lc.fit(f"y ~ {term}", table)
    assert fit.names == ["Intercept", term]
    assert_allclose(fit.encode_rows(table)[term], compute_column(table))


def test_quoted_name_in_an_offset_an_outcome_and_contrasts(table):
    fit = lc.fit("I(`y` > 0) ~ C(`g`, Treatment('t')) + offset(`t`)", table)
    expected = lc.fit("y ~ C(g, Treatment('t'))", table, offset="t")
    assert_allclose(fit.coef, expected.coef)
    assert lc.fit("I(`my t` > 1.5) ~ .", table[["my t", "t"]]).names == ["Intercept", "t"]
