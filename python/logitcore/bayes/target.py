"""A model with its prior: the posterior density, and its mode."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.bayes.modes import Mode, find_modes
from logitcore.errors import DataError
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.estimate import Estimate
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.rank import reduce_to_full_rank
from logitcore.model import Model
from logitcore.priors import DEFAULT, Prior, PriorArgument, PriorByTerm, ResolvedPrior
from logitcore.priors.registry import PRIOR_CLASS_BY_KIND


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior density. Points and precision matrices are on the standardised scale."""

    model: Model
    prior: ResolvedPrior

    @classmethod
    def build(cls, model: Model, prior: PriorArgument) -> Self:
        """Resolve `prior`, and check that it and `model` define a proper posterior."""
        prior = check_prior(prior)
        check_model(model)
        resolved_prior = prior.resolve(model)
        _check_propriety(model, resolved_prior)
        return cls(model, resolved_prior)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "native_prior"}

    @cached_property
    def native_prior(self) -> _core.Prior:
        return self.prior.to_native(self.model)

    @property
    def mode(self) -> Floats:
        """The local maximum with the largest mass."""
        return self.modes[0].point

    @property
    def precision(self) -> Floats:
        """The negative Hessian at the mode, or a positive definite approximation to it."""
        return self.modes[0].precision

    @property
    def found_mode(self) -> bool:
        return math.isfinite(self.modes[0].log_mass)

    @cached_property
    def modes(self) -> list[Mode]:
        """The local maxima, in descending order of mass."""
        return find_modes(self.model, self.native_prior, self.prior.is_smooth)

    def restrict(self, terms: Collection[int]) -> Self:
        """Restrict to `terms`, which must include their parents. Requires independent priors."""
        column_indices = self.model.term_structure.get_column_indices(terms)
        return type(self)(self.model.restrict(terms), self.prior.select(column_indices))

    def log_density(self, points: Floats) -> Floats:
        """Return the log likelihood plus the log prior at each row of `points`."""
        values = self._evaluate_kernel(points)
        log_truncation = self.prior.compute_log_ordered_probability(self.model)
        return values + self.model.totals.log_constant - log_truncation

    def _evaluate_kernel(self, points: Floats) -> Floats:
        density, threads = self.model.density, self.model.spec.threads
        return _core.compute_log_posterior(density, self.native_prior, points.T, threads)

    def refine_estimate(self, estimate: Estimate) -> Estimate:
        """Move the maximum of `model.likelihood` to that of all rows, if it holds only some."""
        return estimate

    def compute_exact_precision(self) -> Floats:
        """Return the exact negative Hessian at the mode."""
        if not self.prior.is_smooth:
            raise ValueError(
                f"prior={self.prior.prior_spec} is not differentiable at its location, so the"
                " Laplace approximation is undefined; use mcmc"
            )
        density, threads = self.model.density, self.model.spec.threads
        return _core.compute_negative_hessian(density, self.native_prior, self.mode, threads)


def check_model(model: Model) -> None:
    """Raise ValueError if `model` has no posterior under any prior."""
    model.family.check_no_crossing("a Bayesian model")
    if model.data.has_sampling_weights:
        raise ValueError(
            f"{model.data.sampling_keyword} does not define a likelihood, so the posterior"
            " variance would be wrong; use fit(), or pass observation counts as frequency_weights="
        )


def check_prior(prior: object) -> Prior:
    """Validate `prior=`. None gives the default prior."""
    if prior is None:
        return DEFAULT
    if isinstance(prior, Mapping):
        return PriorByTerm.from_mapping(prior) if prior else DEFAULT
    if not isinstance(prior, Prior):
        kinds = sorted(kind for kind, cls in PRIOR_CLASS_BY_KIND.items() if cls is not PriorByTerm)
        raise ValueError(
            f"prior must be an instance of one of {', '.join(kinds)}, or a dict of priors by term,"
            f" not {prior!r}"
        )
    return prior


def _check_propriety(model: Model, resolved_prior: ResolvedPrior) -> None:
    """Only the coefficients with a flat prior can make the posterior improper."""
    prior, is_flat = resolved_prior.prior_spec, np.isinf(resolved_prior.scale)
    if prior.requires_full_rank:
        space = reduce_to_full_rank(model.likelihood)[1]
        if space is not None and (
            aliased := model.spec.get_column_names_where(space.aliased & is_flat)
        ):
            raise DataError(
                f"the posterior under {prior} is improper, as these columns are aliased with"
                f" earlier ones: {format_list(aliased)}. Drop them, or use a proper prior"
            )
    if prior.requires_finite_mle:
        estimate = maximize_likelihood(model.likelihood)
        coefficients = Coefficients.from_estimate(estimate, model.scaling)
        if separated := model.spec.get_names_where(coefficients.separated & is_flat):
            raise DataError(
                f"the posterior under {prior} is improper, as there is separation in"
                f" {format_list(separated)}. Use the default prior or Jeffreys()"
            )
