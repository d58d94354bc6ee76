"""Estimability, the forms of the arguments, and refusals."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import logitcore as lc
from logitcore.bayes import estimator

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning"
)


def expect_undetermined():
    return pytest.warns(lc.EstimabilityWarning, match="do not determine")


def test_empty_cell_is_nan_and_other_contrasts_are_kept(table, storage):
    rows = table[(table["g"] != "c") | (table["t"] == 0)]
    fit, reduced = lc.fit("y ~ g * t", rows), lc.fit("y ~ g * t", rows[rows["g"] != "c"])
    with expect_undetermined():
        contrasts = fit.estimate_contrast("t", at={"g": ["a", "b", "c"]})
    assert contrasts.loc["c"].isna().all(axis=None)
    assert_allclose(contrasts[:2], reduced.estimate_contrast("t", at={"g": ["a", "b"]}), rtol=1e-6)
    with expect_undetermined():
        effects = fit.estimate_effect("t", by="g")
    assert effects["estimate"].isna().tolist() == [False, False, True]
    assert_allclose(effects[:2], reduced.estimate_effect("t", by="g"), rtol=1e-6)
    with expect_undetermined():
        assert fit.estimate_risks("t")["estimate"].isna().tolist() == [False, True]
    with expect_undetermined():
        assert fit.estimate_reri({"t": (0, 1), "g": ("a", "c")}).isna().all(axis=None)


def test_separated_level_has_limits_without_errors(table, storage):
    rows = table.assign(y=table["y"] * (table["g"] != "c"))
    fit, reduced = lc.fit("y ~ g + z", rows), lc.fit("y ~ g + z", rows[rows["g"] != "c"])
    with expect_undetermined():
        contrasts = fit.estimate_contrast("g", reference="c")
    assert contrasts["estimate"].tolist() == [np.inf, np.inf]
    assert contrasts["se"].isna().all()
    with expect_undetermined():
        ratios = fit.estimate_effect("g", scale="ratio")
    assert ratios.loc["c", "estimate"] == 0
    assert ratios.loc["c"][1:].isna().all()
    assert_allclose(ratios[:1], reduced.estimate_effect("g", scale="ratio", data=rows), rtol=1e-6)
    assert_allclose(fit.estimate_contrast("z"), reduced.estimate_contrast("z"), rtol=1e-6)


def test_coefficient_of_one_cluster_or_at_a_bound_has_no_error(table):
    with pytest.warns(lc.EstimabilityWarning):
        clustered = lc.fit("y ~ C(clinic) + t", table, cluster="clinic")
    assert np.isfinite(clustered.estimate_effect("t", scale="ratio")).all(axis=None)
    bounded = lc.fit("y ~ t + z", table, bounds={"t": (None, 0.1)})
    assert np.isfinite(bounded.estimate_effect("z")).all(axis=None)
    for fit, variable in ((clustered, "clinic"), (bounded, "t")):
        for estimate in (fit.estimate_contrast, fit.estimate_effect):
            with expect_undetermined():
                row = estimate(variable, [0, 1]).iloc[0]
            assert np.isfinite(row["estimate"])
            assert np.isnan(row["se"])


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize("suffix", ["", "+ (1 | clinic)", "+ (1 + z | clinic)"])
def test_progress_reaches_its_total_in_order(table, suffix, monkeypatch):
    posterior, counts = lc.mcmc(f"y ~ t + z {suffix}", table, 120, burn=20, chains=1, seed=0), []
    monkeypatch.setattr(estimator, "progress_bar", lambda *_: nullcontext(counts.append))
    posterior.margins()
    assert counts == sorted(counts)
    assert not suffix or counts[-1] == pytest.approx(3 * 100, abs=1)


def test_lasso_gives_estimates_alone(table):
    fit = lc.fit("y ~ t + z + o", table, penalty=lc.Lasso(0.2, factors={"t": 0, "z": 0}))
    assert "o" not in fit.selected
    contrast = fit.estimate_contrast("t", at={"o": 0})
    assert contrast.to_dict("list") == {"estimate": [pytest.approx(np.exp(fit.coef["t"]))]}
    expected = [[fit.predict(table.assign(t=k)).mean()] for k in (0, 1)]
    assert_allclose(fit.estimate_risks("t"), expected)
    with pytest.raises(ValueError, match="'o' was not selected"):
        fit.estimate_effect("o")


def test_values_and_reference_choose_the_rows(table):
    fit = lc.fit("y ~ g + z + flag", table.assign(flag=table["t"] == 1))
    for estimate in (fit.estimate_contrast, fit.estimate_effect):
        assert estimate("g", reference="b").index.tolist() == ["a", "c"]
        assert estimate("g", ["c", "a"]).index.tolist() == ["a"]
        assert_allclose(estimate("C(g)", "c"), estimate("g").loc[["c"]])
        assert_allclose(estimate("flag", [False, True]), estimate("flag"))
        assert estimate("z", np.arange(3), reference=1).loc[1, "se"] == 0
    assert fit.estimate_contrast("g", reference="b").columns.name == "odds ratio against b"


def test_subgroups_by_name_or_vector(table, storage):
    rows = table.assign(z=table["z"].mask(table["clinic"] == 3), big=1e6 + table["dose"])
    with pytest.warns(lc.MissingDataWarning):
        fit = lc.fit("y ~ t + z + big + C(g, contr.poly)", rows)
    with pytest.warns(lc.MissingDataWarning, match="20 of the 360"):
        expected = fit.estimate_effect("t", by=["g", "big", "t"], data=pl.from_pandas(rows))
    assert expected.index.names == ["g", "big", "observed t", "t"]
    pd.testing.assert_frame_equal(fit.estimate_effect("t", by=["C(g)", "big", "t"]), expected)
    for vector in (rows["g"], rows.dropna()["g"], rows["g"].tolist()):
        assert_allclose(fit.estimate_effect("t", by=vector), fit.estimate_effect("t", by="g"))
    with pytest.raises(lc.DataError, match="index"):
        fit.estimate_effect("t", by=rows["g"].sort_values())
    mixed = lc.fit("y ~ t + (1 | clinic)", table)
    pd.testing.assert_frame_equal(
        mixed.estimate_risks("t", by="clinic"), mixed.estimate_risks("t", by="clinic", data=table)
    )


def test_setting_a_variable_clears_its_missing_indicator(table):
    rows = table.assign(z=table["z"].mask(table["w"] == 1), t=table["t"].mask(table["n"] == 1))
    fit = lc.fit("y ~ z * t + g", rows, missing="indicator")
    expected = [fit.predict(rows.assign(z=value)).mean() for value in (0, 1)]
    for data in (None, rows):
        assert_allclose(fit.estimate_risks("z", data=data)["estimate"], expected)
        by_t = fit.estimate_risks("g", "a", by="t", data=data)["estimate"]
        assert by_t.index.unique("t").tolist() == [0, 1, "(missing)"]
        assert_allclose(
            by_t, fit.predict(rows.assign(g="a")).groupby(rows["t"], dropna=False).mean()
        )
    assert_allclose(fit.estimate_contrast("z", at={"t": 0})["estimate"], np.exp(fit.coef["z"]))


def test_indicators_of_one_term_are_exclusive(table, tmp_path):
    X = pd.get_dummies(table[["z", "g"]], drop_first=True, dtype=int)
    fit = lc.fit(X, table["y"], terms={"g": ["g_b", "g_c"]})
    expected = lc.fit("y ~ z + g", table).estimate_risks("g", ["a", "c"])
    assert_allclose(fit.estimate_risks("g_c"), expected)
    assert_allclose(fit.estimate_risks("g_c", data=X), expected)
    fit.save(tmp_path / "fit")
    with pytest.raises(ValueError, match="'g_b' in at="):
        lc.load(tmp_path / "fit").estimate_risks("g_c", data=X)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_arrays(table, convert):
    X = convert(table[["t", "z", "x"]].to_numpy())
    fit = lc.fit(X, table["y"].to_numpy(), offset=table["o"].to_numpy())
    expected = lc.fit("y ~ t + z + x", table, offset="o").estimate_effect("t")
    assert_allclose(fit.estimate_effect("x0"), expected, rtol=1e-6)
    assert_allclose(fit.estimate_effect("x0", data=X, offset=table["o"]), expected, rtol=1e-6)
    with pytest.raises(lc.DataError, match="pass offset="):
        fit.estimate_effect("x0", data=X)


def test_model_of_one_factor_gives_the_observed_proportions(table):
    fit = lc.fit("y ~ 0 + g", table)
    groups = table.groupby("g")["y"]
    expected = np.column_stack([groups.mean(), groups.std(ddof=0) / np.sqrt(groups.size())])
    for data in (None, table):
        assert_allclose(fit.estimate_risks("g", data=data)[["estimate", "se"]], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "arguments", "keywords", "message"),
    [
        ("contrast", ["t"], {}, r"depends on 'g', so pass at=\{'g': ...\}"),
        ("reri", [{"t": (0, 1), "z": (0, 1)}], {}, "depends on 'g'"),
        ("reri", [{"t": (0, 1)}], {}, "two variables"),
        ("reri", [{"t": (0, 1), "z": (0, 1, 2)}], {}, "unexposed, exposed"),
        ("contrast", ["z"], {"at": {"z": 1}}, "already given"),
        ("contrast", ["z"], {"at": {"height": 1}}, "a key of at must be a variable"),
        ("contrast", ["z"], {"at": {"g": "d"}}, "unseen levels 'd'"),
        ("contrast", ["z"], {"at": ["g"]}, "at must be a dict"),
        ("contrast", ["z", 2], {}, "needs reference="),
        ("contrast", ["z", [1, np.nan]], {}, "missing or infinite"),
        ("contrast", ["z", [1, 1]], {}, "repeats"),
        ("contrast", ["g", {"a", "b"}], {}, "order matters"),
        ("contrast", ["z", []], {}, "at least one"),
        ("contrast", ["z", ["a", "b"]], {}, "must hold numbers"),
        ("contrast", ["z"], {"reference": [0, 1]}, "one value"),
        ("contrast", ["z"], {"level": 95}, "between 0 and 1"),
        ("contrast", ["log(x)"], {}, "is a transform"),
        ("contrast", ["x"], {}, "pass values="),
        ("contrast", ["x", [0, 1]], {}, "undefined or infinite"),
        ("risks", ["dose"], {}, "ranges from 0.1 to 70"),
        ("risks", ["x", -1], {}, "undefined or infinite"),
        ("risks", ["y"], {}, "must be a variable of the model"),
        ("risks", ["g", "d"], {}, "unseen levels 'd'"),
        ("risks", ["t"], {"by": "clinic"}, "Pass the column's values, or data="),
        ("risks", ["t"], {"by": [0, 1]}, "by has 2 values"),
        ("risks", ["t"], {"weights": "w"}, "require data="),
        ("risks", ["t"], {"data": {"z": [1]}}, "data has no column"),
        ("effect", ["t"], {"scale": "log"}, "scale must be one of"),
    ],
)
def test_invalid_arguments_are_named(table, method, arguments, keywords, message):
    fit = lc.fit("y ~ t * g + z + log(x) + dose", table)
    with pytest.raises(ValueError, match=message):
        getattr(fit, f"estimate_{method}")(*arguments, **keywords)


def test_undefined_quantities_are_refused(table):
    with pytest.raises(ValueError, match="need the logit link"):
        lc.fit("y ~ t", table, link="probit").estimate_contrast("t")
    for method in (lc.fit, lc.laplace):
        with pytest.raises(ValueError, match="no absolute probabilities"):
            method("y ~ t", table, strata="clinic").estimate_effect("t", data=table)
    with pytest.raises(ValueError, match="no fixed effect"):
        lc.fit("y ~ t + (1 + z | clinic)", table).estimate_contrast("z")
    fit = lc.fit("y ~ t + z", table)
    for data, weights in (
        (table[:0], None),
        (table.assign(z=np.nan), None),
        (table, 0 * table["w"]),
    ):
        with pytest.raises(lc.DataError, match="no complete row"):
            fit.estimate_risks("t", data=data, weights=weights)
