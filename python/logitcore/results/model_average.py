"""A posterior over models and their coefficients."""

from typing import Never

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Mask
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_count
from logitcore.bayes.comparison import LogMarginalLikelihood
from logitcore.bayes.export import LabelledArray
from logitcore.bayes.run import SamplingOptions
from logitcore.bayes.summary import ModelAverageSummary
from logitcore.bayes.target import Target
from logitcore.results.posterior import Posterior
from logitcore.results.result import LEVEL_DOC


class ModelAverage(Posterior[ModelAverageSummary]):
    """A posterior over models and their coefficients, from `rjmcmc`. Print it for a report.

    A coefficient is exactly zero in the draws whose model lacks its term, so the estimates and
    predictions of a `Posterior` are here averages over models. The exception is
    ``estimate("0-1")``, the mode within the most probable model.

    Examples
    --------
    >>> import logitcore as lc
    >>> average = lc.rjmcmc("switch ~ arsenic + distance", lc.datasets.wells(), seed=0)
    >>> average.median_model
    ['arsenic', 'distance']
    """

    @property
    def indicators(self) -> Mask:
        """Whether each term is in the model, as a read-only array with axes (chain, draw, term)."""
        indicators = self._summary.trace.indicators
        indicators.flags.writeable = False  # Set on access, as pickling and copying reset it.
        return indicators

    @property
    def inclusion(self) -> "pd.Series[float]":
        """Each term's posterior inclusion probability."""
        return pd.Series(self._summary.trace.inclusion, self.terms, name="inclusion", copy=True)

    @property
    def median_model(self) -> list[str]:
        """The terms whose inclusion probability is at least one half."""
        return list(map(self.terms.__getitem__, self._summary.median_terms))

    def inclusion_summary(self) -> pd.DataFrame:
        """Tabulate the inclusion probabilities with their Monte Carlo errors.

        Returns
        -------
        DataFrame
            The columns ``inclusion``, ``mcse``, and ``chain_0`` and so on, with a row per term.
        """
        return self._summary.tabulate_inclusion()

    def models(self, top: int | None = None) -> pd.DataFrame:
        """List the visited models, the most probable first.

        Parameters
        ----------
        top : int, optional
            The maximum number of models. The default is all.

        Returns
        -------
        DataFrame
            The columns ``terms``, ``size`` and ``probability``.
        """
        return self._summary.tabulate_models(None if top is None else check_count("top", top))

    @fill_docstring(level=LEVEL_DOC)
    def given_inclusion(self, level: float = 0.95) -> pd.DataFrame:
        """Summarise each coefficient conditionally on the inclusion of its term.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``mean``, ``sd``, and the equal-tailed ``lower`` and ``upper``. They are
            NaN for a term that no draw includes.
        """
        return self._summary.tabulate_given_inclusion(range(len(self.spec.names)), level)

    def log_marginal_likelihood(self) -> LogMarginalLikelihood:
        """Raise ValueError, as the marginal likelihood is defined only for a single model."""
        raise ValueError(
            "a marginal likelihood is defined for one model; compare the models of rjmcmc with"
            " models(), or fit each with mcmc"
        )

    def _sample_prior(self, target: Target, options: SamplingOptions) -> Never:
        raise ValueError(
            "prior=True is not available for rjmcmc, whose prior also covers the models; check the"
            " prior of the coefficients with mcmc(prior_only=True)"
        )

    def _build_arviz_variables(self) -> dict[str, LabelledArray]:
        included = LabelledArray(self.indicators.astype(np.int8), "term", self.terms)
        return super()._build_arviz_variables() | {"included": included}
