"""Raftery and Lewis's estimate of how long a chain must run."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_critical_value
from logitcore._utils.report import Report, Reportable
from logitcore._utils.validation import check_fraction, resolve_thread_count
from logitcore.diagnostics.docstrings import fill_shared_sections
from logitcore.diagnostics.draws import Draws

# Burn-in ends when P(draw <= quantile) is within this tolerance of its stationary value.
_BURN_IN_TOLERANCE = 0.001


@dataclass(frozen=True, repr=False, eq=False)
class RunLength(Reportable):
    """The run length that one chain requires, as returned by `raftery_lewis`.

    Attributes
    ----------
    burn_in : float or ndarray of shape (parameter,)
        The number of initial draws to discard.
    total : float or ndarray of shape (parameter,)
        The required number of draws, including `burn_in`.
    n_min : int
        The required number of independent draws.
    q, r, s : float
        The arguments of `raftery_lewis`.

    Examples
    --------
    >>> import logitcore as lc, numpy as np
    >>> run_length = lc.raftery_lewis(np.random.default_rng(0).normal(size=5000))
    >>> list(run_length.summary())
    ['burn_in', 'total', 'n_min', 'dependence_factor']
    """

    burn_in: float | Floats
    total: float | Floats
    n_min: int
    q: float
    r: float
    s: float

    @property
    def dependence_factor(self) -> float | Floats:
        """The ratio of `total` to `n_min`. Values above 5 indicate poor mixing."""
        return self.total / self.n_min

    def summary(self) -> pd.DataFrame:
        """Tabulate the run lengths.

        Returns
        -------
        DataFrame
            One row per parameter, with columns `burn_in`, `total`, `n_min` and `dependence_factor`.
        """
        lengths = {"burn_in": np.atleast_1d(self.burn_in), "total": self.total}
        table = pd.DataFrame(lengths).astype("Int64")
        return table.assign(n_min=self.n_min, dependence_factor=self.dependence_factor)

    def _report(self) -> Report:
        target = f"the {self.q:g} quantile, to within {self.r:g}, with probability {self.s:g}"
        return Report("Raftery-Lewis run length", {"Target": target}, {"": self.summary()})


@fill_shared_sections
def raftery_lewis(
    draws: ArrayLike,
    q: float = 0.025,
    r: float = 0.005,
    s: float = 0.95,
    *,
    threads: int | None = None,
) -> RunLength:
    """Estimate the chain length that a posterior quantile requires, by Raftery and Lewis's method.

    Each chain is treated as a separate pilot run, and the maxima over chains are returned.

    Parameters
    ----------
    $draws
        At least `n_min` draws per chain are required, which is 3746 by default.
    q : float, default 0.025
        The probability of the quantile.
    r : float, default 0.005
        The margin of error, on the probability scale.
    s : float, default 0.95
        The probability that the error is within `r`.
    $threads

    Returns
    -------
    RunLength
        The required burn-in and total length; arrays if `draws` is 3-D.

    $warns

    Notes
    -----
    The indicator that a draw is at or below the quantile is thinned until BIC prefers a
    first-order Markov chain, whose transition probabilities determine the lengths. The result
    agrees with `raftery.diag` in R's coda.

    Examples
    --------
    >>> import logitcore as lc, numpy as np
    >>> run_length = lc.raftery_lewis(np.random.default_rng(0).normal(size=5000))
    >>> run_length.n_min, round(run_length.dependence_factor)
    (3746, 1)
    """
    q, r, s = check_fraction("q", q), check_fraction("r", r), check_fraction("s", s)
    precision = (compute_critical_value(s) / r) ** 2
    n_min = math.ceil(q * (1 - q) * precision)
    checked, thread_count = Draws.validate(draws, n_min), resolve_thread_count(threads)
    burn_in, total = _core.compute_raftery_lewis(
        checked.values, q, precision, _BURN_IN_TOLERANCE, thread_count
    ).max(axis=0)
    total = checked.finalize_statistic("The run length", total)
    return RunLength(checked.match_input_shape(burn_in), total, n_min, q, r, s)
