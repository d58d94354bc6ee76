"""A term can be named as the formula spelt it, in every call that takes a name."""

import numpy as np
import pandas as pd
import pytest

import logitcore as lc
from logitcore.formula.names import match_name
from logitcore.plot.arguments import find_name_indices

FORMULA = 'y ~ I(x**2) + C(g, contr.treatment("b")) * z + ns(w,df=2) + `a b`'
SPELLINGS = {
    "I(x**2)": "I(x ** 2)",
    'C(g,contr.treatment("b"))': "C(g, contr.treatment('b'))",
    "C(g)": "C(g, contr.treatment('b'))",
    "g": "C(g, contr.treatment('b'))",
    "z : C(g)": "C(g, contr.treatment('b')):z",
    "ns(w,df = 2)": "ns(w, df=2)",
    "`a b`": "a b",
}


@pytest.fixture(scope="module")
def wide_table():
    rng = np.random.default_rng(0)
    wide_table = pd.DataFrame(rng.normal(size=(300, 4)), columns=["x", "z", "w", "a b"])
    return wide_table.assign(g=rng.choice(list("abc"), 300), y=rng.integers(0, 2, 300))


@pytest.mark.parametrize(
    ("name", "known_names", "expected"),
    [
        ("b:a", ["a", "b", "a:b"], "a:b"),
        ("z:g[T.b:c]", ["C(g)[T.b:c]:z", "C(g)[T.b]:z"], "C(g)[T.b:c]:z"),
        ("{x+1}", ["x + 1"], "x + 1"),
        ("log(Q('a b'))", ["log(`a b`)"], "log(`a b`)"),
        ("sd(Intercept|g)", ["sd(Intercept | g)"], "sd(Intercept | g)"),
        ("g", ["g", "C(g)"], "g"),
        ("g", ["C(g)", "C(g, contr.sum)"], None),
        ("C(g, contr.treatment('c'))[T.a]", ["C(g, contr.treatment('b'))[T.a]"], None),
        ("I(g=='a b')", ["I(g == 'ab')"], None),
        ("ab", ["a b"], None),
        ("x", ["log(x)"], None),
        ("log(", ["log(x)"], None),
        ("", ["x"], None),
        (1, ["1"], None),
    ],
)
def test_match_name(name, known_names, expected):
    assert match_name(name, known_names) == expected


@pytest.mark.parametrize(("spelling", "name"), SPELLINGS.items())
def test_calls_accept_other_spellings(wide_table, spelling, name):
    fit = lc.fit(FORMULA, wide_table)
    assert name in fit.terms
    calls = [
        lambda x: fit.wald_test(x).p,
        lambda x: fit.wald_test({x: 2}).p,
        lambda x: lc.stepwise(FORMULA, wide_table, keep=x).coef,
        lambda x: lc.fit(FORMULA, wide_table, bounds={x: (0.1, None)}).coef,
        lambda x: lc.fit(FORMULA, wide_table, penalty=lc.Lasso(0.1, factors={x: 0})).coef,
        lambda x: lc.fit(FORMULA, wide_table, terms={"merged": [x]}).drop1(),
    ]
    if "ns" not in name:
        calls.append(lambda x: fit.odds_ratios(per={x: 3}))
        lasso = lc.fit(FORMULA, wide_table, penalty=lc.Lasso(0.1))
        calls.append(lambda x: lasso.odds_ratios(per={x: 3}))
    for call in calls:
        np.testing.assert_array_equal(call(spelling), call(name))
    expected = fit.spec.term_structure.get_indices_by_name(name)
    assert find_name_indices(fit.names, spelling) == expected


def test_priors_accept_other_spellings(wide_table):
    formula, coefficient = "y ~ C(g) + I(x**2)", "C(g)[T.b]"
    scales = {"Intercept": 1, "g[T.b]": 0.01, "g": 1, "I(x**2)": 0.1}
    expected = {"Intercept": 1, "C(g)": 1, coefficient: 0.01, "I(x ** 2)": 0.1}
    first, second = (
        lc.laplace(formula, wide_table, prior=lc.Normal(0, x)) for x in (scales, expected)
    )
    pd.testing.assert_series_equal(first.coef, second.coef)
    assert first.prob("g[T.b]", lower=0) == first.prob(coefficient, lower=0)
    average = lc.rjmcmc(formula, wide_table, inclusion={"g": 1, "I(x**2)": 0}, seed=0)
    assert average.inclusion.tolist() == [1, 0]
