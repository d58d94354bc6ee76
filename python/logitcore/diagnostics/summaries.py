"""Summaries of draws. An undefined statistic is NaN, and no warning is emitted."""

import numpy as np
from numpy.typing import ArrayLike

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_fraction, resolve_thread_count
from logitcore.diagnostics.docstrings import fill_shared_sections
from logitcore.diagnostics.draws import Draws

# In the order of the rows of `_core.summarize_draws`.
_SUMMARY_COLUMNS = (
    *("mean", "sd", "median", "lower", "upper", "hpd_lower", "hpd_upper"),
    *("mcse", "ess_bulk", "ess_tail", "rhat"),
)


@fill_shared_sections
def hpd(draws: ArrayLike, level: float = 0.95, *, threads: int | None = None) -> Floats:
    """Compute the highest posterior density (HPD) interval of the pooled draws.

    It is the shortest interval that contains the fraction `level` of the draws, and so assumes a
    unimodal posterior. It agrees with `HPDinterval` in R's coda.

    Parameters
    ----------
    $draws
    level : float, default 0.95
        The probability of the interval.
    $threads

    Returns
    -------
    ndarray of shape (2,) or (parameter, 2)
        The lower and upper limits; one row per parameter if `draws` is 3-D.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.hpd([0, 1, 2, 3, 5, 8, 13, 21, 34, 55], level=0.5)
    array([0., 8.])
    """
    level, checked = check_fraction("level", level), Draws.validate(draws)
    intervals = _core.compute_hpd(checked.values, level, resolve_thread_count(threads)).T
    return intervals if checked.input_ndim == 3 else intervals.ravel()


@fill_shared_sections
def quantiles(draws: ArrayLike, probabilities: ArrayLike, threads: int | None = None) -> Floats:
    """Compute quantiles of the pooled draws by linear interpolation, as `numpy.quantile` does.

    Parameters
    ----------
    $draws
    probabilities : array_like
        Probabilities from 0 to 1.
    $threads

    Returns
    -------
    ndarray of shape (probability, parameter)
        The quantiles, in one column unless `draws` is 3-D.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.diagnostics.quantiles([[1, 2], [3, 4]], [0.5, 1])
    array([[2.5],
           [4. ]])
    """
    requested = np.asarray(probabilities, dtype=np.float64).ravel()
    if not ((requested >= 0) & (requested <= 1)).all():
        raise ValueError(f"probabilities must lie between 0 and 1, not {probabilities!r}")
    values = Draws.validate(draws).values
    return _core.compute_quantiles(values, requested, resolve_thread_count(threads))


@fill_shared_sections
def summarize_draws(
    draws: ArrayLike, level: float = 0.95, threads: int | None = None
) -> dict[str, Floats]:
    """Compute every column of a posterior summary, with one sort per parameter.

    Parameters
    ----------
    $draws
    level : float, default 0.95
        The probability of the equal-tailed and HPD intervals.
    $threads

    Returns
    -------
    dict of str to ndarray of shape (parameter,)
        "mean", "sd", "median", the equal-tailed "lower" and "upper", "hpd_lower", "hpd_upper",
        "mcse", "ess_bulk", "ess_tail" and "rhat". The last four are NaN, without a warning, where
        a chain is constant or too short.

    Examples
    --------
    >>> import logitcore as lc
    >>> summary = lc.diagnostics.summarize_draws(range(101), level=0.5)
    >>> summary["lower"], summary["median"], summary["upper"]
    (array([25.]), array([50.]), array([75.]))
    """
    level, checked = check_fraction("level", level), Draws.validate(draws)
    scores = checked.compute_normal_scores()
    table = _core.summarize_draws(checked.values, scores, level, resolve_thread_count(threads))
    return dict(zip(_SUMMARY_COLUMNS, table, strict=True))


@fill_shared_sections
def quick_check(draws: ArrayLike, threads: int | None = None) -> dict[str, Floats]:
    """Compute the convergence diagnostics that require no sort.

    They are cheaper than `rhat` and `ess`, but do not detect chains that differ only in scale.

    Parameters
    ----------
    $draws
    $threads

    Returns
    -------
    dict of str to ndarray of shape (parameter,)
        "bgr", the split "rhat" without rank normalisation, and the "ess" of the mean. They are
        NaN, without a warning, where a chain is constant or too short; "bgr" also for one chain.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.diagnostics.quick_check([[1, 2, 3, 4], [3, 4, 5, 6]])["bgr"].round(3)
    array([1.396])
    """
    values = Draws.validate(draws).values
    table = _core.compute_basic_diagnostics(values, resolve_thread_count(threads))
    return dict(zip(("bgr", "rhat", "ess"), table, strict=True))
