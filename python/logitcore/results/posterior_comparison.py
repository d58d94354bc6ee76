"""The marginal likelihood and the leave-one-out score of a posterior."""

from functools import cached_property

from logitcore.bayes.comparison import LogMarginalLikelihood, Loo, compute_loo
from logitcore.bayes.summary import LaplaceSummary, PosteriorSummary
from logitcore.results.posterior_base import PosteriorBase


class PosteriorComparison[S: PosteriorSummary](PosteriorBase[S]):
    """The methods of `Posterior` that compare models."""

    def log_marginal_likelihood(self) -> LogMarginalLikelihood:
        """Estimate the log marginal likelihood, by bridge sampling or by Laplace's method.

        Returns
        -------
        float
            The estimate. Its attribute ``mcse`` is the Monte Carlo standard error.

        Raises
        ------
        ValueError
            If the prior is improper or depends on the data, or the result is a model average.
        """
        return self._log_marginal_likelihood

    def loo(self) -> Loo:
        """Run leave-one-out cross-validation by Pareto-smoothed importance sampling.

        It leaves out one unit of frequency weight at a time or, with ``strata=``, one matched set.

        Returns
        -------
        Loo
            The ``elpd`` with its ``se``, ``p_loo``, and ``pointwise`` and ``pareto_k`` by row.
        """
        self.check_not_prior("loo()")
        target, summary = self.get_training_data("loo()"), self._summary
        return compute_loo(
            target.model, summary.standardize_draws(target), summary.basic_diagnostics["ess"]
        )

    @cached_property
    def _log_marginal_likelihood(self) -> LogMarginalLikelihood:
        self.check_not_prior("a marginal likelihood")
        # Bridge sampling would evaluate every draw on every row of a partitioned table.
        is_laplace = isinstance(self._summary, LaplaceSummary)
        get_target = self.get_any_training_data if is_laplace else self.get_training_data
        target = get_target("a marginal likelihood")
        if not target.prior.is_proper:
            raise ValueError(
                f"a marginal likelihood needs a proper, normalised prior, and {self.prior} is not"
            )
        if self.prior.is_data_dependent:
            raise ValueError(
                f"{self.prior} takes its prior from the data, so a marginal likelihood would count"
                " them twice; give the prior fixed parameters"
            )
        return LogMarginalLikelihood(*self._summary.estimate_log_evidence(target))
