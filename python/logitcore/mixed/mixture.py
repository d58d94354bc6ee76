"""Probabilities that are averaged over a normal random effect in the linear predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.formula.counterfactual import append_random_covariates
from logitcore.model import Family, Logits, ModelSpec
from logitcore.model.families.family import apply_infinite_signs

_DIFFERENCE_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """Each logit has a curve: the mean probability of the event, or of the levels below it.

    A curve's derivative by the variance of the effect is half its second derivative by the logit.
    """

    family: Family
    logits: Logits
    sds: Floats  # by row
    threads: int

    @cached_property
    def output_map(self) -> Floats:
        """The (logit, output) derivatives of the outputs by the curves."""
        shape = self.family.logit_count, self.family.output_count
        return np.eye(*shape) - np.eye(*shape, k=1)

    def compute_probabilities(self) -> Floats:
        return self.convert_to_probabilities(self.compute_derivatives(0)[0])

    def convert_to_probabilities(self, curves: Floats) -> Floats:
        """Return the (row, output) probabilities for (row, logit) `curves`."""
        if self.family.is_binomial:
            return curves
        return np.diff(curves, prepend=0, append=1).clip(min=0)

    def compute_derivatives(self, order: int, shift: float = 0) -> Floats:
        """Return the curves and up to two derivatives, with the axes (order, row, logit)."""
        (values, signs), sign = self.logits, self.family.link_sign
        signs = None if signs is None else signs[:, : values.shape[1]]
        means = sign * (apply_infinite_signs(values, signs) + shift)
        link, sds = self.family.link.native, np.tile(self.sds, values.shape[1])
        moments = _core.compute_mixture_moments(link, means.ravel("F"), sds, order, self.threads)
        moments[:, 1:2] *= sign
        return moments.T.reshape(order + 1, -1, len(values)).transpose(0, 2, 1)

    def compute_higher_derivatives(self, second: Floats) -> tuple[Floats, Floats]:
        """Return the third and fourth derivatives, by differences around the `second`."""
        step = _DIFFERENCE_STEP
        above, below = (self.compute_derivatives(2, shift)[2] for shift in (step, -step))
        return (above - below) / (2 * step), (above - 2 * second + below) / step**2


def stack_factors(spec: ModelSpec, factors: Sequence[Floats]) -> Floats:
    """Return the (column, effect) factor F of the covariance of all terms' effects in a row.

    Its columns are those of `append_random_covariates`, and any further axes of `factors` follow.
    A row z has the loadings z'F, and its random effect has the variance |z'F|^2.
    """
    encoder, term_columns = append_random_covariates(spec.encoder, spec.random_terms)
    ends = np.cumsum([len(factor) for factor in factors])
    stacked = np.zeros((len(encoder.names), ends[-1], *factors[0].shape[2:]))
    for columns, factor, end in zip(term_columns, factors, ends, strict=True):
        stacked[columns, end - len(factor) : end] = factor
    return stacked
