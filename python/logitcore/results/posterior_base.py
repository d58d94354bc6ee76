"""The draws of a posterior, and how they were sampled."""

from typing import override

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.bayes.run import SamplingInfo
from logitcore.bayes.summary import PosteriorSummary
from logitcore.bayes.target import Target
from logitcore.priors import Prior
from logitcore.results.result import Result


class PosteriorBase[S: PosteriorSummary](Result[S, Target]):
    """The base of the mixin classes of `Posterior`."""

    @property
    def draws(self) -> Floats:
        """The draws, as a read-only array with axes (chain, draw, coefficient)."""
        draws = self._summary.draws.value
        draws.flags.writeable = False  # Set on access, as pickling and copying reset it.
        return draws

    @property
    def prior(self) -> Prior:
        """The prior of the coefficients."""
        return self._summary.prior

    @property
    def prior_only(self) -> bool:
        """Whether the draws are from the prior, as ``mcmc(prior_only=True)`` returns them."""
        return self.sampling_info.is_prior_only

    @property
    def sampling_info(self) -> SamplingInfo:
        """The run's options and statistics. It is internal, and can change in any release."""
        return self._summary.sampling_info

    @property
    def sampler(self) -> str:
        """The sampler that produced the draws; for "auto", the one that was selected."""
        return self.sampling_info.sampler

    @property
    def seed(self) -> int:
        """The seed that reproduces this run."""
        return self.sampling_info.options.seed

    @property
    def acceptance(self) -> np.float64:
        """The fraction of proposals accepted after burn-in."""
        return np.float64(self.sampling_info.acceptance.mean())

    @property
    def divergences(self) -> int:
        """The number of divergent HMC transitions after burn-in."""
        return self.sampling_info.divergences

    @property
    def bgr(self) -> "pd.Series[float]":
        """The Brooks-Gelman-Rubin statistic of each of `names`."""
        return pd.Series(self._summary.basic_diagnostics["bgr"], self.names, name="bgr", copy=True)

    @property
    def converged(self) -> bool:
        """Whether the result passes every check that would give a `ConvergenceWarning`."""
        return not self._summary.convergence_warnings

    @override
    def check_not_prior(self, feature: str) -> None:
        if self.prior_only:
            raise ValueError(
                f"{feature} needs a posterior, but these draws are from the prior; run mcmc()"
                " without prior_only=True"
            )
