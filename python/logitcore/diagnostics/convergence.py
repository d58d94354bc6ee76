"""Convergence and efficiency diagnostics for MCMC chains."""

import math
from typing import Literal

from numpy.typing import ArrayLike

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_choice, check_fraction, resolve_thread_count
from logitcore.diagnostics.docstrings import fill_shared_sections
from logitcore.diagnostics.draws import Draws
from logitcore.errors import DataError


@fill_shared_sections
def bgr(draws: ArrayLike, *, threads: int | None = None) -> float | Floats:
    """Compute the Brooks-Gelman-Rubin potential scale reduction factor of whole chains.

    Values above 1.1 indicate that the chains have not converged.

    Parameters
    ----------
    $draws
        At least 2 chains of 2 draws are required.
    $threads

    Returns
    -------
    float or ndarray of shape (parameter,)
        The statistic; an array if `draws` is 3-D.

    $warns

    Notes
    -----
    For chains of n draws, with W the mean of their variances and B / n the variance of their
    means, the statistic is ``sqrt(((n - 1) / n * W + B / n) / W)``. Unlike `gelman.diag` in R's
    coda, it has no correction for degrees of freedom.

    Examples
    --------
    >>> import logitcore as lc
    >>> round(lc.bgr([[1, 2, 3, 4], [3, 4, 5, 6]]), 3)
    1.396
    """
    checked = Draws.validate(draws, min_length=2)
    chain_count, length, _ = checked.values.shape
    if chain_count < 2:
        raise DataError("bgr requires at least 2 chains, but draws has one chain; use rhat")
    table = _core.compute_bgr(checked.values, [length], resolve_thread_count(threads))
    return checked.finalize_statistic("BGR", table[0])


@fill_shared_sections
def rhat(draws: ArrayLike, *, threads: int | None = None) -> float | Floats:
    """Compute the rank-normalised split R-hat.

    It detects trends within chains, and differences in location or scale between them. Values
    above 1.01 indicate that the chains have not converged.

    Parameters
    ----------
    $draws
        At least 4 draws per chain are required.
    $threads

    Returns
    -------
    float or ndarray of shape (parameter,)
        The statistic; an array if `draws` is 3-D.

    $warns

    Notes
    -----
    Each chain is split in half. The result is the larger of two values of `bgr` on the halves:
    for the normal scores of the draws, and for those of their distances from the median. It
    agrees with `rhat` in R's posterior package.

    Examples
    --------
    >>> import logitcore as lc, numpy as np
    >>> draws = np.random.default_rng(0).normal(size=(4, 1000))
    >>> round(lc.rhat(draws), 2)
    1.0
    >>> round(lc.rhat(draws + [[0], [0], [0], [1]]), 1)
    1.1
    """
    checked = Draws.validate(draws, min_length=4)
    scores = checked.compute_normal_scores()
    table = _core.compute_rhat(checked.values, scores, resolve_thread_count(threads))
    return checked.finalize_statistic("R-hat", table[0])


@fill_shared_sections
def ess(
    draws: ArrayLike, kind: Literal["bulk", "tail", "mean"] = "bulk", *, threads: int | None = None
) -> float | Floats:
    """Compute the effective sample size (ESS) of all chains together.

    Parameters
    ----------
    $draws
        At least 12 draws per chain are required.
    kind : {"bulk", "tail", "mean"}, default "bulk"
        "bulk" is the ESS of the rank-normalised draws, "tail" the minimum of the ESS of the 5% and
        95% quantiles, and "mean" the ESS of the mean.
    $threads

    Returns
    -------
    float or ndarray of shape (parameter,)
        The ESS; an array if `draws` is 3-D. It can exceed the draw count for antithetic chains.

    $warns

    Notes
    -----
    The ESS is the draw count divided by ``1 + 2 * sum(rho[1:])``. The autocorrelations `rho` are
    estimated from the halves of the chains, and the sum is truncated by Geyer's initial monotone
    sequence. The result agrees with R's posterior package.

    Examples
    --------
    Repeating each of 4,000 independent draws 5 times adds no information.

    >>> import logitcore as lc, numpy as np
    >>> draws = np.random.default_rng(0).normal(size=(4, 1000)).repeat(5, axis=1)
    >>> round(lc.ess(draws), -3)
    4000.0
    """
    check_choice("kind", kind, ("bulk", "tail", "mean"))
    checked = Draws.validate(draws, _core.MIN_DRAWS_FOR_ESS)
    values, thread_count = checked.values, resolve_thread_count(threads)
    if kind == "bulk":
        table = _core.compute_ess_bulk(values, checked.compute_normal_scores(), thread_count)
    elif kind == "tail":
        table = _core.compute_ess_tail(values, thread_count)
    else:
        table = _core.compute_ess_mean(values, thread_count)
    return checked.finalize_statistic(f"The {kind} ESS", table[0])


@fill_shared_sections
def mcse(draws: ArrayLike, *, threads: int | None = None) -> float | Floats:
    """Compute the Monte Carlo standard error of the posterior mean.

    Parameters
    ----------
    $draws
        At least 12 draws per chain are required.
    $threads

    Returns
    -------
    float or ndarray of shape (parameter,)
        The standard deviation of the pooled draws divided by ``sqrt(ess(draws, "mean"))``; an
        array if `draws` is 3-D.

    $warns

    Examples
    --------
    >>> import logitcore as lc, numpy as np
    >>> round(lc.mcse(np.random.default_rng(0).normal(size=(4, 2500))), 3)
    0.01
    """
    checked = Draws.validate(draws, _core.MIN_DRAWS_FOR_ESS)
    table = _core.compute_mcse(checked.values, resolve_thread_count(threads))
    return checked.finalize_statistic("The MCSE", table[0])


@fill_shared_sections
def geweke(
    draws: ArrayLike, first: float = 0.1, last: float = 0.5, *, threads: int | None = None
) -> float | Floats:
    """Compute Geweke's z-score for equal means at the start and the end of each chain.

    Parameters
    ----------
    $draws
        At least ``2 / min(first, last)`` draws per chain are required.
    first : float, default 0.1
        The fraction of each chain in the first window.
    last : float, default 0.5
        The fraction of each chain in the last window. ``first + last`` must not exceed 1.
    $threads

    Returns
    -------
    float or ndarray
        One z-score per chain and parameter, in the shape of `draws` without the draw axis. For a
        stationary chain it is approximately standard normal.

    $warns

    Notes
    -----
    The variance of each window's mean comes from the spectral density at frequency zero of an
    autoregression whose order is selected by AIC, as in `geweke.diag` in R's coda.

    Examples
    --------
    >>> import logitcore as lc, numpy as np
    >>> draws = np.random.default_rng(0).normal(size=(2, 1000))
    >>> draws[1, :100] += 1
    >>> abs(lc.geweke(draws)) > 3
    array([False,  True])
    """
    first, last = check_fraction("first", first), check_fraction("last", last)
    if first + last > 1:
        raise ValueError(f"first + last is {first + last:g}, above 1, so the windows overlap")
    checked = Draws.validate(draws, min_length=math.ceil(2 / min(first, last)))
    scores = _core.compute_geweke(checked.values, first, last, resolve_thread_count(threads))
    by_chain = scores[:, 0] if checked.input_ndim > 1 else scores[0, 0]
    return checked.finalize_statistic("Geweke's z", by_chain)
