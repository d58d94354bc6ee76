"""The printed equation, run without this package, and `encode_rows`, against `predict`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import TEST_DIRECTORY


def run_equation(text, columns):
    assert "logitcore" not in text
    scope = {name: columns[name] for name in columns}
    exec(text, scope)
    return scope


def extend_range(data):
    """Return rows on both sides of the boundary knots, and on them."""
    wider = data.assign(age=2 * data["age"] - 50, dose=data["dose"] ** 1.3, z=3 * data["z"])
    return pd.concat([data, wider], ignore_index=True)


def assert_reproduces_predict(result, new, **options):
    scope = run_equation(result.format_equation(), new)
    assert_allclose(scope["eta"], result.predict(new, "link", **options), rtol=1e-9, atol=1e-9)
    assert_allclose(scope["p"], result.predict(new, **options), atol=1e-9)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "age * g + smoker:sex",
        "0 + g:sex + z",
        "ns(age, 4) + ns(dose, 5)",
        "ns(log(dose), knots=[-1, 1]) * g",
        "ns(age, 2) * ns(z, 2)",
        "ns(age, knots=np.quantile(age, [0.2, 0.6]))",
        "bs(age, 5, extrapolation='extend')",
        "bs(age, df=4, degree=1, extrapolation='clip')",
        "bs(age, df=3, degree=0, extrapolation='zero')",
        "0 + bs(age, 5, include_intercept=True, extrapolation='extend')",
        "cr(age, df=4, constraints='center') + cc(z, df=4, constraints='center')",
        "poly(age, 4) + poly(z, 2, raw=True)",
        "scale(age) * center(z) + standardize(np.log10(dose))",
        "I(age - age.mean()) + I((z - np.median(z))**2) + sqrt(dose) + exp10(z / 9)",
        "I(age > 50) + I((z > 0) + (dose > 1)) + I(~smoker & (g == 'b'))",
        "C(g, contr.sum) * z + C(trials, contr.poly) + C(w, contr.treatment(2))",
        "C(np.digitize(age, [40, 60])) + z.clip(-1, 1) + g.isin(['a', 'c'])",
    ],
)
def test_equation_and_design_reproduce_predict_after_load(data, terms, tmp_path):
    fit, new = lc.fit(f"y ~ {terms}", data), extend_range(data)
    fit.save(tmp_path / "fit.lc")
    loaded = lc.load(tmp_path / "fit.lc")
    assert loaded.format_equation() == fit.format_equation()
    assert_reproduces_predict(loaded, new)
    assert_allclose(loaded.encode_rows(new) @ fit.coef, fit.predict(new, "link"), atol=1e-9)
    assert_allclose(fit.encode_rows(), fit.encode_rows(data), atol=1e-9)


@pytest.mark.parametrize(("origin", "scale"), [(1.7e9, 1), (0, 1e-12), (-5, 1e12)])
def test_spline_in_extreme_units_keeps_its_digits(data, origin, scale):
    tables = [x.assign(age=origin + scale * x["age"]) for x in (data, extend_range(data))]
    assert_reproduces_predict(lc.fit("y ~ ns(age, 4) + poly(z, 3)", tables[0]), tables[1])


def test_spline_is_nan_where_predict_refuses(data):
    fit = lc.fit("y ~ bs(age, 5)", data)
    assert_reproduces_predict(fit, data)
    assert np.isnan(run_equation(fit.format_equation(), {"age": np.array([10, 90])})["p"]).all()


def test_knots_are_listed_and_digits_round_only_coefficients(data):
    fit = lc.fit("y ~ ns(age, knots=[40.125, 60]) + z", data)
    text = fit.format_equation(digits=3)
    assert f"[{data['age'].min()}, 40.125, 60.0, {data['age'].max()}]" in text
    assert f"{abs(fit.coef['z']):.3g} * z" in text
    assert_allclose(run_equation(text, data)["p"], fit.predict(), atol=0.01)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_fill_values_offset_and_link(data, link):
    table = data.assign(age=data["age"].mask(data["w"] == 1), g=data["g"].mask(data["site"] < 3))
    terms = "ns(age, 3) + age.clip(30, 60) + g + log(dose)"
    fit = lc.fit(f"y ~ {terms}", table, missing="indicator", offset="z", link=link)
    new = table.assign(dose=table["dose"].mask(table["site"] == 7))
    assert_reproduces_predict(fit, new)
    assert fit.encode_rows(new.drop(columns="z")).notna().all(axis=None)


def test_offset_terms_add_to_an_offset_array(data):
    table = data.rename(columns={"age": "offset"})
    fit = lc.fit("y ~ offset + offset(log(dose) / 5)", table, offset=data["z"].to_numpy())
    scope = run_equation(fit.format_equation(), table.assign(offset_2=data["z"]))
    assert_allclose(scope["p"], fit.predict())
    assert list(fit.encode_rows(table[["offset"]])) == ["Intercept", "offset"]


def test_ordered_and_interval_levels(data):
    order = pd.CategoricalDtype(["c", "a", "b"], ordered=True)
    table = data.assign(g=data["g"].astype(order), band=pd.cut(data["age"], [0, 40, 60, 99]))
    table["is_male"] = table["sex"] == "M"
    assert_reproduces_predict(lc.fit("y ~ I(g > 'a') + band + is_male", table), table)


@pytest.mark.parametrize(
    "terms", ["I(small**2)", "I(unsigned - 60)", "log(small)", "I(smoker + flag)", "I(-flag)"]
)
def test_narrow_integers_and_booleans_count_as_floats(data, terms):
    table = data.assign(small=data["age"].astype("int8"), unsigned=data["age"].astype("uint8"))
    table["flag"] = table["z"] > 0
    assert_reproduces_predict(lc.fit(f"y ~ {terms}", table), table)


@pytest.mark.parametrize("dtype", ["str", "string", "category"])
@pytest.mark.parametrize("terms", ["g + answer", "C(g, contr.sum)", "g.isin(['b']) + I(g == 'a')"])
def test_untidy_labels_match_their_levels(data, terms, dtype):
    table = data.sample(frac=1, random_state=0)
    table["g"] = table["g"].replace("c", "e\N{COMBINING ACUTE ACCENT}")
    table["g"] = table["g"].mask(table["z"] > 0, table["g"] + " ").astype(dtype)
    table["answer"] = np.where(table["smoker"], np.where(table["z"] > 0, "Yes", "YES"), "no")
    fit = lc.fit(f"y ~ {terms}", table)
    assert_reproduces_predict(fit, table)
    with pytest.raises(KeyError, match="unseen"):
        run_equation(fit.format_equation(), table.assign(g="unseen"))


@pytest.mark.parametrize(
    "terms",
    ["g", "C(w)", "I(age > 50)", "g.isin(['a'])", "C(np.digitize(age, [50]))", "age.isna()"],
)
def test_missing_input_gives_nan_as_in_predict(data, terms):
    new = data.assign(**{x: data[x].mask(data["z"] > 1) for x in ("g", "w", "age")})
    with lc.errors.collect_warnings():
        assert_reproduces_predict(lc.fit(f"y ~ {terms}", new), new)


def test_unseen_integer_level_gives_nan(data):
    equation = lc.fit("y ~ C(w)", data).format_equation()
    assert np.isnan(run_equation(equation, {"w": np.array([1, 99])})["p"]).tolist() == [False, True]


def test_names_and_levels_stay_data(data):
    names = {"age": "p", "z": "body mass\n1/0", "dose": "np", "g": "class"}
    table = data.assign(g=data["g"].replace("b", "it's\n1/0")).rename(columns=names)
    fit = lc.fit(table[list(names.values())], table["y"].rename("y\n1/0"))
    text = fit.format_equation()
    identifiers = {"p_2": "p", "body_mass_1_0": names["z"], "np_2": "np", "x_class": "class"}
    assert all(f"# {key} is the column {name!r}" in text for key, name in identifiers.items())
    scope = run_equation(text, {key: table[name] for key, name in identifiers.items()})
    assert_allclose(scope["p"], fit.predict())


@pytest.mark.parametrize(
    "options",
    [
        {"family": "multinomial"},
        {"family": "adjacent", "offset": "z"},
        {"family": "adjacent", "parallel": False},
        {"family": "cumulative", "offset": "z", "link": "cloglog"},
        {"family": "cumulative", "parallel": False},
    ],
)
def test_polytomous_equation_gives_every_level(data, options):
    fit = lc.fit("grade ~ ns(age, 2) + g", data, **options)
    scope = run_equation(fit.format_equation(), data)
    probabilities = np.transpose([scope[f"p_{k}"] for k in range(3)])
    assert_allclose(probabilities, fit.predict(data), atol=1e-12)
    assert_allclose(np.transpose([scope["eta_1"], scope["eta_2"]]), fit.predict(data, "link"))


def test_other_kinds_of_result(data):
    formula = "y ~ ns(age, 2) + g + z"
    assert_reproduces_predict(lc.fit(formula, data, penalty=lc.Lasso(0.03)), data)
    assert_reproduces_predict(lc.fit(formula, data).with_prevalence(0.01), data)
    assert_reproduces_predict(lc.fit(f"{formula} + (1 | site)", data), data, random_effects="zero")
    for result in lc.fit(formula, data, strata="site"), lc.mcmc(formula, data, seed=0):
        scope = run_equation(result.format_equation(), data)
        assert_allclose(scope["eta"], result.predict(data, "link"), atol=1e-6)
        assert ("p" in scope) == (result.family != "conditional")


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning")
def test_separated_level_is_infinite_and_other_separation_is_refused(data):
    table = data.assign(y=data["y"] * (data["g"] != "b"), twice=2 * data["age"])
    assert_reproduces_predict(lc.fit("y ~ age + twice + g", table), table)
    with pytest.raises(ValueError, match="separation"):
        lc.fit("y ~ age + C(g, contr.treatment('b'))", table).format_equation()


def test_basis_inside_another_call_is_refused(data):
    with pytest.raises(ValueError, match="encode_rows"):
        lc.fit("y ~ np.column_stack([age, z])", data).format_equation()


def test_every_file_of_release_1_has_an_equation_and_a_table():
    for file in (TEST_DIRECTORY / "saved" / "1").glob("*.lc"):
        result = lc.load(file)
        if not getattr(result, "separated", None):
            assert compile(result.format_equation(), file.name, "exec").co_names
        if result.converged:
            assert result.format_table().empty == (not result.terms)
