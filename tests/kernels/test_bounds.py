"""The links' bounds on derivatives, on which exact sampling rests, by interval arithmetic.

Each function is a log likelihood f. On a finite range, Arb encloses its Taylor coefficients
c_k = f^(k) / k! over every cell of a partition. The tails use Cauchy's estimate: if g is analytic
and |g| <= M on the disc of radius r about x, then |g^(k)(x)| / k! <= M / r^k.
"""

import math
from functools import cache

import pytest
from flint import arb, arb_series, ctx

from logitcore import _core

ORDERS = range(3, 9)
SERIES_RADIUS = 4
TAYLOR_ORDER = 24

LOG_LIKELIHOODS = {  # of a success
    "logit": lambda x: -(1 + (-x).exp()).log(),
    "probit": lambda x: ((-x / arb(2).sqrt()).erfc() / 2).log(),
    "cloglog": lambda x: (1 - (-x.exp()).exp()).log(),
}
VERIFIED_RANGES = {"logit": (-12, 12), "probit": (-6, 7), "cloglog": (-7, 4.25)}


@pytest.fixture(autouse=True)
def _set_precision(monkeypatch):
    monkeypatch.setattr(ctx, "cap", TAYLOR_ORDER + 1)
    monkeypatch.setattr(ctx, "prec", 200)


def get_bounds(link, eta, successes=1):
    """Return the kernel's bound on the third derivative, and the b of its Taylor series."""
    return _core.compute_row_bounds(_core.LINKS[link], successes, 1 - successes, eta)


@cache
def enclose_coefficients(link, low, high):
    """Return balls that contain each c_k on [low, high], by Taylor's theorem about the midpoint."""
    midpoint, offset = arb((low + high) / 2), arb(0, (high - low) / 2)
    at_midpoint, on_cell = (
        LOG_LIKELIHOODS[link](arb_series([x, 1])) for x in (midpoint, midpoint + offset)
    )
    enclosures = {}
    for k in ORDERS:
        value = math.comb(TAYLOR_ORDER, k) * on_cell[TAYLOR_ORDER]
        for j in reversed(range(k, TAYLOR_ORDER)):
            value = value * offset + math.comb(j, k) * at_midpoint[j]
        enclosures[k] = value
    return enclosures


def verify_range(link, holds):
    """Return whether `holds(coefficients, low, high)` on every cell of an adaptive partition."""
    cells = [VERIFIED_RANGES[link]]
    while cells:
        low, high = cells.pop()
        if high - low < 1e-4:
            return False
        if high - low > 0.1 or not holds(enclose_coefficients(link, low, high), low, high):
            cells += [(low, (low + high) / 2), ((low + high) / 2, high)]
    return True


def is_within_series_bound(magnitudes, bound):
    return all(abs(magnitudes[k]) < bound * SERIES_RADIUS ** (8 - k) for k in ORDERS)


@pytest.mark.parametrize("link", LOG_LIKELIHOODS)
def test_series_bound_holds_on_finite_range(link):
    _, bound = get_bounds(link, 0)
    assert verify_range(link, lambda c, *_: is_within_series_bound(c, bound))


def test_verification_rejects_an_understated_bound():
    _, bound = get_bounds("logit", 0)
    assert not verify_range("logit", lambda c, *_: is_within_series_bound(c, 0.95 * bound))


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_third_derivative_bound_holds_on_finite_range(link):
    # The kernel's bound is non-increasing, so its minimum over a cell is at the upper end.
    assert verify_range(link, lambda c, _, high: 6 * abs(c[3]) < get_bounds(link, high)[0])


@pytest.mark.parametrize("eta", [-30, -5, -1.317, 0, 0.4, 1.317, 2, 30])
def test_logit_third_derivative_bound_matches_its_derivation(eta):
    """The derivative is p (1 - p) t for t = 2 p - 1, and |t (1 - t^2)| / 4 <= 1 / (6 sqrt(3))."""
    density = 1 / (2 + 2 * math.cosh(eta))
    for successes in (0, 1):
        bound, _ = get_bounds("logit", eta, successes)
        assert min(density, 1 / (6 * math.sqrt(3))) * (1 - 1e-12) <= bound <= density * (1 + 1e-12)


def test_logit_tails_are_bounded():
    # Up to a linear term, f is -log(1 + w) with |w| <= exp(1 - |x|) on the unit disc.
    w = arb(1 - VERIFIED_RANGES["logit"][1]).exp()
    assert is_within_series_bound(dict.fromkeys(ORDERS, w / (1 - w)), get_bounds("logit", 0)[1])


def test_probit_tails_are_bounded():
    low, high = VERIFIED_RANGES["probit"]
    third_bound, series_bound = get_bounds("probit", low)
    # On the left, f(-w) = -w^2 / 2 - log(w) + c + log(1 - e), with |e| <= 1 / |w|^2 <= 4 / x^2 on
    # the disc of radius x / 2 about x. Both terms decrease with x.
    x = arb(-low)
    left = {k: 1 / (k * x**k) - (1 - 4 / x**2).log() * (2 / x) ** k for k in ORDERS}
    assert is_within_series_bound(left, series_bound)
    assert 6 * left[3] < third_bound
    # On the right, |1 - Phi| <= exp(1 / 2) Q(x - 1) on the unit disc, which decreases faster than
    # the kernel's exp(-x).
    tail = arb(0.5).exp() * ((high - 1) / arb(2).sqrt()).erfc() / 2
    right = tail / (1 - tail)
    assert is_within_series_bound(dict.fromkeys(ORDERS, right), series_bound)
    assert 6 * right < get_bounds("probit", high)[0]


@pytest.mark.parametrize("eta", [-3, 0.5, 2])
def test_probit_failure_mirrors_success(eta):
    assert get_bounds("probit", eta, successes=0) == get_bounds("probit", -eta)


def test_cloglog_tails_are_bounded():
    low, high = VERIFIED_RANGES["cloglog"]
    # On the left, f(z) - z = log((1 - exp(-w)) / w) for w = exp(z), which is at most |w|.
    left = arb(low + 1).exp()
    # On the right, Re exp(z) >= exp(x - 1) cos(1) on the unit disc.
    survival = (-arb(high - 1).exp() * arb(1).cos()).exp()
    third_bound, series_bound = get_bounds("cloglog", 0)
    for tail in (left, survival / (1 - survival)):
        assert is_within_series_bound(dict.fromkeys(ORDERS, tail), series_bound)
        assert 6 * tail < third_bound


@pytest.mark.parametrize("eta", [-2, 0, 2])
def test_cloglog_failure_bounds_match_their_derivation(eta):
    """Every derivative is -exp(eta). The series is used only for changes in eta of up to 3.1."""
    third_bound, series_bound = get_bounds("cloglog", eta, successes=0)
    assert third_bound == pytest.approx(math.exp(eta), rel=1e-12)
    magnitudes = {k: arb(eta + 3.1).exp() / math.factorial(k) for k in ORDERS}
    assert is_within_series_bound(magnitudes, series_bound)
