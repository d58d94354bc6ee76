"""The lasso in the scikit-learn classifier and in the studies."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import logitcore as lc
from logitcore.sklearn import LogitClassifier

COLUMNS = ["x", "z", "noise", "sex", "g"]


@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("vote", "multinomial")])
def test_lasso_method_equals_fit(table, outcome, family):
    X, y = table[COLUMNS], table[outcome]
    classifier = pickle.loads(pickle.dumps(LogitClassifier("lasso").fit(X, y)))
    expected = lc.fit(X, y, penalty=lc.Lasso(), family=family)
    assert_allclose(classifier.coef_, np.reshape(expected.coef, (8, -1))[1:].T)
    assert classifier.coef_names_ == list(expected.coef.index[1:])
    assert_allclose(classifier.predict_proba(X)[:, -1], np.c_[expected.predict(X)][:, -1])


def test_grid_search_sets_the_strength(table):
    X, y = sparse.csr_array(table[["x", "z", "noise"]].to_numpy()), table["vote"]
    classifier = LogitClassifier(penalty=lc.ElasticNet(1.0))
    grid = {"penalty__strength": [10.0, 0.01], "penalty__l1_ratio": [0.9]}
    search = GridSearchCV(classifier, grid, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_estimator_.penalty == lc.ElasticNet(0.01, 0.9)
    assert_array_equal(classifier.fit(X, y).coef_, np.zeros((2, 3)))


def test_classifier_keeps_bounds_under_separation(table):
    X = table[["x", "z"]].assign(rare=(table["y"] == 1) & (table.index < 9))
    with pytest.warns(lc.SeparationWarning):
        classifier = LogitClassifier(options={"bounds": {"z": (None, 0)}}).fit(X, table["y"])
    assert classifier.coef_[0, 1] == 0
    assert np.isfinite(classifier.decision_function(X)).all()


def test_study_fits_the_lasso_on_each_training_fold(table):
    formula, folds = "y ~ x + z + noise + g", np.arange(len(table)) % 2
    result = lc.cross_validate(formula, table, "lasso", folds=folds, threads=1)
    fits = [lc.fit(formula, table[folds != k], penalty=lc.Lasso()) for k in (0, 1)]
    assert_allclose(result.predictions["lasso"][::2], fits[0].predict(table[::2]))
    expected = [np.mean([term in fit.selected for fit in fits]) for term in fits[0].terms]
    assert result.selection["lasso"].tolist() == expected


def test_sample_size_study_reaches_tiny_parts(table):
    study = lc.sample_size_study("y ~ x + z", table[:40], "lasso", halvings=2, seed=0, threads=1)
    assert study.rows.tolist() == [40, 20, 10]
    assert study.auc.notna().all(axis=None)
