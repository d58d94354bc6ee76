"""A posterior distribution, held as draws."""

from typing import Any

from logitcore.bayes.summary import PosteriorSummary
from logitcore.bayes.target import Target
from logitcore.results.posterior_comparison import PosteriorComparison
from logitcore.results.posterior_effects import PosteriorEffects
from logitcore.results.posterior_estimates import PosteriorEstimates
from logitcore.results.posterior_export import PosteriorExport
from logitcore.results.posterior_predictions import PosteriorPredictions
from logitcore.results.reporting.methods import Reporting


class Posterior[S: PosteriorSummary = Any](
    PosteriorEstimates[S],
    PosteriorPredictions[S],
    PosteriorComparison[S],
    PosteriorExport[S],
    PosteriorEffects[S],
    Reporting[S, Target],
):
    """A posterior distribution, from `mcmc` or `laplace`. Print it for a report.

    Draws and estimates are on the scale of the original columns. A Laplace approximation gives
    the coefficients' summaries in closed form, and everything else from 4,000 Gaussian draws.

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc("switch ~ arsenic", lc.datasets.wells(), seed=0)
    >>> posterior.draws.shape
    (4, 2000, 2)
    >>> posterior.prob("arsenic", lower=0)
    1.0
    """
