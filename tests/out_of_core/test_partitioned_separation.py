"""Aliasing, separation and outliers that the sample of a partitioned table does not show."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.out_of_core import row_selection, scan
from support import read_hard_case, read_hard_cases
from support.partitioned_fits import (
    FORMULA,
    assert_same_fit,
    assert_same_predictions,
    partition_table,
    passes,  # noqa: F401
    record_warnings,
    simulate_table,
    small_sample,  # noqa: F401
)

pytestmark = pytest.mark.usefixtures("small_sample")
TABLE, NEW = simulate_table(), simulate_table(300, seed=1)
FAMILIES = {
    "multinomial": {"family": "multinomial"},
    "cumulative": {"family": "cumulative"},
    "non-parallel cumulative": {"family": "cumulative", "parallel": False},
    "adjacent": {"family": "adjacent"},
    "non-parallel adjacent": {"family": "adjacent", "parallel": False},
}


def add_level(data, mask):
    """Give the level "rare" to the last 12 rows in `mask`, which are in one partition."""
    return data.assign(g=data["g"].mask(data.index.isin(data.index[mask][-12:]), "rare"))


@pytest.mark.parametrize("formula", [FORMULA, "y ~ x * g"])
def test_separated_level_in_one_partition(formula, storage):
    actual, expected = assert_same_fit(formula, add_level(TABLE, TABLE["y"] == 0))
    assert "g[T.rare]" in actual.separated
    assert str(actual) == str(expected)
    assert_same_predictions(actual, expected, NEW.assign(g=["rare", "a", "rare"] * 100))
    assert_allclose(actual.drop1(), expected.drop1(), rtol=1e-6)


@pytest.mark.parametrize("options", FAMILIES.values(), ids=FAMILIES)
@pytest.mark.parametrize("grades", [[0], [1, 2]])
def test_level_that_lacks_some_outcomes(options, grades):
    data = add_level(TABLE, TABLE["grade"].isin(grades))
    actual, expected = assert_same_fit("grade ~ x + g", data, **options)
    assert_same_predictions(actual, expected, NEW.assign(g=["rare", "a"] * 150))


def test_separated_level_with_trials_and_weights():
    data = add_level(TABLE, TABLE["successes"] == TABLE["trials"])
    options = {"trials": "trials", "weights": "weight", "link": "cloglog"}
    actual, expected = assert_same_fit("successes ~ x + g", data, **options)
    assert actual.coef["g[T.rare]"] == np.inf
    assert str(actual) == str(expected)


@pytest.mark.parametrize("options", [{}, *FAMILIES.values()], ids=["binomial", *FAMILIES])
def test_aliased_columns(options):
    data = TABLE.assign(total=TABLE["x"] + TABLE["z"], near=TABLE["x"] + 1e-6 * TABLE["exposure"])
    formula = f"{'grade' if options else 'y'} ~ x + z + total + near"
    actual, expected = assert_same_fit(formula, data, rtol=1e-6, **options)
    assert {name.split()[0] for name in actual.aliased} == {"total"}
    assert_same_predictions(actual, expected, data[:20].assign(total=data["total"][:20].clip(50)))


def test_column_that_is_aliased_only_in_the_sample():
    data = TABLE.assign(total=TABLE["x"] + TABLE["z"])
    data.loc[[1500, 1501, 1502, 3100, 3101, 3102], "total"] += [1, -1, 2, 1, 2, -1]
    fit, _ = assert_same_fit("y ~ x + z + total", data)
    assert np.isfinite(fit.se).all()


def test_rare_cells_of_an_interaction(storage):
    rng = np.random.default_rng(2)
    data = TABLE.assign(h=rng.choice(list("pqrs"), len(TABLE), p=[0.97, 0.02, 0.007, 0.003]))
    actual, expected = assert_same_fit("y ~ x + g * h", data)
    assert actual.aliased
    assert actual.separated
    assert_same_predictions(actual, expected, NEW.assign(h=list("pqrs") * 75))


def test_predictor_that_separates_only_the_sample():
    data = TABLE.assign(y=1 * (TABLE["x"] > 50))
    data.loc[(data["x"] - 51).abs().idxmin(), "y"] = 0
    fit, _ = assert_same_fit("y ~ x + z", data)
    assert not fit.separated


@pytest.mark.parametrize("slope", [0, 0.01, 2])
def test_complete_separation(slope):
    data = TABLE.assign(y=1 * (TABLE["x"] + slope * TABLE["exposure"] > 50))
    actual, expected = assert_same_fit("y ~ x + exposure", data)
    assert actual.deviance == 0
    assert_same_predictions(actual, expected, NEW.assign(x=np.linspace(49.8, 50.2, len(NEW))))


def test_complete_separation_by_many_predictors_has_the_signs_in_memory(monkeypatch, passes):  # noqa: F811
    monkeypatch.setattr(row_selection, "MAX_ROWS_PER_PASS", 1)
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 5)), columns=list("abcde"))
    data["y"] = 1 * (data @ [1, 0.5, 0.01, -0.01, 0] > 0.3)
    actual, _ = assert_same_fit("y ~ a + b + c + d + e", data)
    assert list(actual.coef[["c", "d"]]) == [np.inf, -np.inf]
    assert passes.count("Checking separation") > 11


def test_quasi_complete_separation_leaves_a_finite_slope():
    data = TABLE.assign(y=TABLE["y"].where(TABLE["trials"] == 4, 1 * (TABLE["trials"] > 4)))
    fit, _ = assert_same_fit("y ~ trials + x", data, link="probit")
    assert fit.separated == ["Intercept", "trials"]


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("outcomes", [[1, 1, 1], [1, 0, 1]])
@pytest.mark.parametrize("value", [1e3, 1e9])
def test_outliers_outside_the_sample(value, outcomes, link, passes):  # noqa: F811
    """Only the largest is an extreme, and so a witness."""
    data = TABLE.copy()
    data.loc[[700, 2000, 3500], ["x", "y"]] = np.column_stack(
        [[value, value / 2, value / 3], outcomes]
    )
    assert_same_fit("y ~ x + z", data, rtol=1e-6, link=link)
    assert len(passes) <= 10


@pytest.mark.parametrize("options", [{}, {"penalty": lc.Ridge(1)}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ z + x * g", "y ~ x + I(z / exposure)"])
def test_outliers_in_derived_columns_take_few_passes(formula, options, passes):  # noqa: F811
    data, rows = TABLE.copy(), 500 * np.arange(1, 7)
    data.loc[rows, ["x", "exposure", "y"]] = np.column_stack([1e4 * rows, 1e-3 / rows, rows > 0])
    assert_same_fit(formula, data, rtol=1e-6, **options)
    assert len(passes) <= 13


def test_rare_events_among_skewed_amounts_take_few_passes(passes):  # noqa: F811
    data = TABLE.assign(z=TABLE["z"] ** 5, y=1 * (TABLE.index % 200 == 0))
    assert_same_fit("y ~ x + z", data, rtol=1e-6)
    assert len(passes) <= 10


def test_rare_levels_take_few_passes(passes, monkeypatch):  # noqa: F811
    """A level's witnesses have an event rate of 1/2, and so give a poor start."""
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 2000)
    data, rng = simulate_table(100_000), np.random.default_rng(1)
    data["g"] = data["g"].where(rng.random(len(data)) < 0.02, "common")
    data["y"] *= rng.random(len(data)) < 0.03
    assert_same_fit("y ~ x + g", data)
    assert len(passes) <= 7


@pytest.mark.parametrize("case", read_hard_cases().values(), ids=read_hard_cases())
def test_hard_case(case, monkeypatch):
    data = read_hard_case(case["name"])
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", max(2, len(data) // 8))
    options = {k: case[k] for k in ("link", "weights", "trials", "offset") if k in case}
    if case["expect"] == "error":
        with pytest.raises(lc.DataError, match=case["mentions"]):
            record_warnings(lc.fit, case["formula"], partition_table(data), **options)
        return
    fit, _ = assert_same_fit(case["formula"], data, rtol=case.get("rtol", 1e-7), **options)
    if case["expect"] == "fit":
        assert_allclose(fit.se, pd.Series(case["se"]), rtol=case["rtol"])


@pytest.mark.parametrize("seed", range(12))
def test_random_model_with_rare_levels_and_skewed_values(seed, set_storage):
    rng = np.random.default_rng(seed)
    set_storage(rng.choice(["dense", "compressed"]))
    data = simulate_table(3000, seed)
    for name, level_count in (("g", 7), ("h", 3)):
        fractions = rng.uniform(0.05, 0.4) ** np.arange(level_count)
        codes = rng.choice(level_count, len(data), p=fractions / fractions.sum())
        data[name] = np.array(list("abcdefg"))[rng.permutation(level_count)][codes]
    data["z"] = (data["z"] ** rng.integers(1, 4)).mask(rng.random(len(data)) < 0.05)
    data["flag"] = 1.0 * (rng.random(len(data)) < 0.002)
    terms = rng.choice(["x + g * h", "z + g + flag", "x * g", "x + z:h + flag:g", "0 + g + x:flag"])
    calls = [("y", {"link": link}) for link in ("logit", "probit", "cloglog")]
    calls.append(("successes", {"trials": "trials", "offset": "exposure"}))
    if not terms.startswith("0"):
        calls += [("grade", {"family": x}) for x in ("multinomial", "cumulative", "adjacent")]
    outcome, options = calls[rng.integers(len(calls))]
    options |= {"weights": "weight"} if rng.random() < 0.3 else {}
    data = data.sort_values(rng.choice([outcome, "g", "x"]), ignore_index=True)
    partitioned = partition_table(data, int(rng.integers(1, 5)))
    assert_same_fit(f"{outcome} ~ {terms}", data, partitioned, rtol=1e-6, **options)
