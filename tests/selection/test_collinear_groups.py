"""Nearly collinear terms that matter only together."""

import numpy as np
import pytest
from scipy import special, stats

import logitcore as lc
from support.enumeration import integrate
from support.selection_assertions import assert_batch_mean


def insert_group(X, size, rng, columns=None):
    """Make `size` columns of `X` nearly collinear. Return their indices and the residual."""
    columns = rng.choice(X.shape[1], size, replace=False) if columns is None else columns
    signal, weights = rng.normal(size=len(X)), rng.uniform(0.5, 1.5, size - 1)
    X[:, columns[-1]] = X[:, columns[:-1]] @ weights + 0.1 * signal
    return columns, signal


def simulate_group(row_count, column_count, size, columns=None):
    rng = np.random.default_rng([row_count, column_count, size])
    X = rng.normal(size=(row_count, column_count))
    columns, signal = insert_group(X, size, rng, columns)
    return X, 2 * signal + rng.logistic(size=row_count) > 0, columns


@pytest.mark.parametrize(
    ("row_count", "column_count", "size", "columns"),
    [
        (500, 300, 3, [10, 20, 30]),
        (500, 1500, 5, None),
        (200, 6000, 2, [0, 5999]),
        (1000, 40, 12, None),
    ],
)
def test_a_group_is_found(row_count, column_count, size, columns):
    X, y, columns = simulate_group(row_count, column_count, size, columns)
    result = lc.rjmcmc(
        X, y, 300, inclusion=1 / column_count, burn=100, seed=0, prior=lc.Normal(0, 20)
    )
    assert result.inclusion.iloc[columns].min() > 0.99


def test_several_groups_are_found_among_correlated_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 300)) + rng.normal(size=(1000, 1))
    groups = np.split(rng.choice(300, 9, replace=False), [2, 5])
    signal = sum(insert_group(X, len(group), rng, group)[1] for group in groups)
    y = 1.5 * signal + rng.logistic(size=1000) > 0
    result = lc.rjmcmc(X, y, 1000, inclusion=0.005, prior=lc.Normal(0, 20), seed=0)
    assert result.inclusion.iloc[np.concatenate(groups)].min() > 0.99


@pytest.mark.parametrize("family", ["multinomial", "cumulative"])
def test_a_group_is_found_in_polytomous_models(family):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 300))
    columns, signal = insert_group(X, 3, rng)
    y = np.digitize(2 * signal + rng.logistic(size=400), [-1, 1])
    result = lc.rjmcmc(X, y, 800, inclusion=0.003, prior=lc.Normal(0, 20), family=family, seed=0)
    assert result.inclusion.iloc[columns].min() > 0.99


@pytest.mark.parametrize("sampler", ["guided", "birth-death"])
@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_group_inclusion_matches_its_posterior_odds(size, sampler):
    X, y, columns = simulate_group(200, 300, size)
    design, log_prior = np.c_[np.ones(200), X[:, columns]], stats.norm(0, 10).logpdf
    with_group, means = integrate(design, log_prior, y, node_count=4)
    without_group, _ = integrate(design[:, :1], log_prior, y)
    # The prior makes the group's model twice as probable as the empty one.
    group_inclusion = special.expit((without_group - with_group + np.log(2)) / size)
    inclusion = {f"x{j}": group_inclusion if j in columns else 1e-3 for j in range(300)}

    iters = 1500 if sampler == "guided" else 5000
    result = lc.rjmcmc(
        X, y, iters, inclusion=inclusion, prior=lc.Normal(0, 10), sampler=sampler, seed=0
    )
    sizes = result.indicators.sum(axis=-1)
    is_group = result.indicators[..., columns].all(axis=-1) & (sizes == size)
    assert is_group.mean() > 0.4
    assert_batch_mean(is_group - 2.0 * (sizes == 0), 0)
    assert_batch_mean(is_group[..., None] * (result.draws[..., 1 + columns] - means[1:]), 0)


def test_chains_that_cannot_change_the_model_disagree():
    """No birth from so wide a prior is accepted, while the posterior odds are about even."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1))
    y = 0.5 * X[:, 0] + rng.logistic(size=1000) > 0
    design = np.c_[np.ones(1000), X]
    log_prior = stats.norm(0, 1e4).logpdf
    log_factor = integrate(design, log_prior, y)[0] - integrate(design[:, :1], log_prior, y)[0]
    options = {"inclusion": special.expit(-log_factor), "prior": lc.Normal(0, 1e4)}
    with pytest.warns(lc.ConvergenceWarning, match="The chains disagree"):
        result = lc.rjmcmc(X, y, sampler="birth-death", seed=0, **options)
    assert not result.converged


@pytest.mark.parametrize("sampler", ["guided", "birth-death"])
def test_interaction_is_toggled_with_its_parents(sampler):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    y = 2 * a * b + rng.logistic(size=200) > 0
    design, log_prior = np.c_[np.ones(200), a, b, a * b], stats.norm(0, 2).logpdf
    log_factor = integrate(design, log_prior, y)[0] - integrate(design[:, :1], log_prior, y)[0]
    options = {"inclusion": special.expit(-log_factor / 3), "prior": lc.Normal(0, 2)}
    result = lc.rjmcmc("y ~ a * b", {"y": y, "a": a, "b": b}, sampler=sampler, seed=0, **options)
    assert_batch_mean(result.indicators, 0.5)
