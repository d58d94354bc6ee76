"""The samplers compute only the two logits around each row's level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore import _core
from logitcore.model import Model
from support.polytomous import CDF, CUMULATIVE_SPECS, parametrize_specs, simulate_ordinal


@parametrize_specs(CUMULATIVE_SPECS)
@pytest.mark.parametrize("level_count", [3, 20])
def test_log_likelihood_matches_the_definition(spec, level_count):
    X, y = simulate_ordinal(1100, level_count)
    rng = np.random.default_rng(level_count)
    weights, offset = rng.integers(1, 4, len(y)), rng.normal(0, 0.1, len(y))
    model = Model.build(X, y, spec.options | {"weights": weights, "offset": offset})
    slopes = np.array([0.01, 0.2, -0.3])
    thresholds = np.linspace(-1, 1, level_count - 1)
    cumulative = CDF[spec.link](thresholds - (X.to_numpy() @ slopes + offset)[:, None])
    expected = weights @ np.log(np.diff(cumulative, prepend=0, append=1)[range(len(y)), y])

    betas = np.array([[*slopes, *thresholds], [*slopes, *thresholds[::-1]]])
    thetas = model.scaling.to_standardized_scale(betas)
    actual = _core.compute_log_posterior(model.likelihood.native, None, thetas.T, 1)
    assert_allclose(actual, [expected, -np.inf], rtol=1e-12)


@parametrize_specs(CUMULATIVE_SPECS)
@pytest.mark.parametrize("weight", [10**4, 10**6], ids=["float32", "float64"])
def test_gradient_conserves_the_energy(spec, weight):
    """A nearly normal posterior rejects a trajectory only if the gradient is wrong."""
    X, y = simulate_ordinal(600, 8)
    weights = weight * (1 + np.arange(len(y)) % 3)
    posterior = lc.mcmc(X, y, 700, weights=weights, sampler="hmc", seed=0, **spec.options)
    assert np.mean(posterior.acceptance) > 0.85
    fit = spec.fit(X, y, weights=weights)
    assert_allclose(posterior.draws.std(axis=(0, 1)), np.sqrt(np.diag(fit.cov)), rtol=0.15)
