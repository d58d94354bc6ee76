"""Point estimates, credible intervals and probabilities of a posterior's coefficients."""

import math
from collections.abc import Callable

import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice
from logitcore.bayes import decisions
from logitcore.bayes.summary import PosteriorSummary, compute_tail_probabilities
from logitcore.results import labels
from logitcore.results.labels import ByCoefficient
from logitcore.results.odds_ratios import PER_DOC, Steps, build_odds_ratio_table
from logitcore.results.posterior_base import PosteriorBase
from logitcore.results.result import LEVEL_DOC

_KEYWORDS_BY_LOSS = {
    "quadratic": ["weight"],
    "absolute": [],
    "piecewise": ["k1", "k2"],
    "0-1": [],
    "linex": ["c"],
}


class PosteriorEstimates[S: PosteriorSummary](PosteriorBase[S]):
    """The methods of `Posterior` that summarise the coefficients."""

    @property
    def coef(self) -> ByCoefficient:
        """The posterior means; for a polytomous family, with a column per logit."""
        return labels.label_coefficients(self.spec, self._summary.compute_means(), "coef")

    @fill_docstring(level=LEVEL_DOC)
    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Compute equal-tailed credible intervals.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``, with a row per coefficient.
        """
        lower, upper = self._summary.compute_quantiles(compute_tail_probabilities(level))
        return labels.build_table(self.spec, lower=lower, upper=upper)

    @fill_docstring(level=LEVEL_DOC)
    def hpd(self, level: float = 0.95) -> pd.DataFrame:
        """Compute highest posterior density intervals, the shortest credible intervals.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``, with a row per coefficient.
        """
        lower, upper = self._summary.compute_hpd(level)
        return labels.build_table(self.spec, lower=lower, upper=upper)

    @fill_docstring(level=LEVEL_DOC)
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each coefficient's posterior summaries and convergence diagnostics.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``mean``, ``sd``, ``median``, ``lower``, ``upper``, ``hpd_lower`` and
            ``hpd_upper``; then ``mcse``, ``ess_bulk``, ``ess_tail`` and ``rhat``, which are NaN
            for a Laplace approximation. A model average starts with ``inclusion``.
        """
        return labels.build_table(self.spec, **self._summary.compute_statistics(level))

    def estimate(
        self,
        loss: str = "quadratic",
        *,
        weight: Callable[[Floats], Floats] | None = None,
        k1: float | None = None,
        k2: float | None = None,
        c: float | None = None,
    ) -> ByCoefficient:
        """Compute the Bayes estimates, which minimise the posterior expected loss.

        Parameters
        ----------
        loss : {"quadratic", "absolute", "piecewise", "0-1", "linex"}, default="quadratic"
            These give the mean, the median, the ``k2 / (k1 + k2)`` quantile, the joint mode, and
            ``-log(E[exp(-c * beta)]) / c``.
        weight : callable, optional
            For quadratic loss, a function from an array of draws to their non-negative weights.
        k1, k2 : float, optional
            For piecewise linear loss, the unit costs of overestimation and of underestimation.
        c : float, optional
            For LINEX loss, the nonzero asymmetry parameter.

        Returns
        -------
        Series or DataFrame
            The estimates, labelled as `coef` is.
        """
        check_choice("loss", loss, _KEYWORDS_BY_LOSS)
        for name, value in {"weight": weight, "k1": k1, "k2": k2, "c": c}.items():
            if value is not None and name not in _KEYWORDS_BY_LOSS[loss]:
                raise ValueError(f"{name} does not apply to {loss} loss")
        self.check_not_prior("estimate()")
        summary = self._summary
        match loss:
            case "absolute":
                values = summary.compute_quantiles([0.5])[0]
            case "piecewise":
                probability = decisions.compute_piecewise_probability(k1, k2)
                values = summary.compute_quantiles([probability])[0]
            case "0-1":
                values = summary.mode.value
            case "linex":
                values = decisions.compute_linex_estimate(summary.pooled_draws, c)
            case _ if weight is not None:
                values = decisions.compute_weighted_mean(summary.pooled_draws, weight)
            case _:
                values = summary.compute_means()
        return labels.label_coefficients(self.spec, values, loss)

    def prob(self, name: str, lower: float | None = None, upper: float | None = None) -> float:
        """Compute the posterior probability that a coefficient lies in an interval.

        Parameters
        ----------
        name : str
            The coefficient's name.
        lower, upper : float, optional
            The interval's limits, which are infinite by default. In a model average the interval
            is open, unless the limits are equal.

        Returns
        -------
        float
            The probability.
        """
        index = self._get_parameter_index(name)
        low, high = -math.inf if lower is None else lower, math.inf if upper is None else upper
        if not low <= high:
            raise ValueError(f"lower must not exceed upper, but they are {lower} and {upper}")
        return self._summary.compute_interval_probability(index, low, high)

    def _get_parameter_index(self, name: str) -> int:
        indices = self.spec.term_structure.get_indices_by_name(name)
        if len(indices) != 1:
            raise ValueError(f"{name!r} has several coefficients; name one of them")
        return indices[0]

    @fill_docstring(per=PER_DOC, level=LEVEL_DOC)
    def odds_ratios(self, per: Steps = None, level: float = 0.95) -> pd.DataFrame:
        """Compute posterior median odds ratios with equal-tailed intervals, under the logit link.

        Parameters
        ----------
        $per
        $level

        Returns
        -------
        DataFrame
            The columns ``odds_ratio``, ``lower`` and ``upper``. A variable with a power or a
            spline has no single odds ratio, and so no row.
        """
        medians = self._summary.compute_quantiles([0.5])[0]
        return build_odds_ratio_table(self.spec, medians, self.interval(level), per)
