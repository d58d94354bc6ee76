"""Every registered link against 60-digit scalar arithmetic."""

import mpmath
import numpy as np
import pytest
from mpmath import exp, expm1, mpf, ncdf
from numpy.testing import assert_allclose, assert_array_equal

from logitcore import _core
from logitcore.model import Model
from logitcore.model.links import LINK_NAMES, Link

# The probabilities of success and of failure, each without cancellation. One line per link.
REFERENCES = {
    "logit": lambda eta: (1 / (1 + exp(-eta)), 1 / (1 + exp(eta))),
    "probit": lambda eta: (ncdf(eta), ncdf(-eta)),
    "cloglog": lambda eta: (-expm1(-exp(eta)), exp(-exp(eta))),
}
MAGNITUDES = [0, 1e-9, 0.3, 1, 2.5, 5, 8, 17, 36, 39, 41, 100, 700, 709, 750, 1000]

pytestmark = pytest.mark.parametrize("link", list(map(Link, LINK_NAMES)))


@pytest.fixture(autouse=True)
def _set_precision():
    with mpmath.workdps(60):
        yield


def compute_log_probabilities(link, eta):
    success, failure = REFERENCES[link](mpf(eta))
    if success < failure:
        return mpmath.log(success), mpmath.log1p(-success)
    return mpmath.log1p(-failure), mpmath.log(failure)


def compute_log_density(link, eta):
    tail = int(eta > 0)
    slope = mpmath.diff(lambda x: compute_log_probabilities(link, x)[tail], mpf(eta))
    return compute_log_probabilities(link, eta)[tail] + mpmath.log(abs(slope))


def is_representable(link, eta):
    """Whether neither log probability is so low that the kernels may clamp it."""
    return min(compute_log_probabilities(link, eta)) > -1e44


def list_predictors(link):
    return np.array([x for a in MAGNITUDES for x in (-a, a) if is_representable(link, x)])


def test_inverse_and_its_slope_match_reference(link):
    eta = list_predictors(link)
    value = [float(REFERENCES[link](mpf(x))[0]) for x in eta]
    slope = [float(exp(compute_log_density(link, x))) for x in eta]
    assert_allclose(link.inverse(eta), value, rtol=1e-12, atol=1e-300)
    assert_allclose(link.inverse(eta, 1), slope, rtol=1e-12, atol=1e-300)


def test_second_derivative_matches_reference(link):
    eta = np.linspace(-3, 3, 12)
    expected = [float(mpmath.diff(lambda x: REFERENCES[link](x)[0], x, 2)) for x in eta]
    assert_allclose(link.inverse(eta, 2), expected, rtol=1e-11)


@pytest.mark.parametrize("probability", [1e-300, 1e-12, 0.01, 0.3, 0.5, 0.77, 1 - 1e-12])
def test_forward_inverts_reference(link, probability):
    expected = [probability, 1 - probability]
    assert_allclose(list(map(float, REFERENCES[link](mpf(link(probability))))), expected, 1e-11)


@pytest.mark.parametrize("probability", [0, 1, np.nan])
def test_forward_rejects_probability_outside_open_interval(link, probability):
    with pytest.raises(ValueError, match=r"probability must be in \(0, 1\)"):
        link(probability)


def test_inverse_handles_infinite_and_missing_predictors(link):
    eta = np.array([-np.inf, np.inf, np.nan])
    assert_array_equal(link.inverse(eta), [0, 1, np.nan])
    assert_array_equal(link.inverse(eta, 1), [0, 0, np.nan])


def test_row_terms_match_reference_at_extreme_predictors(link):
    eta = np.repeat(list_predictors(link), 2)
    y = np.arange(len(eta)) % 2
    terms = Model.build(eta[:, None], y, {"link": link}).likelihood.native.compute_row_terms(eta)
    for x, event, (log_likelihood, score, weight) in zip(eta, y, terms, strict=False):
        success, failure = compute_log_probabilities(link, x)
        observed, density = success if event else failure, compute_log_density(link, x)
        expected_score = (2 * event - 1) * float(exp(density - observed))
        expected_weight = float(exp(2 * density - success - failure))
        assert log_likelihood == pytest.approx(float(observed), rel=1e-13, abs=1e-15)
        assert score == pytest.approx(expected_score, rel=1e-12, abs=1e-300)
        assert weight == pytest.approx(expected_weight, rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("row_count", [2, 7, 15, 16, 17, 127, 129, 511, 513, 1031])
@pytest.mark.parametrize("spread", [1, 1000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_log_likelihood_matches_reference_with_partial_blocks(link, row_count, spread, is_weighted):
    rng = np.random.default_rng(row_count)
    ends = [end if is_representable(link, end) else 5 * np.sign(end) for end in (-spread, spread)]
    eta, y = rng.uniform(*ends, row_count), np.arange(row_count) % 2
    weights = rng.integers(1, 4, row_count) if is_weighted else np.ones(row_count)
    expected = mpmath.fsum(
        weight * compute_log_probabilities(link, x)[1 - event]
        for x, event, weight in zip(eta, y.tolist(), weights.tolist(), strict=True)
    )
    options = {"link": link, "offset": eta, "weights": weights if is_weighted else None}
    likelihood = Model.build(np.empty((row_count, 0)), y, options).likelihood.native
    value = likelihood.differentiate(np.zeros(1), _core.Information.observed, 1)[0]
    assert value == pytest.approx(float(expected), rel=1e-13)


@pytest.mark.parametrize("family", ["binomial", "cumulative"])
def test_derivatives_match_finite_differences(link, family):
    rng = np.random.default_rng(0)
    trials = rng.integers(2, 6, 203)
    options = {"link": link, "family": family, "offset": rng.normal(size=203) / 2}
    if family == "binomial":
        options["trials"] = trials
    model = Model.build(rng.normal(size=(203, 4)), rng.binomial(2, 0.4, 203), options)

    def differentiate(theta):
        return model.likelihood.native.differentiate(theta, _core.Information.observed, 1)

    theta = model.likelihood.compute_initial_point()
    theta += rng.uniform(-0.2, 0.2, len(theta))
    _, gradient, information = differentiate(theta)
    for j, step in enumerate(1e-5 * np.eye(len(theta))):
        above, below = differentiate(theta + step), differentiate(theta - step)
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(gradient[j], rel=1e-6)
        assert_allclose((below[1] - above[1]) / 2e-5, information[j], rtol=1e-6, atol=1e-6)


def test_log_probabilities_are_concave(link):
    for eta in np.linspace(-30, 30, 25):
        below, middle, above = (compute_log_probabilities(link, eta + d) for d in (-1, 0, 1))
        assert all(below[k] + above[k] <= 2 * middle[k] for k in (0, 1))


def test_firth_estimate_maximizes_reference(link):
    """With an intercept alone, the log prior is half the log of the expected weight."""

    def compute_log_posterior(eta):
        success, failure = REFERENCES[link](eta)
        density = mpmath.diff(lambda x: REFERENCES[link](x)[0], eta)
        return mpmath.log(success * failure) + mpmath.log(density**2 / (success * failure)) / 2

    likelihood = Model.build(np.empty((2, 0)), [0, 1], {"link": link}).likelihood.native
    result = _core.maximize(likelihood, _core.Jeffreys(likelihood), np.ones(1), 1)
    assert abs(mpmath.diff(compute_log_posterior, mpf(result.point[0]))) < 1e-7


def test_cumulative_probabilities_match_reference(link):
    logits = np.array([[2.0, -1], [0.3, 0.2], [-1, -2.5], [3, 2]])
    cumulative = [[0, *(REFERENCES[link](mpf(-x))[0] for x in row), 1] for row in logits]
    model = _core.PolytomousModel(_core.Logits.cumulative, link.native, 3, False)
    assert_allclose(
        model.compute_probabilities(logits, None), np.diff(cumulative).astype(float), 1e-12
    )


def test_loo_matches_reference_log_likelihoods(link):
    x = np.array([1, 1, -2, -2, 6, 6, 0.5])
    successes, trials = np.array([0.0, 1, 0, 1, 0, 1, 2]), np.array([1.0, 1, 1, 1, 1, 1, 5])
    draws = np.random.default_rng(0).normal(0.8, 0.1, 101)
    logs = np.array([[compute_log_probabilities(link, a * b) for b in draws] for a in x], float)
    log_likelihoods = np.einsum("idk,ki->id", logs, [successes, trials - successes])

    design = _core.Design([x], len(x)).gather_rows(None)
    predictors = _core.PredictorDraws(design, None, draws[:, None, None].copy(), 1, None)
    actual = predictors.compute_binomial_loo(link.native, successes, trials, 1.0)
    expected = _core.psis_loo(np.ascontiguousarray(log_likelihoods), True, 1.0)
    assert_allclose(actual[:2], expected[:2], rtol=1e-9, atol=1e-12)


def test_average_offset_is_equivariant_and_within_range(link):
    offset = np.array([-900.0, 2, 3, 800])
    average = link.average_offset(offset)
    assert offset.min() < average < offset.max()
    assert link.average_offset(offset + 7) == pytest.approx(average + 7)


@pytest.mark.parametrize("outcome", [0, 1])
def test_taylor_error_bound_holds_for_single_row(link, outcome):
    """No other row's slack can hide a constant that is too small."""
    options = {"link": link, "intercept": False}
    model = Model.build(np.array([[1.0], [0]]), [outcome, 1 - outcome], options)
    likelihood = model.likelihood.native
    steps = np.geomspace(1e-3, 40, 120)[None]
    if _core.estimate_taylor_terms(likelihood, np.zeros(1), steps) is None:
        pytest.skip("the link has no Taylor series")
    for eta in np.arange(-15, 15, 0.05):
        terms = _core.estimate_taylor_terms(likelihood, np.array([eta]), steps)
        if terms is None:
            assert abs(eta) > 2.9
            continue
        for estimate, points in zip(terms, (eta + steps, eta - steps), strict=False):
            exact = _core.compute_log_posterior(likelihood, None, points, 1)
            assert (np.abs(estimate - exact) - 1e-13 * (1 + np.abs(exact)) <= terms[2]).all()
