import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import logitcore as lc
from logitcore.sklearn import LogitClassifier

WELLS = lc.datasets.wells()
X, y = (
    WELLS[["arsenic", "distance", "education"]],
    WELLS["switch"].map({"no": "stay", "yes": "move"}),
)


@pytest.mark.filterwarnings("ignore")  # The checks' tables are small and mostly separated.
@pytest.mark.parametrize("method", ["ml", "firth", "p", "laplace"])
def test_estimator_checks_pass(method):
    results = check_estimator(LogitClassifier(method), on_fail=None)
    assert len(results) > 50
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def create_reference_classifier():
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12)


def test_weighted_binary_fit_matches_sklearn():
    weights = np.arange(len(y)) % 3
    actual, expected = (
        LogitClassifier().fit(X, y, weights),
        create_reference_classifier().fit(X, y, weights),
    )
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-6)
    for name in ("predict_proba", "decision_function"):
        assert_allclose(getattr(actual, name)(X), getattr(expected, name)(X), atol=1e-7)
    assert (actual.predict(X) == expected.predict(X)).all()
    assert list(actual.result_.conf_int().index) == ["Intercept", *X]
    assert actual.result_.event == "stay"


def test_multiclass_fit_matches_sklearn():
    table, classes = load_wine(return_X_y=True)
    actual, expected = (
        model.fit(table[:, :2], classes)
        for model in (LogitClassifier(), create_reference_classifier())
    )
    assert_allclose(
        actual.predict_proba(table[:, :2]), expected.predict_proba(table[:, :2]), atol=1e-6
    )
    ordinal = LogitClassifier(family="cumulative", link="probit").fit(table[:, :2], classes)
    assert ordinal.result_.family == "cumulative"


def test_grid_search_over_all_methods():
    methods = ["ml", "firth", "aic", "bic", "p", "laplace", "mcmc", "rjmcmc"]
    pipeline = make_pipeline(StandardScaler(), LogitClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"logitclassifier__method": methods}, scoring="roc_auc", cv=2)
    scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert scores.min() > 0.6
    assert np.ptp(scores) < 0.02


def test_predict_uses_the_sign_of_near_zero_log_odds():
    model = LogitClassifier(fit_intercept=False).fit([[1.0], [1.0], [1.0]], [0, 1, 1])
    assert model.predict([[-1e-20], [1e-20]]).tolist() == [0, 1]


def test_prior_with_frequentist_method_raises_value_error():
    with pytest.raises(ValueError, match="with a prior"):
        LogitClassifier(prior=lc.Normal(0, 1)).fit(X, y)


def test_ordinal_class_order_is_preserved():
    levels = ["none", "primary", "more"]
    schooling = pd.cut(X["education"], [-1, 0, 5, 20], labels=levels)[::-1]
    table = X[["arsenic", "distance"]][::-1]
    expected = lc.fit(table, schooling, family="cumulative").predict()[sorted(levels)]
    for labels, options in ((schooling, None), (schooling.astype(str), {"levels": levels})):
        model = LogitClassifier(family="cumulative", options=options).fit(table, labels)
        assert_allclose(model.predict_proba(table), expected)
    with pytest.raises(lc.DataError, match="needs the order"):
        LogitClassifier(family="cumulative").fit(table, schooling.astype(str))


@pytest.mark.parametrize("options", [{"event": "move"}, {"family": "adjacent"}])
def test_options_cannot_change_the_classes(options):
    with pytest.raises(ValueError, match="options cannot contain"):
        LogitClassifier(options=options).fit(X, y)


def test_column_named_intercept_is_not_counted_twice():
    table = X.assign(Intercept=1.0)
    model = LogitClassifier().fit(table, y)
    assert_allclose(table @ model.coef_[0] + model.intercept_, model.decision_function(table))


@pytest.mark.parametrize(
    "classes",
    [
        [" a", " b", " c"],
        ["a", "a ", ""],
        ["yes", "Yes"],
        ["NA", "1", "2"],
        ["\xee", "i\u0302"],
        [2**60, 2**60 + 1, 3],
    ],
    ids=ascii,
)
def test_labels_are_opaque(classes):
    codes = np.random.default_rng(0).integers(len(classes), size=len(X))
    model = LogitClassifier().fit(X, np.array(sorted(classes))[codes])
    assert model.classes_.tolist() == sorted(classes)
    assert_allclose(model.predict_proba(X), LogitClassifier().fit(X, codes).predict_proba(X))


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("method", ["ml", "aic"])
def test_separation_gives_the_mode_under_the_default_prior(method, class_count):
    table, classes = load_iris(return_X_y=True, as_frame=True)
    classes = classes.clip(upper=class_count - 1)
    with pytest.warns(lc.SeparationWarning, match="default prior"):
        model = LogitClassifier(method).fit(table, classes)
    family = "binomial" if class_count == 2 else "multinomial"
    with warnings.catch_warnings(action="ignore"):
        mode = lc.laplace(table[model.result_.terms], classes, family=family).coef
    assert_allclose(model.result_.coef, mode, rtol=1e-6)
    log_odds = np.c_[np.zeros(150), table @ model.coef_.T + model.intercept_]
    assert_allclose(
        pickle.loads(pickle.dumps(model)).predict_proba(table), softmax(log_odds, axis=1)
    )


def test_non_estimable_rows_are_scored_and_counted():
    with pytest.warns(lc.AliasWarning):
        model = LogitClassifier().fit(X.assign(constant=1.0), y)
    with pytest.warns(lc.EstimabilityWarning, match="3 of these 3"):
        assert np.isfinite(model.predict_proba(X[:3].assign(constant=2.0))).all()


def test_fractional_sample_weights():
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    assert_allclose(
        LogitClassifier().fit(X, y, weights).coef_,
        create_reference_classifier().fit(X, y, weights).coef_,
        rtol=1e-6,
    )


@pytest.mark.parametrize("method", ["ml", "firth", "bic", "laplace", "mcmc", "rjmcmc"])
def test_pickle_excludes_training_data(method):
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    model = LogitClassifier(method, random_state=0).fit(X, y, weights)
    payload = pickle.dumps(model)
    restored = pickle.loads(pickle.dumps(pickle.loads(payload)))
    assert weights[:2].tobytes() not in payload
    assert (
        model.result_.get_training_data("test").model.likelihood.design.matrix[:2, 1].tobytes()
        not in payload
    )
    assert_allclose(restored.predict_proba(X[:5]), model.predict_proba(X[:5]))
    assert repr(restored.result_) == repr(model.result_)
    assert len(model.result_.predict()) == len(y)


def test_ordinal_classifier_follows_the_order_of_an_arrow_dictionary():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    codes = np.digitize(X[:, 0] + rng.logistic(size=200), [-1, 1])
    y = pa.DictionaryArray.from_arrays(codes, [5, 1, 3], ordered=True)
    expected = lc.fit(X, codes, family="cumulative")
    result = LogitClassifier(family="cumulative").fit(X, y).result_
    assert result.levels == [5, 1, 3]
    assert result.loglik == pytest.approx(expected.loglik)


@pytest.mark.parametrize("class_weight", ["balanced", {"no": 1, "yes": 2.5}])
def test_class_weight_matches_logistic_regression(class_weight):
    wells = lc.datasets.wells()
    X, y, weights = wells[["arsenic", "education"]], wells["switch"], 1 + wells.index % 3
    reference = LogisticRegression(
        alpha=0, solver="newton-cholesky", tol=1e-10, class_weight=class_weight
    )
    expected = reference.fit(X, y, sample_weight=weights).predict_proba(X)
    actual = LogitClassifier(class_weight=class_weight).fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_grid_search_sets_penalty_argument_without_mutating_it():
    wells, penalty = lc.datasets.wells(), lc.Ridge(1)
    grid = {"penalty__k": [1e6, 0.1]}
    search = GridSearchCV(LogitClassifier(penalty=penalty), grid, scoring="neg_log_loss", cv=3)
    search.fit(wells[["arsenic", "distance"]], wells["switch"])
    assert search.best_estimator_.penalty.k == 0.1
    assert penalty.k == 1


def test_nested_prior_parameters_round_trip():
    classifier = LogitClassifier("laplace", prior=lc.Normal(0, 1, intercept=lc.Normal(0, 10)))
    parameters = classifier.set_params(prior__sd=2, prior__intercept__sd=5).get_params()
    assert (parameters["prior__sd"], parameters["prior__intercept__sd"]) == (2, 5)
    for key in ("prior__scale", "penalty__k"):
        with pytest.raises(ValueError, match=f"invalid parameter '{key}'"):
            classifier.set_params(**{key: 1})
