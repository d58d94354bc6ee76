import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from logitcore.formula.random_syntax import split_random_terms
from logitcore.model import MethodTraits, Model

_RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": _RNG.integers(0, 2, 60),
        "x": _RNG.normal(50, 10, 60),
        "a": np.repeat(["p", "q", "r"], 20),
        "b": np.tile([7, 3], 30),
    }
)


def build_model(formula, table=TABLE, **options):
    return Model.build(formula, table, options, MethodTraits(allows_random_terms=True))


@pytest.mark.parametrize(
    ("formula", "fixed", "groups"),
    [
        ("y ~ x + (1 | a)", "y~x", [("a",)]),
        ("y~(1|a)+x", "y~1+x", [("a",)]),
        ("y ~ 0 + x + (x || C(a)) - z", "y~0+x-z", [("a",)]),
        ("y ~ (x + z):w + (1 | a/b/c)", "y~(x+z):w", [("a",), ("b", "a"), ("c", "b", "a")]),
        ("y ~ I(u | v) + (1 | a:b) + (1 | `c | d`)", "y~I(u|v)", [("a", "b"), ("c | d",)]),
    ],
)
def test_random_terms_are_split_from_the_fixed_effects(formula, fixed, groups):
    actual, terms = split_random_terms(formula)
    assert actual.replace(" ", "") == fixed
    assert [term.group_variables for term in terms] == groups


def test_terms_have_their_groups_and_covariates():
    terms = build_model("y ~ . + (1 + x || a) + (1 | b:a)").spec.random_terms
    assert [(term.group, term.names) for term in terms] == [
        ("a", ("Intercept",)),
        ("a", ("x",)),
        ("b:a", ("Intercept",)),
    ]
    assert list(terms[2].grouping.labels) == ["3:p", "3:q", "3:r", "7:p", "7:q", "7:r"]


def test_a_dot_excludes_the_grouping_variables():
    assert build_model("y ~ . + (1 | a)").names == ("Intercept", "x", "b")


def test_scaling_maps_standardized_effects_to_the_original_units():
    (term,) = build_model("y ~ 1 + (x | a)").random_terms
    original = np.column_stack([np.ones(60), TABLE.x])
    assert_allclose(original @ term.scaling, term.covariates, atol=1e-12)
    assert_allclose([term.covariates[:, 1].mean(), term.covariates[:, 1].std()], [0, 1], atol=1e-12)


def test_rows_with_a_missing_group_or_covariate_are_dropped():
    table = TABLE.assign(a=TABLE.a.mask(TABLE.index == 0), x=TABLE.x.mask(TABLE.index == 1))
    with pytest.warns(lc.MissingDataWarning):
        assert build_model("y ~ 1 + (x | a)", table).spec.nobs == 58


def test_new_rows_have_seen_unseen_and_missing_groups():
    table = TABLE[(TABLE.a != "r") | (TABLE.b != 7)]
    grouping = build_model("y ~ 1 + (1 | a:b)", table).spec.random_terms[0].grouping
    new = lc.data.table.read_table({"a": ["q", "r", "s", None], "b": [7.0, 7, 3, 3]}, "new")
    codes, is_missing = grouping.encode(new.read_variables("ab", "ab"))
    assert_array_equal(codes, [3, -1, -1, -1])
    assert_array_equal(is_missing, [False, False, False, True])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x:(1 | a)", "must be added"),
        ("x - (1 | a)", "must be added"),
        ("(1 | a):x", "must be added"),
        ("x + 1 | a", "its own parentheses"),
        ("( | a)", "needs 1 or a covariate"),
        ("(0 | a)", "needs 1 or a covariate"),
        ("(1 | a + b)", "crossed groups"),
        ("(1 | )", "must be a column name"),
        ("(1 | a/a)", "twice"),
        ("(1 | c)", "no column 'c'"),
        ("(1 | constant)", "at least two groups"),
        ("(1 | row)", "a group per row"),
        ("(constant | a)", "constant, repeated or collinear"),
        ("(x + I(2 * x) | a)", "constant, repeated or collinear"),
        ("(I(a == 'p') | a)", "constant within each level"),
        ("(1 | a) + (x | a)", "share a covariate"),
        ("(1 | a/constant)", "same groups"),
    ],
)
def test_invalid_random_terms_are_refused(terms, message):
    with pytest.raises(lc.DataError, match=message):
        build_model(f"y ~ {terms}", TABLE.assign(constant=0.1, row=np.arange(60)))


def test_a_group_per_row_of_counts_is_accepted():
    table = TABLE.assign(row=np.arange(60), n=3)
    assert build_model("y ~ (1 | row)", table, trials="n").random_terms[0].level_count == 60


@pytest.mark.parametrize("function", [lc.stepwise, lc.rjmcmc, lc.laplace])
def test_other_functions_refuse_random_terms(function):
    with pytest.raises(ValueError, match="random terms"):
        function("y ~ x + (1 | a)", TABLE)
