"""The classifier on sparse arrays, factors and missing values."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import logitcore as lc
from logitcore.sklearn import LogitClassifier

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=600),
        "g": RNG.choice(list("abcdef"), 600),
        "k": pd.Categorical(RNG.integers(0, 3, 600)),
    }
)
Y = np.asarray(FRAME.x + (FRAME.g == "b") + RNG.logistic(size=600) > 0, dtype=int)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pa.table, lambda frame: pl.from_pandas(frame.astype({"k": str}))]
)
def test_categorical_and_text_columns_are_factors(convert):
    model, expected = LogitClassifier().fit(convert(FRAME), Y), lc.fit(FRAME, Y)
    assert model.coef_names_ == list(expected.coef.index[1:])
    assert list(model.feature_names_in_) == list(FRAME)
    assert model.n_iter_.tolist() == [expected.iterations]
    assert_allclose(model.coef_[0], expected.coef[1:])
    assert_allclose(model.predict_proba(convert(FRAME))[:, 1], expected.predict())


def test_unseen_level_gets_the_average_effect():
    unnamed = FRAME.set_axis(range(3), axis=1)
    model = LogitClassifier().fit(unnamed, Y)
    with pytest.warns(lc.EstimabilityWarning, match="unseen levels 'new'"):
        scores = model.decision_function(pd.DataFrame([[0.0, "new", 1]]))
    expected = lc.fit(FRAME, Y).predict(FRAME.assign(x=0, k=1), "link").mean()
    assert_allclose(scores, expected)


@pytest.mark.parametrize("columns", [["x"], ["x", "g"]])
def test_missing_values_need_the_indicator(columns):
    incomplete = FRAME[columns].mask(RNG.random((600, len(columns))) < 0.2)
    model = LogitClassifier(missing="indicator").fit(incomplete, Y)
    expected = lc.fit(incomplete, Y, missing="indicator")
    assert_allclose(model.predict_proba(incomplete)[:, 1], expected.predict())
    assert_allclose(model.coef_[0], expected.coef[1:])
    with pytest.raises(ValueError, match="NaN"):
        LogitClassifier().fit(incomplete, Y)
    with pytest.warns(lc.MissingDataWarning):
        model = LogitClassifier(missing="drop").fit(incomplete, Y)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(incomplete)


def test_full_one_hot_blocks_give_the_maximum_likelihood_fit():
    with pytest.warns(lc.AliasWarning):
        pipeline = make_pipeline(OneHotEncoder(), LogitClassifier()).fit(FRAME[["g", "k"]], Y)
    expected = lc.fit(FRAME[["g", "k"]], Y).predict()
    assert_allclose(pipeline.predict_proba(FRAME[["g", "k"]])[:, 1], expected)


@pytest.mark.parametrize("level_count", [10, 210])
def test_rare_one_hot_levels_give_the_mode_under_the_default_prior(level_count):
    X = OneHotEncoder().fit_transform(FRAME.assign(x=np.arange(600).clip(max=level_count)))
    with pytest.warns(lc.SeparationWarning, match="default prior"):
        model = LogitClassifier().fit(X, Y)
    with warnings.catch_warnings(action="ignore"):
        mode = lc.laplace(X.toarray(), Y).coef
    assert_allclose(model.result_.coef, mode, atol=1e-6)


@pytest.mark.parametrize(("word_count", "class_count"), [(1100, 3), (300_000, 2)])
def test_text_with_more_words_than_documents(word_count, class_count):
    classes = np.arange(600) % class_count
    words = np.c_[RNG.integers(9, word_count, (600, 30)), classes]
    documents = [" ".join(f"w{word}" for word in row) for row in words]
    pipeline = make_pipeline(TfidfVectorizer(), LogitClassifier())
    with pytest.warns(lc.SeparationWarning, match="columns for 400 rows"):
        pipeline.fit(documents[:400], classes[:400])
    assert pipeline.score(documents[400:], classes[400:]) > 0.7
    model, X = pipeline[-1], pipeline[0].transform(documents[400:])
    payload = pickle.dumps(model)
    assert len(payload) < 1000 * model.coef_.size
    log_odds = np.c_[np.zeros(200), X @ model.coef_.T + model.intercept_]
    restored = pickle.loads(pickle.dumps(pickle.loads(payload)))
    assert_allclose(restored.predict_proba(X), softmax(log_odds, axis=1), atol=1e-12)
