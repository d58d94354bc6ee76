import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from logitcore.formula import prepare_dataset

RNG = np.random.default_rng(0)
COMPLETE = pd.DataFrame(
    {
        "y": RNG.integers(0, 2, 400),
        "x": RNG.uniform(1, 9, 400),
        "z": RNG.normal(size=400),
        "g": RNG.choice(["a", "b", "c"], 400, p=[0.3, 0.5, 0.2]),
        "k": RNG.integers(1, 4, 400),
        "flag": pd.array(RNG.random(400) < 0.7, dtype="boolean"),
    }
)
TABLE = COMPLETE.assign(
    **{name: COMPLETE[name].mask(RNG.random(400) < 0.2) for name in ("x", "g", "k", "flag")}
)
FILLED = TABLE.assign(
    x=TABLE.x.fillna(TABLE.x.median()),
    m=TABLE.x.isna(),
    g=pd.Categorical(TABLE.g.fillna("(missing)"), ["a", "b", "c", "(missing)"]),
    k=TABLE.k.fillna(4),
    flag=TABLE.flag.fillna(True),
    flag_m=TABLE.flag.isna(),
    g_mode=TABLE.g.fillna("b"),
    g_m=TABLE.g.isna(),
)


@pytest.mark.parametrize(
    ("terms", "equivalent"),
    [
        ("x + z + g + C(k) + flag", "x + m + z + g + C(k) + flag + flag_m"),
        ("x + I(x**2) + x:z", "x + m + I(x**2) + x:z"),
        ("ns(x, 3) * g", "ns(x, 3) + m + g + ns(x, 3):g"),
        ("np.log(x) + z:C(k)", "np.log(x) + m + z:C(k)"),
        ("0 + C(g, contr.sum) + C(x > 5)", "0 + C(g, contr.sum) + C(x > 5) + m"),
        ("I(g == 'a')", "I(g_mode == 'a') + g_m"),
    ],
)
def test_fit_equals_manual_imputation(terms, equivalent, tmp_path):
    fit = lc.fit(f"y ~ {terms}", TABLE, missing="indicator")
    expected = lc.fit(f"y ~ {equivalent}", FILLED)
    assert_allclose(fit.summary(), expected.summary(), atol=1e-9)
    assert_allclose(np.sort(fit.margins(), axis=0), np.sort(expected.margins(), axis=0), atol=1e-7)
    fit.save(tmp_path / "fit")
    for result in (fit, lc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert_allclose(result.predict(TABLE[::-1]), expected.predict()[::-1])
    rows = TABLE[:25].astype(object).where(TABLE.notna(), None).to_dict("records")
    assert_allclose([fit.predict(row).item() for row in rows], expected.predict()[:25])


def test_names_and_terms():
    fit = lc.fit(TABLE[["x", "z", "k", "y"]], "y", missing="indicator", categorical=["k"])
    names = ["x", "x[missing]", "z", "k[T.2]", "k[T.3]", "k[T.(missing)]"]
    assert list(fit.odds_ratios(per={"x": 2}).index) == ["Intercept", *names]
    assert list(fit.margins().index) == names
    assert fit.factor_levels == {"k": [1, 2, 3, "(missing)"]}
    assert fit.drop1()["df"].to_dict() == {"x": 2, "z": 1, "k": 3}
    grouped = prepare_dataset("y ~ I(x * z) + x + z", TABLE, missing="indicator", terms={"a": "x"})
    assert [(t.name, t.columns) for t in grouped.encoder.terms][1] == ("a", (2, 3))


def test_listed_missing_level_can_be_the_reference():
    fit = lc.fit("y ~ C(k, levels=['(missing)', 3, 2, 1])", TABLE, missing="indicator")
    assert [*fit.factor_levels.values()] == [["(missing)", 3, 2, 1]]
    assert_allclose(fit.predict(TABLE), TABLE.y.groupby(TABLE.k.fillna(0)).transform("mean"))


def test_selection_keeps_a_column_with_its_indicator():
    table = TABLE.assign(y=np.where(TABLE.x.isna() & (TABLE.index % 9 > 0), 1, TABLE.y))
    fit = lc.stepwise(table, "y", criterion="bic", missing="indicator")
    assert list(fit.coef.index) == ["Intercept", "x", "x[missing]"]
    assert_allclose(fit.predict(table[["x"]]), fit.predict())


def test_median_counts_weights_as_repeated_rows():
    weights = (TABLE.x.fillna(2) // 2).astype(int)
    fit = lc.fit("y ~ x + g", TABLE, weights=weights, missing="indicator")
    expected = lc.fit("y ~ x + g", TABLE.loc[TABLE.index.repeat(weights)], missing="indicator")
    assert_allclose(fit.coef, expected.coef)


def test_missing_outcome_or_offset_drops_the_row_before_the_median(matrix):
    table = TABLE.assign(y=TABLE.y.mask(TABLE.x > 7), z=TABLE.z.mask(TABLE.x < 2))
    with pytest.warns(lc.MissingDataWarning, match=r"\(y: \d+, z: \d+\)"):
        data = prepare_dataset("y ~ x", table, offset="z", missing="indicator")
    used = table.dropna(subset=["y", "z"]).x
    assert_array_equal(matrix(data)[:, 1], used.fillna(used.median()))


def test_column_that_is_complete_in_training():
    fit = lc.fit("y ~ x + g", COMPLETE, missing="indicator")
    assert fit.coef.equals(lc.fit("y ~ x + g", COMPLETE).coef)
    expected = fit.predict({"x": COMPLETE.x.median(), "g": "a"})
    assert_allclose(fit.predict({"x": None, "g": "a"}), expected)
    with pytest.raises(lc.DataError, match=r"unseen levels '\(missing\)'"):
        fit.predict({"x": 1, "g": None})
    average = fit.predict({"x": 1, "g": "d"}, unseen="average")
    assert_allclose(fit.predict({"x": 1, "g": None}, unseen="average"), average)


def test_name_clashes():
    labelled = TABLE.assign(g=TABLE.g.mask(TABLE.g.isna() & (TABLE.y == 1), "(missing)"))
    fit, expected = (lc.fit("y ~ g", table, missing="indicator") for table in (labelled, TABLE))
    assert_allclose(fit.predict(), expected.predict())
    with pytest.raises(lc.DataError, match=r"adds the column 'x\[missing\]'"):
        lc.fit(TABLE.rename(columns={"z": "x[missing]"}), "y", missing="indicator")


@pytest.mark.parametrize("empty", [np.nan, None])
def test_column_without_values_is_aliased(empty):
    with pytest.warns(lc.AliasWarning):
        fit = lc.fit("y ~ z + x", TABLE.assign(x=empty), missing="indicator")
    assert fit.aliased == ["x", "x[missing]"]


def test_code_that_handles_missing_values_receives_them():
    formula = "y ~ I(x.fillna(0)) + I(x.isna())"
    assert lc.fit(formula, TABLE, missing="indicator").coef.equals(lc.fit(formula, TABLE).coef)


def test_each_fold_is_imputed_from_its_training_rows():
    folds = np.arange(400) % 2
    table = TABLE.assign(x=TABLE.x + 5 * folds, z=TABLE.z.mask(TABLE.index == 0))
    arguments = "y ~ x * g + z + C(k)", table
    result = lc.cross_validate(*arguments, "laplace", folds=folds, missing="indicator", seed=0)
    assert len(result.predictions) == 400
    result = lc.cross_validate("y ~ x * g", table, "ml", folds=folds, missing="indicator")
    fit = lc.fit("y ~ x * g", table[folds == 1], missing="indicator")
    assert_allclose(result.predictions["ml"][::2], fit.predict(table[::2]))


def test_effect_plot_uses_the_input_variables():
    fit = lc.fit("y ~ x + g", TABLE, missing="indicator")
    line = lc.plot.effect(fit, "x", TABLE).lines[0]
    assert_allclose(line.get_ydata(), fit.predict({"x": line.get_xdata(), "g": "b"}))
    line.figure.clear()


def test_unknown_choice_raises():
    with pytest.raises(ValueError, match="missing must be"):
        lc.fit("y ~ x", TABLE, missing="median")
