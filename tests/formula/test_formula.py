"""Formulas against formulaic itself, and where formulaic alone would be wrong."""

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from logitcore.errors import DataError
from logitcore.formula import prepare_dataset

RIGHT_SIDES = [
    "1",
    ".",
    ". - g - `my var`",
    "x + g + flag + C(k) + C(flag)",
    "0 + x + g + h",
    "g * h * x",
    "g:h",
    "0 + g:h",
    "g + g:h",
    "g / x",
    "x:g + x:h",
    "g:h:C(k)",
    "(x + g + h)**2 - 1",
    "(x + z)^2",
    "C(g, contr.treatment(base='b')) * x",
    "C(k, Treatment(3)) + C(g, contr.SAS)",
    "C(g, levels=['c', 'a', 'b'])",
    "C(g, contr.sum) * C(k, contr.helmert)",
    "0 + C(g, contr.sum) + C(k, contr.poly)",
    "C(k, contr.diff(backward=False)):x",
    "C(g, {'first': [1, 0, -1], 'second': [0, 1, -1]})",
    "x:C(g, {'first': [1, 0, -1]})",
    "h:C(g, {'first': [1, 0, -1], 'second': [0, 1, -1]})",
    "0 + C(g, [[1], [0], [-1]]) + h + x:C(g, [[1], [0], [-1]])",
    "C(age > 50) + C(age // 10) + C(g.str.upper())",
    "poly(x, 3) * h + poly(z, 2, raw=True)",
    "bs(x, df=5) + bs(z, knots=[3, 5], degree=2):g",
    "bs(x, df=5, include_intercept=True)",
    "0 + bs(x, df=5, include_intercept=True) + g",
    "cr(z, df=4) + cc(x, df=3)",
    "scale(x) + center(z):scale(age, ddof=0) + standardize(k) + scale(np.log(z))",
    "np.log(z) + log(age) + I(x**2) + {x * z} + np.maximum(x, 0)",
    "I(age > 50) + I(g == 'a'):x + I((x > 0) & ~flag) + I(g.isin(['a', 'b']))",
    "I((x - x.mean()) / x.std()) + I(z - z.median()) + I(age / np.max(age))",
    "`my var` * g + I(`my var`**2) + Q('my var'):x",
]


def assert_matches_formulaic(right_side, table, matrix):
    expected = model_matrix(f"y ~ {right_side}", table, context={}).rhs
    data = prepare_dataset(f"y ~ {right_side}", table)
    assert data.encoder.names == tuple(expected.columns)
    values = expected.to_numpy(float)
    assert_allclose(matrix(data), values, atol=1e-12)
    assert_allclose(matrix(data.encoder.encode(table[7:10])), values[7:10], atol=1e-12)


@pytest.mark.parametrize("right_side", RIGHT_SIDES)
def test_names_and_values_match_formulaic(right_side, table, matrix):
    assert_matches_formulaic(right_side, table, matrix)


@pytest.mark.parametrize("seed", range(25))
def test_random_interactions_match_formulaic(seed, table, matrix):
    rng = np.random.default_rng(seed)
    factors = ["x", "g", "h", "C(k, contr.sum)", "poly(z, 2)"]
    terms = [":".join(rng.choice(factors, rng.integers(1, 4), replace=False)) for _ in range(4)]
    assert_matches_formulaic(" + ".join([str(seed % 2), *terms]), table, matrix)


def test_formula_and_table_give_equal_columns(table, matrix):
    options = {"categorical": ["k"], "intercept": False}
    by_formula, by_table = (
        prepare_dataset("y ~ .", table, **options),
        prepare_dataset(table, "y", **options),
    )
    assert by_formula.encoder.names == by_table.encoder.names
    assert_array_equal(matrix(by_formula), matrix(by_table))


def test_arithmetic_is_in_floating_point(table, matrix):
    table["a"], table["b"] = table.age * 10**9, table.age.astype(np.int8)
    data = prepare_dataset(
        "y ~ 0 + I(a**2) + I(b.astype(int)**20) + I((x > 0) + (z > 5)) + a:b", table
    )
    age = table.age.to_numpy(float)
    counts = np.sum([table.x > 0, table.z > 5], axis=0)
    assert_allclose(matrix(data).T, [age**2 * 1e18, age**20, counts, age**2 * 1e9])


def test_computed_text_is_a_factor(table, matrix):
    data = prepare_dataset("y ~ np.where(x > 0, 'up', 'down')", table)
    assert data.encoder.names[1].endswith("[T.up]")
    assert_array_equal(matrix(data)[:, 1], table.x > 0)


def test_column_can_shadow_function_name(table, matrix):
    data = prepare_dataset("y ~ scale(scale) + C", table.assign(scale=table.x, C=table.z))
    assert_array_equal(matrix(data), matrix(prepare_dataset("y ~ scale(x) + z", table)))


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("I(blood.pressure**2)", "blood.pressure"),
        ("C(blood.pressure)", "blood.pressure"),
        ("I(blood.pressure.fillna(0))", "blood.pressure"),
        ("I(z / x.size)", "x.size"),
        ("np.exp(x.1)", "x.1"),
    ],
)
def test_dotted_name_in_a_call_needs_backticks(term, name, table):
    table[name] = table.k
    with pytest.raises(DataError, match=f"`{name}`"):
        prepare_dataset(f"y ~ {term}", table)
    assert (
        len(prepare_dataset(f"y ~ {term.replace(name, f'`{name}`')} + {name}", table).encoder.names)
        > 2
    )


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean()) + I(z / np.std(z)) + I(z / z.std()) + I(z / z.var(ddof=0))",
        "I(x > x.median()) + I(z - np.percentile(z, 30)) + np.digitize(z, z.quantile([0.2, 0.7]))",
        "I(x - np.mean(x[male == 1])) + I(age - age.mode()[0])",
        "poly(z, 3)",
        "bs(x, 6, lower_bound=-0.5, upper_bound=1, extrapolation='extend')",
    ],
)
def test_summaries_count_weights_as_repeated_rows(term, table, matrix):
    rows = np.repeat(table.index, table.k)
    weighted = prepare_dataset(f"y ~ {term}", table, weights="k")
    repeated = prepare_dataset(f"y ~ {term}", table.loc[rows])
    assert_allclose(matrix(weighted)[rows], matrix(repeated), atol=1e-12)


def test_caller_variables_are_out_of_scope(table):
    dose = table.x  # noqa: F841
    for formula in ("y ~ dose", "y ~ np.log(dose)"):
        with pytest.raises(DataError, match="no column 'dose'"):
            prepare_dataset(formula, table)


def test_inputs_are_never_modified(table):
    original = table.copy()
    prepare_dataset("y ~ scale(x) * g + ns(z, 3)", table, weights="k").encoder.encode(table)
    with pytest.raises(DataError, match="read-only"):
        prepare_dataset("y ~ np.negative(x, out=x)", table)
    pd.testing.assert_frame_equal(table, original)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(age^2)", r"Write \*\*"),
        ("y ~ age^2", r"Write I\(age\*\*2\)"),
        ("y ~ x + np.log(z)**2", r"Write I\(np.log\(z\)\*\*2\)"),
        ("y ~ (x:z)^2", "has no effect"),
        ("y ~ 2:x", "constant 2"),
        ("y ~ `1` + x", "from the intercept"),
        ("y ~ agee", "did you mean 'age'"),
        ("y ~ . - agee", "did you mean 'age'"),
        ("y ~ np.log(x)", r"'np.log\(x\)' is undefined or infinite in row"),
        ("y ~ I(1 / male)", "undefined or infinite"),
        ("y ~ I(z * 1e200):I(age * 1e200)", "undefined or infinite"),
        ("y ~ I(x.rank())", "depends on other rows"),
        ("y ~ np.cumsum(z)", "depends on other rows"),
        ("y ~ np.sort(z)", "depends on other rows"),
        ("y ~ I(g.astype('category').cat.codes)", "depends on other rows"),
        ("y ~ I(x.groupby(g).transform('mean'))", "depends on other rows"),
        ("y ~ I(x.mean())", "one value per row"),
        ("y ~ I(x > 0 & z)", "parentheses"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ np.log(g)", r"cannot compute 'np.log\(g\)'"),
        ("y ~ C(g, contr.treatment('d'))", "do not match its levels"),
        ("y ~ C(g, levels=['a', 'b'])", "contains 'c'"),
        ("y ~ C(g, base='a')", "cannot evaluate the contrasts"),
        ("y ~ ns(male, 4)", "Lower df"),
        ("y ~ ns(x)", "df or knots"),
        ("y ~ y + x", "also among"),
        ("y + male ~ x", "one outcome"),
        ("x + z", "outcome ~ predictors"),
        ("y ~ x | z", "its own parentheses"),
        ("y ~ (x", "cannot parse the formula"),
        ("y ~ I(x +)", "cannot parse the formula"),
        ("y ~ 0", "no columns"),
    ],
)
def test_invalid_formula_raises_data_error(formula, message, table):
    with pytest.raises(DataError, match=message):
        prepare_dataset(formula, table)


@pytest.mark.parametrize(
    ("right_side", "expected"),
    [
        ("x * g", {"x:g": {"x", "g"}}),
        ("x + x:g:h + g:h + z", {"x:g:h": {"x", "g:h"}}),
        ("x + I(x**2) + I(x**3)", {"I(x ** 2)": {"x"}, "I(x ** 3)": {"x", "I(x ** 2)"}}),
        ("I(x**2) + x", {}),
        ("x + z + I(x * z)", {"I(x * z)": {"x", "z"}}),
        (
            "(x + I(x**2)):g + x",
            {"x:g": {"x"}, "I(x ** 2):g": {"x", "x:g"}},
        ),
    ],
)
def test_term_parents_follow_marginality(right_side, expected, table):
    terms = prepare_dataset(f"y ~ {right_side}", table).encoder.terms
    actual = {t.name: {terms[parent].name for parent in t.parents} for t in terms if t.parents}
    assert actual == expected


def test_group_has_ancestors_of_its_members(table):
    groups = {"mixed": ["z", "x:age"]}
    terms = prepare_dataset("y ~ x + z + k + x:age + z:k", table, terms=groups).encoder.terms
    assert [(t.name, t.parents) for t in terms[1::2]] == [("mixed", (0,)), ("z:k", (0, 1, 2))]
    with pytest.raises(DataError, match="parents of each other"):
        prepare_dataset(
            "y ~ x + z + x:k + z:k", table, terms={"a": ["x", "z:k"], "b": ["z", "x:k"]}
        )


@pytest.mark.parametrize("df", [1, 2, 5])
@pytest.mark.parametrize("unit", [1e-150, 1, 1e12])
def test_ns_spans_the_natural_splines_with_knots_at_quantiles(df, unit, table, matrix):
    encoder = prepare_dataset(f"y ~ ns(x, {df})", table.assign(x=table.x * unit)).encoder
    knots = np.quantile(table.x, np.linspace(0, 1, df + 1))
    knot_values = np.random.default_rng(df).normal(size=df + 1)
    curve = CubicSpline(knots, knot_values, bc_type="natural")
    grid = np.linspace(-6, 6, 200)
    inside = grid.clip(knots[0], knots[-1])
    expected = curve(inside) + (grid - inside) * curve(inside, 1)

    basis = matrix(encoder.encode({"x": grid * unit}))
    assert basis.shape[1] == df + 1
    assert_allclose(basis @ np.linalg.lstsq(basis, expected)[0], expected, atol=1e-9)
