"""Bootstrap optimism: reference values, the samples that a method receives, and degenerate data."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import logitcore as lc
from logitcore.inference.regularization import cross_validation
from logitcore.studies.methods import METHODS_BY_NAME
from logitcore.studies.optimism import compute_scores
from logitcore.studies.reweighted_fit import ReweightedFitter
from support import expect_keyboard_interrupt, read_data, read_reference

REFERENCE = read_reference("validation")
FORMULA = "y ~ x + z + group"
validate = partial(lc.bootstrap_validate, seed=1, threads=1)


def call_fit(X, y, **options):
    """`lc.fit` as a user's callable, which always receives the sample's rows."""
    return lc.fit(X, y, **options)


def record_samples(formula, data, replicates=30, **options):
    """Return the tables that the method receives, without the original sample."""
    samples = []

    def record_sample(formula, sample, **keywords):
        samples.append(sample)
        return SimpleNamespace(predict=lambda new: expit(new["x"]))

    validate(formula, data, record_sample, replicates=replicates, **options)
    return samples[1:]


def add_counts(table):
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 6, len(table))
    successes = rng.binomial(trials, expit(table["x"]))
    fractions = rng.uniform(0.3, 4, len(table))
    return table.assign(n=trials, k=successes, w=trials[::-1], f=fractions)


@pytest.mark.parametrize("entry", REFERENCE.values(), ids=REFERENCE)
@pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
def test_scores_match_rms_within_monte_carlo_error(entry):
    data, expected, count = read_data(entry["data"]), entry["values"], 500
    result = validate(entry["formula"], data, replicates=count)
    summary, errors = result.summary(), pd.Series(entry["error"])
    assert list(summary.columns) == ["apparent", "optimism", "corrected"]
    assert summary["apparent"].to_dict() == pytest.approx(expected["apparent"], abs=1e-7)
    tolerance = 4 * np.hypot(errors, result.mcse)
    for column in ("optimism", "corrected"):
        assert (abs(summary[column] - pd.Series(expected[column])) < tolerance).all()
    assert_allclose(result.mcse, errors * np.sqrt(entry["options"]["replicates"] / count), rtol=0.2)


def test_replicates_match_a_direct_computation(table):
    samples = record_samples(FORMULA, table, replicates=3)
    result = validate(FORMULA, table, "aic", replicates=3)
    for sample, (_, actual) in zip(samples, result.replicates.iterrows(), strict=True):
        fit = lc.stepwise(FORMULA, sample)
        for name, rows in {"training": sample, "test": table}.items():
            y, p = rows["y"].to_numpy(), fit.predict(rows).to_numpy()
            slope = lc.fit(logit(p)[:, None], y).coef.iloc[1]
            expected = [roc_auc_score(y, p), slope, np.mean((y - p) ** 2)]
            assert_allclose(actual[name], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "is_reweighted"),
    [
        ("y ~ x * group + I(z**2)", {}, True),
        ("y ~ 0 + x", {"link": "cloglog", "offset": "z"}, True),
        ("y ~ x + group", {"weights": "w", "link": "probit"}, True),
        ("y ~ x + group", {"frequency_weights": "f"}, True),
        ("y ~ x + group", {"sampling_weights": "f"}, True),
        ("k ~ x + group", {"trials": "n", "frequency_weights": "f"}, True),
        ("k ~ x + group", {"trials": "n", "sampling_weights": "f"}, True),
        ("y ~ x + z", {"weights": "w", "cluster": np.arange(240) // 6}, True),
        ("y ~ x + C(z > 1.5) + C(group)", {}, True),
        ("k ~ x + offset(np.log(n))", {"trials": "n"}, True),
        ("share ~ x", {"trials": "n"}, True),
        ("y ~ x + offset(z / z.std())", {}, False),
        ("y ~ ns(x, 3) * group + bs(z, 4)", {}, True),
        ("y ~ ns(x, 3)", {"weights": "w"}, True),
        ("y ~ ns(x, 3)", {"sampling_weights": "f"}, True),
        ("k ~ ns(x, 3)", {"trials": "n", "frequency_weights": "f"}, True),
        ("k ~ ns(x, 3)", {"trials": "n", "sampling_weights": "f"}, True),
        ("y ~ ns(x, 3)", {"weights": "w", "cluster": np.arange(240) // 6}, True),
        ("y ~ I(x > x.median()) + cr(z, df=3, constraints='center')", {}, True),
        ("y ~ ns(scale(x), 2) + poly(z, 2):center(x)", {"weights": "w"}, True),
        ("y ~ ns(gaps, knots=np.quantile(gaps, [0.3, 0.6]))", {}, True),
        ("y ~ ns(gaps.fillna(0), 2)", {}, True),
        ("y ~ C(x > x.median())", {}, False),
        ("y ~ gaps", {"missing": "indicator"}, False),
    ],
)
def test_reweighted_design_equals_the_public_call(
    table, formula, options, is_reweighted, storage, monkeypatch
):
    table = add_counts(table).assign(gaps=table["x"].mask(np.arange(240) % 80 == 0))
    table["share"] = table["k"] / table["n"]
    run = partial(validate, formula, table, replicates=8, **options)
    refits = compare_with_public_call(run, monkeypatch)
    assert any(refits) == is_reweighted


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + first", {}),
        ("ns(x, 3) + C(first) + last + flag", {}),
        ("x + last + pure", {"link": "probit", "offset": "z"}),
        ("x + first + flag", {"weights": "w"}),
        ("x * z + last", {"sampling_weights": "f"}),
    ],
)
def test_rare_levels_equal_the_public_call(table, terms, options, storage, monkeypatch):
    indices, table = np.arange(240), add_counts(table)
    table["y"] = np.where(indices < 12, indices % 2, table["y"])
    table = table.assign(
        first=np.where(indices < 2, "_reference", table["group"]),
        last=np.select([(indices > 0) & (indices < 4), indices % 3 == 0], ["z", "b"], "a"),
        flag=(indices > 4) & (indices < 10),
        pure=np.isin(indices, [5, 7, 11]),
    )
    run = partial(validate, f"y ~ {terms}", table, replicates=20, **options)
    refits = compare_with_public_call(run, monkeypatch)
    assert sum(bool(x.problem_counts) for x in refits if x) >= 2


def test_sample_of_one_class_equals_the_public_call(monkeypatch):
    data = pd.DataFrame({"g": list("aaabbbcc"), "y": [1, 0, 0, 1, 0, 0, 0, 0]})
    run = partial(validate, "y ~ g", data, replicates=30)
    assert None in compare_with_public_call(run, monkeypatch)


def test_risks_equal_but_for_rounding_have_a_slope_of_1():
    weights, risks = np.array([[3.0, 1], [2, 1]]), np.array([0.25, np.nextafter(0.25, 1)])
    assert compute_scores(weights, risks, 1)[1] == 1


def compare_with_public_call(run, monkeypatch):
    """Return the results of the reweighted fits."""
    refits, original = [], ReweightedFitter.fit_and_predict
    monkeypatch.setattr(
        ReweightedFitter, "fit_and_predict", lambda *x: refits.append(original(*x)) or refits[-1]
    )
    with lc.errors.collect_warnings():  # A small level can be separated in the original sample.
        actual, expected = run("ml"), run(call_fit)
    assert_allclose(actual.replicates, expected.replicates, atol=1e-6)
    assert actual.problems.to_dict() == expected.problems.to_dict()
    assert not actual.failures
    return refits


def test_wrong_prediction_of_0_or_1_lowers_the_slope(table):
    y, risks = table["y"].to_numpy(), expit(table["x"].to_numpy())
    weights = np.column_stack([1.0 - y, y])
    slopes = [
        compute_scores(weights, np.r_[risk, risks[1:]], 1)[1]
        for risk in abs(y[0] - np.array([0, 0.99, 1 - 1e-4, 1]))
    ]
    assert slopes[0] > slopes[1] > slopes[2] == pytest.approx(slopes[3])


@pytest.mark.parametrize("name", METHODS_BY_NAME)
def test_every_method_is_reproducible_on_an_executor(table, name):
    run = partial(validate, FORMULA, table, name, replicates=2)
    with ThreadPoolExecutor(2) as executor:
        result = run(executor=executor)
    assert result.replicates.equals(run().replicates)
    assert result.summary().loc["auc", "apparent"] > lc.auc(table["y"], table["x"]) - 0.01
    assert result.selection.empty == (name in ("ml", "firth", "laplace", "mcmc"))


def test_input_formats_give_the_same_result(table):
    X, y = table[["x", "z"]], table["y"]
    expected = validate("y ~ x + z", table, "bic", replicates=4).replicates
    for predictors in (X, X.to_numpy(), sparse.csr_array(X.to_numpy())):
        assert_allclose(validate(predictors, y, "bic", replicates=4).replicates, expected)


def test_correction_moves_the_auc_of_selected_noise_towards_one_half():
    rng, aucs = np.random.default_rng(0), []
    for _ in range(8):
        X, y = rng.standard_normal((100, 15)), rng.random(100) < 0.5
        aucs.append(validate(X, y, "aic", replicates=15).summary().loc["auc"])
    aucs = pd.DataFrame(aucs)
    gains = abs(aucs["apparent"] - 0.5) - abs(aucs["corrected"] - 0.5)
    assert gains.mean() > 4 * gains.sem()


@pytest.mark.parametrize("keyword", ["weights", "frequency_weights", "trials"])
def test_counts_are_resampled_by_observation(keyword):
    data = pd.DataFrame({"x": [0.0, 1, 0, 1], "y": [0, 0, 1, 1], "n": [400, 100, 200, 300]})
    if keyword == "trials":
        data["y"] = data["n"] // 4
    if keyword == "frequency_weights":
        data["n"] += [0.25, -0.25, 0, 0]
    samples = record_samples("y ~ x", data, 200, **{keyword: "n"})
    counts = pd.DataFrame([sample["n"] for sample in samples])
    assert (counts.sum(axis=1) == 1000).all()
    variances = data["n"] * (1 - data["n"] / 1000)
    assert (abs(counts.mean() - data["n"]) < 4 * np.sqrt(variances / 200)).all()
    assert (abs(counts.var() / variances - 1) < 4 * np.sqrt(2 / 200)).all()


def test_frequency_weights_agree_with_repeated_rows(table):
    table = add_counts(table)[:60]
    weighted = validate(FORMULA, table, weights="w", replicates=150)
    repeated = validate(FORMULA, table.loc[table.index.repeat(table["w"])], replicates=150)
    difference = weighted.summary() - repeated.summary()
    assert_allclose(difference["apparent"], 0, atol=1e-8)
    assert (abs(difference["optimism"]) < 4 * np.hypot(weighted.mcse, repeated.mcse)).all()


def test_sampling_weights_stay_with_their_rows_and_have_no_scale(table):
    table = add_counts(table)
    for sample in record_samples(FORMULA, table, 3, sampling_weights="f"):
        assert len(sample) == len(table) > sample.index.nunique()
        assert sample["f"].equals(table["f"].loc[sample.index])
    run = partial(validate, FORMULA, table, "p", replicates=3)
    scaled = run(sampling_weights=1000 * table["f"])
    assert_allclose(scaled.replicates, run(sampling_weights="f").replicates)


@pytest.mark.parametrize("terms", ["(1 | site)", "(1 | site/ward)", "(1 | site) + (1 | room)"])
def test_copies_of_a_group_are_distinct_groups(table, terms):
    indices = np.arange(240)
    table = table.assign(site=indices // 20, ward=indices // 5 % 4, room=indices // 10)
    for sample in record_samples(f"y ~ x + {terms}", table, 3):
        assert sample["site"].value_counts().tolist() == [20] * 12
        sources = table["site"].loc[sample.index].groupby(sample["site"].to_numpy())
        assert (sources.nunique() == 1).all()
        assert sources.first().nunique() < 12
        assert "room" not in terms or sample["room"].nunique() == 24


def test_cluster_column_is_no_predictor_but_can_label_folds(table):
    table["patient"] = np.arange(240) // 4
    run = partial(validate, y=table, cluster="patient", replicates=2)
    assert_allclose(run("y ~ .").replicates, run(FORMULA).replicates)
    for sample in record_samples(FORMULA, table, 2, cluster="patient"):
        assert (sample["patient"].value_counts() % 4 == 0).all()
    table["fold"] = table["patient"] % 5
    assert not run(FORMULA, method=partial(lc.fit, penalty=lc.Lasso(folds="fold"))).failures


def test_random_terms_are_scored_by_marginal_predictions():
    data, formula = read_data("contraception_districts.csv"), "use ~ age + urban + (1 | district)"
    risks = lc.fit(formula, data).predict(data, random_effects="marginal")
    result = validate(formula, data, replicates=4)
    expected = lc.calibration(data["use"], risks)
    assert_allclose(result.summary()["apparent"][1:], [expected.slope, expected.brier], rtol=1e-5)
    assert "each of 10 clusters" in repr(result)


@pytest.mark.parametrize("options", [{}, {"sampling_weights": "f"}, {"weights": "one_or_many"}])
@pytest.mark.parametrize("method", ["lasso", lambda *x, **k: lc.fit(*x, penalty=lc.Lasso(), **k)])
def test_lasso_keeps_copies_of_an_observation_in_one_fold(table, method, options, monkeypatch):
    table = add_counts(table).assign(one_or_many=np.where(np.arange(240) < 5, 50, 1))
    fold_counts, generate_folds = [], cross_validation._generate_folds

    def record_folds(model, penalty):
        folds = list(generate_folds(model, penalty))
        labels = [model.data.index[rows].unique() for rows, _ in folds]
        fold_counts.append(pd.Series(np.concatenate(labels)).value_counts())
        total = sum(weights.sum() for _, weights in folds)
        assert_allclose(total, model.response.observation_count)
        return folds

    monkeypatch.setattr(cross_validation, "_generate_folds", record_folds)
    validate(FORMULA, table, method, replicates=2, **options)
    assert len(fold_counts) == 3
    for counts in fold_counts:
        is_divided = (counts.index < 1005) & ("weights" in options)
        assert ((counts > 1) == is_divided).all()


def test_nested_cross_validation_keeps_copies_in_one_fold(table):
    fold_counts = []

    def tune_and_fit(formula, data):
        held_out = lc.cross_validate(formula, data, "ml").held_out.reset_index()
        fold_counts.extend(held_out.groupby("row")["fold"].nunique())
        return lc.fit(formula, data)

    validate(FORMULA, table, tune_and_fit, replicates=2)
    assert set(fold_counts) == {1}


def test_rare_levels_and_separation_are_counted(table):
    table["group"] = np.where(np.arange(240) < 3, "rare", table["group"])
    table.loc[1000:1002, "y"] = [0, 1, 1]
    result = validate(FORMULA, table, replicates=60)
    assert result.replicates.notna().all(axis=None)
    assert result.problems[["unseen_level", "separated", "extreme_error"]].all()
    assert "A wrong prediction of exactly 0 or 1" in repr(result)


@pytest.mark.parametrize("method", ["ml", "bic"])
def test_tiny_sample_keeps_every_replicate(method):
    data = pd.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 0, 1]})
    result = validate("y ~ x", data, method, replicates=40)
    assert result.problems["one_class"] > 0
    assert np.isfinite(result.replicates).all(axis=None)


def test_replicates_without_a_finite_slope_are_reported():
    with pytest.warns(lc.EstimabilityWarning, match=r"In \d+ of 30 replicates the predictions sep"):
        result = validate(lc.datasets.heart(), "heart", "firth", replicates=30)
    missing_counts = result.replicates["training"].isna().sum()
    assert missing_counts.tolist() == [0, result.problems["undefined_slope"], 0]
    assert np.isfinite(result.summary()).all(axis=None)


def test_failed_replicates_warn_or_raise(table):
    calls = iter(range(11))

    def fail_in_third_replicate(formula, data):
        return lc.fit("y ~ absent" if next(calls) == 3 else formula, data)

    with pytest.warns(lc.EstimabilityWarning, match="1 of 10 replicates failed.*replicate 3"):
        result = validate(FORMULA, table, fail_in_third_replicate, replicates=10)
    assert list(result.failures) == [3]
    assert result.problems["failed"] == 1
    with pytest.raises(lc.DataError, match="too many to exclude"), lc.errors.collect_warnings():
        validate("y ~ x + scale(rare)", table.assign(rare=np.eye(240)[0]), replicates=40)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"method": ["ml"]}, "must be one of"),
        (FORMULA, {"replicates": 0}, "replicates must be"),
        ("group ~ x", {"family": "multinomial"}, "AUC is undefined"),
        (FORMULA, {"strata": "a"}, "strata"),
        (FORMULA, {"frequency_weights": np.full(240, 1 / 240)}, "sum to at least 2"),
        (FORMULA, {"cluster": np.ones(240)}, "two distinct labels"),
        (FORMULA, {"method": partial(lc.fit, cluster="a")}, "dependent rows"),
        (FORMULA, {"method": partial(lc.fit, offset=np.ones(240))}, "offset= is a vector"),
        (FORMULA, {"method": partial(lc.fit, penalty=lc.Lasso(folds=[0, 1] * 120))}, "a vector"),
        (FORMULA, {"method": lambda f, x: lc.fit(f, x[::-1], penalty=lc.Lasso())}, "reordered"),
        ("y ~ x + (1 | a) + (1 | b)", {}, "crossed"),
        ("y ~ x + (1 | a)", {"cluster": "b"}, "must not divide a group of 'a'"),
        ("y ~ a + (1 | a)", {}, "both groups and a predictor"),
    ],
)
def test_undefined_request_is_refused(table, formula, options, message):
    table = table.assign(a=np.arange(240) // 20, b=np.arange(240) % 8)
    with pytest.raises(ValueError, match=message):
        validate(formula, table, **{"replicates": 2} | options)


def test_result_pickles_without_rows_and_stores_its_seed(capfd):
    run = partial(lc.bootstrap_validate, "switch ~ arsenic", lc.datasets.wells(), replicates=5)
    result = run(progress=True)
    assert "5/5" in capfd.readouterr().err
    assert len(payload := pickle.dumps(result)) < 8000
    assert repr(pickle.loads(payload)) == repr(result) == repr(run(seed=result.seed))
    assert not run().replicates.equals(result.replicates)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_the_run(table, threads):
    with expect_keyboard_interrupt():
        validate(FORMULA, table, call_fit, replicates=10**5, threads=threads)
