"""The predictions of pooled fits with random terms."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import logitcore as lc

FORMULA = "y ~ x + (1 | site)"
NEW = pd.DataFrame({"x": [-1, 0.5, 2, np.nan], "site": [0, 3, 99, 1]})


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=600), "site": np.arange(600) % 15})
    latent = table["x"] + rng.normal(size=15)[table["site"]] + rng.logistic(size=600)
    table = table.assign(y=1 * (latent > 0), grade=np.digitize(latent, [-1, 1]))
    return [
        table.assign(x=table["x"].mask(table.index < 150, rng.normal(size=600))) for _ in range(4)
    ]


@pytest.fixture(scope="module")
def fits(tables):
    return [lc.fit(FORMULA, table) for table in tables]


@pytest.mark.parametrize("random_effects", ["conditional", "marginal"])
def test_link_follows_rubins_rules(fits, random_effects):
    parts = [fit.predict(NEW, "link", 0.9, random_effects=random_effects) for fit in fits]
    estimates = np.array([x["estimate"] for x in parts])
    errors = np.array([x["upper"] - x["estimate"] for x in parts]) / stats.norm.ppf(0.95)
    between = 1.25 * estimates.var(axis=0, ddof=1)
    total, complete_df = (errors**2).mean(axis=0) + between, fits[0].df_resid
    observed_df = complete_df * (complete_df + 1) / (complete_df + 3) * (1 - between / total)
    df = 1 / ((between / total) ** 2 / 3 + 1 / observed_df)
    actual = lc.pool_fits(fits).predict(NEW, "link", 0.9, random_effects=random_effects)
    assert_allclose(actual["estimate"], estimates.mean(axis=0))
    assert_allclose(actual["upper"] - actual["estimate"], stats.t.ppf(0.95, df) * np.sqrt(total))


def test_zero_effects_give_the_pooled_linear_predictor(fits):
    pooled = lc.pool_fits(fits)
    actual = pooled.predict(NEW[["x"]], "link", random_effects="zero")
    assert_allclose(actual, pooled.coef["Intercept"] + pooled.coef["x"] * NEW["x"])


def test_identical_fits_keep_their_interval(fits):
    actual = lc.pool_fits([fits[0]] * 2).predict(NEW, interval=0.9)
    assert_allclose(actual, fits[0].predict(NEW, interval=0.9), rtol=3e-3)  # t against normal


def test_ordinal_probabilities_are_the_imputations_mean(tables):
    fits = [lc.fit("grade ~ x + (1 | site)", table, family="cumulative") for table in tables]
    actual = lc.pool_fits(fits).predict(NEW, interval=0.9)
    assert_allclose(actual["estimate"], sum(fit.predict(NEW) for fit in fits) / len(fits))


def test_loaded_pickled_and_lazy_predictions_agree(fits, tmp_path):
    pooled, options = lc.pool_fits(fits), {"interval": 0.9, "random_effects": "marginal"}
    pooled.save(tmp_path / "pooled.lc")
    loaded = lc.load(tmp_path / "pooled.lc")
    for copy in loaded, pickle.loads(pickle.dumps(pooled)):
        assert_allclose(copy.predict(NEW), pooled.predict(NEW))
        assert_allclose(copy.predict(NEW, **options), pooled.predict(NEW, **options))
    frame = pl.from_pandas(NEW).lazy()
    assert_allclose(pooled.predict(frame, **options).collect(), pooled.predict(NEW, **options))
    with pytest.raises(ValueError, match="requires the training data"):
        loaded.predict(NEW, interval=0.9)
    with pytest.raises(ValueError, match="in-memory table"):
        pooled.predict(frame, interval=0.9)
    with pytest.raises(ValueError, match="pooled fit"):
        pooled.predict()


def test_different_group_labels_are_refused(tables, fits):
    other = lc.fit(FORMULA, tables[1].assign(site=tables[1]["site"] + 1))
    with pytest.raises(lc.DataError, match="labels of 'site'"):
        lc.pool_fits([fits[0], other])
