"""`format_table`, against separate fits, predictions and counts."""

import math

import numpy as np
import pandas as pd
import pytest

import logitcore as lc
from logitcore.results.reporting.cells import format_interval
from logitcore.results.reporting.estimators import Interval
from support import read_data

OR, CRUDE, ADJUSTED = (f"{prefix}OR (95% CI)" for prefix in ("", "Crude ", "Adjusted "))
TIMES = " \N{MULTIPLICATION SIGN} "
pytestmark = [
    pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning"),
    pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning"),
    pytest.mark.filterwarnings("ignore::logitcore.AliasWarning"),
]


def format_ratio(row):
    return "{:.2f} ({:.2f}-{:.2f})".format(*row)


def format_p(p):
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def get_cell(table, variable, level, column):
    return table[column].to_dict()[variable, level]


def test_rows_labels_counts_and_steps(data):
    fit = lc.fit("y ~ age + smoker + C(g)", data)
    table = fit.format_table(labels={"age": "Age", "g": "Group", ("g", "a"): "A"}, per={"age": 10})
    ratios = fit.odds_ratios(per={"age": 10}).apply(format_ratio, axis=1)
    by_group, by_smoker = (
        [f"{y.sum()}/{len(y)}" for _, y in data["y"].groupby(data[name])]
        for name in ("g", "smoker")
    )
    p = {name: format_p(fit.wald_test(name).p) for name in fit.terms}
    assert list(table.reset_index()) == ["Variable", "Level", "Events/n", OR, "p"]
    assert table.reset_index().to_numpy().tolist() == [
        ["Age", "per 10", f"{data['y'].sum()}/600", ratios["age"], p["age"]],
        ["smoker", "", f"{by_smoker[1]} vs {by_smoker[0]}", ratios["smoker"], p["smoker"]],
        ["Group", "", "", "", p["C(g)"]],
        ["Group", "A", by_group[0], "Reference", ""],
        ["Group", "b", by_group[1], ratios["C(g)[T.b]"], ""],
        ["Group", "c", by_group[2], ratios["C(g)[T.c]"], ""],
    ]


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("y ~ {}", {}),
        ("y ~ {}", {"weights": "w", "offset": "z"}),
        ("y ~ {}", {"frequency_weights": "dose", "cov": "HC1"}),
        ("y ~ {}", {"sampling_weights": "w"}),
        ("y ~ {}", {"cluster": "site"}),
        ("y ~ {}", {"survey": lc.SurveyDesign("w", cluster="site", domain="is_included")}),
        ("y ~ {}", {"strata": "site"}),
        ("y ~ {}", {"penalty": "firth"}),
        ("y ~ {} + (1 | site)", {}),
        ("successes ~ {}", {"trials": "trials"}),
        ("grade ~ {}", {"family": "cumulative"}),
    ],
)
def test_crude_and_adjusted_columns_match_separate_fits(data, template, options):
    table = data.assign(age=data["age"].mask(data["dose"] > 20), is_included=data["smoker"] == 1)
    with pytest.warns(lc.MissingDataWarning):
        fit = lc.fit(template.format("age + sex + g"), table, **options)
    actual, is_firth = fit.format_table(crude=True), "penalty" in options
    for name, level in ("sex", "M"), ("g", "b"):
        crude = lc.fit(template.format(name), table.dropna(), **options)
        for result, column, p_column in (crude, CRUDE, "Crude p"), (fit, ADJUSTED, "p"):
            ratios = result.odds_ratios(method="profile" if is_firth else "wald")
            expected = format_ratio(ratios.loc[f"{name}[T.{level}]"])
            assert get_cell(actual, name, level, column) == expected
            p = result.drop1().loc[name, "p"] if is_firth else result.wald_test(name).p
            assert get_cell(actual, name, "", p_column) == format_p(p)


def test_counts_use_frequencies_and_trials_but_not_sampling_weights(data):
    def count_level(outcome, **options):
        return lc.fit(f"{outcome} ~ g", data, **options).format_table().iloc[2, :1].to_dict()

    rows = data[data["g"] == "b"]
    weighted = f"{rows['successes'] @ rows['w']}/{rows['trials'] @ rows['w']}"
    assert count_level("successes", trials="trials", weights="w") == {"Events/n": weighted}
    unweighted = f"{rows['y'].sum()}/{len(rows)}"
    assert count_level("y", sampling_weights="w") == {"Events/n, unweighted": unweighted}
    domain = rows[rows["z"] > 0]
    assert count_level("y", survey=lc.SurveyDesign("w", domain=data["z"] > 0)) == {
        "Events/n, unweighted": f"{domain['y'].sum()}/{len(domain)}"
    }
    by_grade = "/".join(map(str, np.bincount(rows["grade"])))
    assert count_level("grade", family="multinomial") == {"n (0/1/2)": by_grade}


@pytest.mark.parametrize("coding", ["contr.sum", "contr.helmert", "contr.poly"])
def test_table_does_not_depend_on_contrasts(data, coding, storage):
    expected = lc.fit("y ~ g * sex + z", data).format_table(crude=True)
    fit = lc.fit(f"y ~ C(g, {coding}) * C(sex, {coding}) + z", data)
    pd.testing.assert_frame_equal(fit.format_table(crude=True), expected)


def test_factor_without_intercept_is_compared_with_its_first_level(data):
    expected = lc.fit("y ~ g + z", data).format_table()
    pd.testing.assert_frame_equal(lc.fit("y ~ 0 + g + z", data).format_table(), expected)


def test_interaction_rows_state_their_conditions(data):
    fit = lc.fit("y ~ age * sex", data)
    table, ratios = fit.format_table(per={"age": 10}), fit.odds_ratios(per=10)
    assert get_cell(table, "age", "per 10", "Note") == "where sex = F"
    assert get_cell(table, "sex", "", "Note") == "where age = 0"
    assert get_cell(table, f"age{TIMES}sex", "", "Note") == "ratio of odds ratios"
    expected = format_ratio(ratios.loc["age:sex[T.M]"])
    assert get_cell(table, f"age{TIMES}sex", "M, per 10", OR) == expected
    nested = lc.fit("y ~ sex / age", data).format_table(per=10)
    expected = format_ratio(lc.fit("y ~ age", data[data["sex"] == "M"]).odds_ratios(10).loc["age"])
    assert get_cell(nested, "age within sex", "sex = M, per 10", OR) == expected


@pytest.mark.parametrize("terms", ["ns(age, 3)", "age + I(age**2)", "poly(age, 2)"])
def test_nonlinear_variable_has_one_test_and_rows_only_at_values(data, terms):
    fit = lc.fit(f"y ~ {terms}", data[:120])
    table = fit.format_table(crude=True)
    p = format_p(fit.wald_test().p)
    assert table.iloc[:, 1:].to_numpy().tolist() == [["", p, "", p, "nonlinear"]]
    table = fit.format_table(values={"age": [50, 30, 70]})
    contrasts = fit.estimate_contrast("age", [30, 70], reference=50)
    expected = contrasts[["estimate", "lower", "upper"]].apply(format_ratio, axis=1)
    assert table[OR].tolist() == ["", "Reference", *expected]
    with pytest.raises(ValueError, match="power or a spline"):
        fit.format_table(per={"age": 10})


def test_factor_that_interacts_with_a_spline_has_no_single_ratio(data):
    fit = lc.fit("y ~ ns(age, 2) * sex", data)
    table = fit.format_table()
    assert set(table[OR]) == {""}
    assert get_cell(table, "sex", "", "Note") == "varies with age"
    table = fit.format_table(values={"age": [45, 60]})
    expected = fit.estimate_contrast("sex", at={"age": 45})[["estimate", "lower", "upper"]]
    assert get_cell(table, "sex", "M", OR) == format_ratio(expected.iloc[-1])


def test_separated_and_aliased_rows_have_no_number(data):
    table = data.assign(y=data["y"] * ((data["g"] != "b") | (data["z"] > 9)), twice=2 * data["z"])
    fit = lc.fit("y ~ g + z + twice", table[:40])
    actual = fit.format_table()
    assert actual[OR].tolist().count("not estimable") == 3
    assert actual["Note"].tolist() == ["likelihood-ratio p", "", "separation", "", *["aliased"] * 2]
    assert actual["p"].tolist() == [format_p(fit.drop1().loc["g", "p"]), *[""] * 5]
    assert set(fit.copy_without_training_data().format_table()["p"]) == {""}


def test_firth_uses_the_profile_likelihood():
    """NV is separated, so its Wald interval includes 1 although the evidence is strong."""
    fit = lc.fit("HG ~ NV + PI + EH", read_data("endometrial.csv"), penalty="firth")
    cells = fit.format_table().iloc[0]
    assert cells.tolist() == ["13/13 vs 17/66", "18.71 (1.84-2578)", "0.009"]
    assert "(0.90-" in fit.format_table(method="wald").iloc[0][OR]


def test_grouped_columns_share_a_test_and_missing_indicator_keeps_its_unit(data):
    table = data.assign(age=data["age"].mask(data["w"] == 1))
    groups = {"habits": ["z", "dose"]}
    fit = lc.fit("y ~ age + z + dose", table, missing="indicator", terms=groups)
    actual = fit.format_table(crude=True, per={"age": 10})
    assert actual.index.tolist()[:3] == [
        ("age", "per 10"),
        (f"age missing (vs {table['age'].median():.4g})", ""),
        ("habits", ""),
    ]
    assert actual[ADJUSTED].iloc[1] == format_ratio(fit.odds_ratios().loc["age[missing]"])
    assert actual["p"].tolist()[2:] == [format_p(fit.wald_test("habits").p), "", ""]


def test_labels_apply_inside_transforms(data):
    fit = lc.fit("y ~ log(`the dose`) + I(z > 0)", data.rename(columns={"dose": "the dose"}))
    variables = fit.format_table(labels={"z": "Score"}).index.unique("Variable")
    assert variables.tolist() == ["log(the dose)", "Score > 0"]


def test_other_links_give_coefficients(data):
    fit = lc.fit("y ~ smoker", data, link="probit")
    expected = fit.summary(0.9).loc["smoker", ["coef", "lower", "upper"]]
    cell = fit.format_table(level=0.9)["Probit coefficient (90% CI)"].item()
    assert cell == "{:.2f} ({:.2f} to {:.2f})".format(*expected)


def test_each_logit_has_a_column(data):
    fit = lc.fit("grade ~ g", data, family="multinomial")
    for level in 1, 2:
        expected = format_ratio(fit.odds_ratios().loc[f"g[T.c] ({level})"])
        assert get_cell(fit.format_table(), "g", "c", f"{OR}, {level} vs 0") == expected


@pytest.mark.parametrize(("labels", "expected"), [(None, "g"), ({"g": "Group"}, "Group")])
def test_unselected_factor_is_labelled_by_its_variable(data, labels, expected):
    fit = lc.fit("y ~ smoker + C(g)", data, penalty=lc.Lasso(1, factors={"smoker": 0}))
    assert fit.format_table(labels=labels).index[-1][0] == expected


def test_lasso_and_active_bound_have_no_interval(data):
    fit = lc.fit("y ~ smoker + w", data, penalty=lc.Lasso(0.025))
    table = fit.format_table(crude=True, per={"w": 2})
    assert table["Penalised OR"].tolist() == [f"{np.exp(fit.coef['smoker']):.2f}", "not selected"]
    assert table[CRUDE].iloc[0] == format_ratio(lc.fit("y ~ smoker", data).odds_ratios().iloc[1])
    assert "p" not in table
    table = lc.fit("y ~ smoker", data, bounds={"smoker": (None, 0)}).format_table()
    assert table.iloc[0, 1:].tolist() == ["1.00", "", "at a bound"]


@pytest.mark.parametrize(
    ("method", "suffix"),
    [(lc.mcmc, ""), (lc.laplace, ""), (lc.rjmcmc, ""), (lc.mcmc, "+ (1|site)")],
)
def test_posterior_has_credible_intervals_and_no_p(data, method, suffix):
    posterior = method(f"y ~ smoker + g {suffix}", data[:300], seed=0)
    table = posterior.format_table()
    expected = format_ratio(posterior.odds_ratios().loc["g[T.c]"])
    assert get_cell(table, "g", "c", "OR (95% CrI)") == expected
    assert "p" not in table
    if method is lc.rjmcmc:
        assert get_cell(table, "g", "", "Inclusion probability") == format_p(
            posterior.inclusion["g"]
        )
    with pytest.raises(ValueError, match="posterior"):
        posterior.format_table(crude=True)


def test_loaded_fit_lacks_only_counts_and_crude_estimates(data, tmp_path):
    fit = lc.fit("y ~ ns(age, 2) + g * sex", data, cluster="site")
    fit.save(tmp_path / "fit.lc")
    loaded = lc.load(tmp_path / "fit.lc")
    pd.testing.assert_frame_equal(
        loaded.format_table(), fit.format_table().drop(columns="Events/n")
    )
    with pytest.raises(ValueError, match="training data"):
        loaded.format_table(crude=True)


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ((1.1, 0.8, 1.52), "1.10 (0.80-1.52)"),
        ((1.00021, 1.00012, 1.00033), "1.0002 (1.0001-1.0003)"),
        ((0.004, 0.0012, 0.013), "0.0040 (0.0012-0.01)"),
        ((2e-7, 3e-12, 0.5), "2.0e-7 (3.0e-12 to 0.50)"),
        ((1234.5678, 2, 3e20), "1235 (2.00 to 3.0e+20)"),
        ((1.0004, math.nan, math.nan), "1.0004"),
    ],
)
def test_extreme_ratios_keep_significant_digits(ratios, expected):
    assert format_interval(Interval(*map(math.log, ratios)), 1, True) == expected


def test_ratio_beyond_floating_point_range_is_finite():
    assert format_interval(Interval(1, -1, 2), 1000, True) == "2.0e+434 (5.1e-435 to 3.9e+868)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": {"g": 2}}, "is a factor"),
        ({"per": {"agee": 2}}, "agee"),
        ({"per": {"age": 0}}, "positive"),
        ({"values": {"age": [1]}}, "two distinct"),
        ({"values": {"g": [1, 2]}}, "numeric"),
        ({"values": {"dose": [0, 1]}}, "log"),
        ({"labels": ["Age"]}, "dict"),
        ({"crude": "yes"}, "True or False"),
        ({"method": "exact"}, "method"),
    ],
)
def test_invalid_arguments_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        lc.fit("y ~ age + g + log(dose)", data).format_table(**options)


def test_pooled_table_pools_crude_fits_and_averages_counts(data):
    rng, is_imputed = np.random.default_rng(1), data["w"] == 1
    tables = [data.assign(g=data["g"].mask(is_imputed, rng.permutation(data["g"]))) for _ in "abc"]
    pooled, crude = (lc.pool_fits(lc.fit(x, t) for t in tables) for x in ("y ~ g + age", "y ~ g"))
    table = pooled.format_table(crude=True)
    for result, column, p_column in (crude, CRUDE, "Crude p"), (pooled, ADJUSTED, "p"):
        assert get_cell(table, "g", "c", column) == format_ratio(result.odds_ratios().loc["g[T.c]"])
        assert get_cell(table, "g", "", p_column) == format_p(result.wald_test("g").p)
    counts = np.mean([t.loc[t["g"] == "c", "y"].agg(["sum", "size"]) for t in tables], axis=0)
    expected = "{:g}/{:g}".format(*counts.round(1))
    assert get_cell(table, "g", "c", "Events/n, mean over imputations") == expected
    loaded = pooled.copy_without_training_data()
    assert loaded.format_table()[OR].tolist() == table[ADJUSTED].tolist()
    assert loaded.format_equation() == pooled.format_equation()
    with pytest.raises(ValueError, match="training data"):
        loaded.format_table(crude=True)


def test_terms_are_named_as_the_formula_spelt_them(data):
    factor = 'C(g, contr.treatment("b"))'
    fit = lc.fit(f"y ~ I(age/10) + Q('z') * smoker + {factor}", data)
    labels = {"I(age/10)": "Decade", "smoker:z": "Joint", factor: "Group", (factor, "a"): "A"}
    table = fit.format_table(per={"I(age/10)": 2, "z": 3}, labels=labels)
    expected = {("Decade", "per 2"), ("z", "per 3"), ("Joint", "per 3"), ("Group", "A")}
    assert expected <= set(table.index)
