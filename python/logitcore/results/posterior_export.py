"""The export of a posterior to ArviZ."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.validation import check_count
from logitcore.bayes import export
from logitcore.bayes.export import LabelledArray
from logitcore.bayes.predictive import compute_log_likelihoods
from logitcore.bayes.prior_sampling import check_prior_can_be_sampled, sample_prior
from logitcore.bayes.run import SamplingOptions, check_output_size, check_seed
from logitcore.bayes.summary import PosteriorSummary
from logitcore.bayes.target import Target
from logitcore.results.posterior_simulation import PosteriorSimulation


class PosteriorExport[S: PosteriorSummary](PosteriorSimulation[S]):
    """The method of `Posterior` that exports it."""

    def to_arviz(
        self,
        log_likelihood: bool = False,
        *,
        predictive: bool = False,
        prior: bool = False,
        thin: int = 1,
        seed: int | None = 0,
    ) -> Any:
        """Export the draws to ArviZ, as the variable ``coef`` with the dimension ``coefficient``.

        Parameters
        ----------
        log_likelihood : bool, default=False
            Whether to add each row's or matched set's log likelihood by draw, for ``arviz.loo``.
        predictive : bool, default=False
            Whether to add simulated outcomes, as ``posterior_predictive``, and as
            ``prior_predictive`` beside a ``prior`` group. Every group then repeats a row by its
            frequency weight, and ``constant_data`` has each repetition's ``source_row``.
        prior : bool, default=False
            Whether to add as many draws from the prior, as the group ``prior``.
        thin : int, default=1
            The interval between the exported draws.
        seed : int or None, default=0
            The seed of the simulated outcomes and of the draws from the prior.

        Returns
        -------
        xarray.DataTree
            The groups ``posterior`` and ``sample_stats`` (the divergences), or for
            ``prior_only=True`` the group ``prior``; and ``observed_data`` unless the result was
            loaded.
        """
        thin = check_count("thin", thin)
        prior_seed, *seeds = np.random.SeedSequence(check_seed(seed)).generate_state(3).tolist()
        results = {"prior" if self.prior_only else "posterior": self}
        if prior and not self.prior_only:
            results["prior"] = self._draw_from_prior(prior_seed)
        groups: dict[str, export.Group] = {}
        sources = None
        for (name, result), group_seed in zip(results.items(), seeds, strict=False):
            groups[name] = export.thin_group(result._build_arviz_variables(), thin)  # noqa: SLF001
            if predictive:
                simulator = result.build_simulator("predictive=True", expands_weights=True)
                outcomes = simulator.simulate(thin, group_seed, np.int64)
                groups[f"{name}_predictive"] = {"y": LabelledArray(outcomes, "row")}
                sources = simulator.rows.sources
        if not self.prior_only:
            groups["sample_stats"] = export.build_sample_stats(self.sampling_info, thin)
        if log_likelihood:
            groups["log_likelihood"] = self._build_log_likelihood_group(thin, sources)
        if self._training_data is not None:
            groups |= export.build_data_groups(self._training_data.model, sources)
        return export.build_inference_data(groups, self.divergences)

    def _build_log_likelihood_group(self, thin: int, sources: Indices | None) -> export.Group:
        self.check_not_prior("log_likelihood=True")
        target = self.get_training_data("log_likelihood=True")
        model, is_by_set = target.model, self.spec.family.is_conditional
        labels = model.build_set_index() if is_by_set else model.data.index
        shape = *self.draws.shape[:2], len(labels)
        hint = "use loo(), or increase thin in mcmc()"
        check_output_size("log_likelihood=True", math.prod(shape), hint)
        values = self._compute_row_log_likelihoods(target).reshape(shape)[:, ::thin]
        if is_by_set:
            return {"y_set": LabelledArray(values, "set", labels)}
        if sources is not None:
            values = (values / model.response.frequency_weights).take(sources, axis=2)
        return {"y": LabelledArray(values, "row")}

    def _draw_from_prior(self, seed: int) -> Self:
        target = self.get_training_data("prior=True")
        check_prior_can_be_sampled(self.prior, "prior=True")
        summary = self._sample_prior(target, replace(self.sampling_info.options, seed=seed))
        return type(self)(summary, self._lazy_report, target)

    def _sample_prior(self, target: Target, options: SamplingOptions) -> Any:
        return sample_prior(target, options)

    def _build_arviz_variables(self) -> dict[str, LabelledArray]:
        draws = self._summary.draws.value.copy()
        return {"coef": LabelledArray(draws, "coefficient", list(self.spec.names))}

    def _compute_row_log_likelihoods(self, target: Target) -> Floats:
        theta = np.concatenate(self._summary.standardize_draws(target))
        return compute_log_likelihoods(target.model.likelihood, theta)
