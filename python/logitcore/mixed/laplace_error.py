"""An estimate of how far the Laplace approximation has moved a fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.mixed.fitted_model import FittedMixedModel

_NODE_COUNT = 11
# With this many observations of the rarer outcomes per group, the error is negligible.
_MIN_SAFE_GROUP_SIZE = 5


class LaplaceError(NamedTuple):
    """The change that quadrature over one term's effects would make, to first order."""

    group: str
    distance: float  # of all parameters, in standard errors
    relative_change: float  # of the term's standard deviation


def estimate_laplace_errors(fitted: FittedMixedModel) -> Iterator[LaplaceError]:
    """Treat each term of small groups in turn as scalar, with the others at their modes."""
    likelihood, point = fitted.maximum.likelihood, fitted.maximum.search.point
    response, count, basis = (
        likelihood.response,
        likelihood.fixed_count,
        fitted.maximum.curvature.basis,
    )
    if likelihood.family.is_binomial:
        rarer_count = min(response.event_count, response.observation_count - response.event_count)
    else:
        rarer_count = response.observation_count - float(response.level_counts.max())
    factors = likelihood.unpack_factors(point)
    for index, (term, factor) in enumerate(zip(likelihood.terms, factors, strict=True)):
        if rarer_count >= _MIN_SAFE_GROUP_SIZE * term.level_count or not factor.any():
            continue
        sds = np.linalg.norm(np.einsum("ia,ab->ib", term.covariates, factor), axis=1, keepdims=True)
        offset = fitted.compute_conditional_offset(excluded_term=index)
        scalar = replace(likelihood, offset=offset, terms=(replace(term, covariates=sds),))
        scalar_point = np.append(point[:count], 1)
        modes = scalar.evaluate(scalar_point, np.zeros(term.level_count)).modes
        laplace, quadrature = (
            scalar.with_node_count(k).evaluate(scalar_point, modes) for k in (1, _NODE_COUNT)
        )
        if not np.isfinite(laplace.value + quadrature.value):
            continue
        change = quadrature.gradient - laplace.gradient
        # The gradient of the logarithm of the term's scale.
        parts = [x * (k == index) / np.sum(factor**2) for k, x in enumerate(factors)]
        by_scale: Floats = likelihood.pack_point(np.zeros(count), parts)
        step = (np.pad(change[:count], (0, len(point) - count)) + change[-1] * by_scale) @ basis
        distance, relative_change = np.linalg.norm(step), by_scale @ basis @ step
        yield LaplaceError(term.encoder.group, float(distance), float(relative_change))
