"""No report shows a p-value that reads as 0."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitcore as lc
from logitcore._utils.report import format_p, format_p_clause

FORMULA = "y ~ x + weak"
ZERO = re.compile(r"p = 0(\.000|\.0*(?!\d)|(?![.\d]))|(?<![\w.])0\.0{3,}(?!\d)")


@pytest.fixture(scope="module")
def data():
    """The p-values of `x` underflow."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(12_000, 2)), columns=["x", "weak"])
    latent = 2 * table["x"] + 0.1 * table["weak"] + rng.logistic(size=len(table))
    table["site"] = rng.integers(0, 8, len(table))
    latent += 0.2 * table["site"]
    return table.assign(y=1 * (latent > 0), grade=np.digitize(latent, [-1, 1]))


RESULT_BUILDERS = {
    "fit": lambda d: lc.fit(FORMULA, d),
    "loaded": lambda d: lc.fit(FORMULA, d).copy_without_training_data(),
    "robust": lambda d: lc.fit(FORMULA, d, cov="HC1"),
    "sampling weights": lambda d: lc.fit(FORMULA, d, sampling_weights=1 + d["site"]),
    "survey": lambda d: lc.fit(FORMULA, d, survey=lc.SurveyDesign(1 + d["site"], strata="site")),
    "pooled": lambda d: lc.pool_fits([lc.fit(FORMULA, d)] * 2),
    "firth": lambda d: lc.fit(FORMULA, d, penalty="firth"),
    "ridge": lambda d: lc.fit(FORMULA, d, penalty=lc.Ridge(1)),
    "bounded": lambda d: lc.fit(FORMULA, d, bounds={"x": (0, None)}),
    "ordinal": lambda d: lc.fit("grade ~ x", d, family="cumulative"),
    "multinomial": lambda d: lc.fit("grade ~ x", d, family="multinomial"),
    "conditional": lambda d: lc.fit(FORMULA, d, strata=d.index // 20),
    "mixed": lambda d: lc.fit("y ~ x + (1 | site)", d, quadrature_points=1),
    "stepwise": lambda d: lc.stepwise(FORMULA, d, "p", direction="forward"),
    "wald_test": lambda d: lc.fit(FORMULA, d).wald_test("x"),
    "lr_test": lambda d: lc.fit(FORMULA, d).lr_test(),
    "compare_auc": lambda d: lc.compare_auc(d["y"], d["x"], -d["x"]),
    "calibration": lambda d: lc.calibration(d["y"], expit(-d["x"])),
    "mantel_haenszel": lambda d: lc.two_by_two(d["y"], d["x"] > 0, strata=d["site"]),
}


@pytest.mark.parametrize("kind", RESULT_BUILDERS)
def test_underflowing_p_is_shown_as_a_bound(data, kind):
    result = RESULT_BUILDERS[kind](data)
    for text in (repr(result), html.unescape(result._repr_html_())):
        assert re.search(r"<\s*1e-300", text)
        assert not ZERO.search(text)


def test_hosmer_lemeshow_tuple_shows_a_bound(data):
    assert repr(RESULT_BUILDERS["calibration"](data).hosmer_lemeshow).endswith("p=<1e-300)")


@pytest.mark.parametrize(
    ("p", "clause", "rounded"),
    [
        (0, "p < 1e-300", "<0.001"),
        (0.0004567, "p = 4.567e-04", "<0.001"),
        (0.001, "p = 0.001000", "0.001"),
        (0.04321, "p = 0.04321", "0.043"),
        (1, "p = 1.000", ">0.999"),
    ],
)
def test_p_formats(p, clause, rounded):
    assert (format_p_clause(p), format_p(p, rounded=True)) == (clause, rounded)
