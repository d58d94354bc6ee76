"""The `Prior` interface, and a prior resolved against a model's coefficients."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore.model import Model, Scaling
from logitcore.priors.density import STANDARD_NORMAL, Density


@dataclass(frozen=True, repr=False, eq=False)
class Prior(ABC):
    """A prior as the user specifies it. Subclasses are frozen dataclasses.

    Callers read the properties and never test the class.
    """

    @abstractmethod
    def resolve(self, model: Model) -> ResolvedPrior:
        """Match the prior to `model`'s coefficients, or raise ValueError if it does not apply."""

    @property
    @abstractmethod
    def is_proper(self) -> bool:
        """Whether the density is normalised to integrate to 1."""

    @property
    @abstractmethod
    def is_independent(self) -> bool:
        """Whether the coefficients of different terms are independent."""

    @property
    def is_data_dependent(self) -> bool:
        """Whether the prior is estimated from the observed outcomes."""
        return False

    @property
    def is_scale_mixture(self) -> bool:
        """Whether the prior is flat or a scale mixture of normals, as Gibbs sampling requires."""
        return True

    @property
    def requires_full_rank(self) -> bool:
        """Whether aliased columns make the posterior improper."""
        return False

    @property
    def requires_finite_mle(self) -> bool:
        """Whether separation makes the posterior improper."""
        return False

    def describe(self, model: Model) -> str:
        """Format the prior for a report. This method is internal."""
        return str(self)

    def collect_notes(self, model: Model) -> Iterator[str]:
        """Yield a report's notes on the prior's meaning in `model`. This method is internal."""
        yield from ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, as scikit-learn's estimators do.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add the arguments of a nested prior, as in ``intercept__sd``.

        Returns
        -------
        dict
            The values by name.
        """
        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in list(parameters.items()):
            if deep and isinstance(value, Prior):
                parameters |= {f"{name}__{key}": x for key, x in value.get_params().items()}
        return parameters

    def __sklearn_clone__(self) -> Self:
        return self  # A prior is immutable.


class PriorBlock(NamedTuple):
    """The prior of the coefficients `indices`. Each marginal is one value or one per index."""

    indices: Sequence[int]
    location: ArrayLike = 0
    scale: ArrayLike = math.inf
    density: Density | Sequence[Density] = STANDARD_NORMAL
    standardized: bool = False
    whitening: Floats | None = None


@dataclass(frozen=True, eq=False)
class ResolvedPrior:
    """Each coefficient's marginal prior, which is flat where the scale is infinite."""

    prior_spec: Prior
    location: Floats
    scale: Floats
    densities: NDArray[np.object_]  # of `Density`
    standardized: Mask
    whitening: Floats | None  # decorrelates normal z-scores; None if they are independent
    basis: Scaling | None  # from standardised coefficients to the prior's own coordinates

    @classmethod
    def from_blocks(
        cls, prior: Prior, model: Model, blocks: Iterable[PriorBlock], basis: Scaling | None = None
    ) -> Self:
        """Combine independent `blocks`. A later one overrides, and the default is flat."""
        count = len(model.names)
        location, scale = np.zeros(count), np.full(count, np.inf)
        densities, standardized = np.full(count, STANDARD_NORMAL), np.zeros(count, dtype=bool)
        whitening = None
        for block in blocks:
            indices = np.array(block.indices, dtype=np.intp)
            location[indices], scale[indices] = block.location, block.scale
            densities[indices], standardized[indices] = block.density, block.standardized
            if block.whitening is not None:
                whitening = np.eye(count) if whitening is None else whitening
                whitening[np.ix_(indices, indices)] = block.whitening
        return cls(prior, location, scale, densities, standardized, whitening, basis)

    @property
    def is_proper(self) -> bool:
        return bool(np.isfinite(self.scale).all())

    @property
    def is_smooth(self) -> bool:
        return all(density.is_smooth for density in self.densities)

    @property
    def has_infinite_variance(self) -> Mask:
        """A mask of the coefficients whose prior is proper but has no finite variance."""
        return np.array([not density.has_finite_variance for density in self.densities], bool)

    def compute_tail_probabilities(self, distances: Floats) -> Floats:
        """Return each coefficient's P(|z| > distance) under its marginal density."""
        pairs = zip(self.densities, distances, strict=True)
        return np.array([density.compute_tail_probability(z) for density, z in pairs])

    def compute_log_ordered_probability(self, model: Model) -> float:
        """Return the log prior probability that a cumulative model's thresholds are ordered."""
        indices = list(model.term_structure.intercepts)
        if not model.family.is_cumulative or len(indices) == 1:
            return 0
        if not self.is_exchangeable(indices):
            raise ValueError(
                "a cumulative model's marginal likelihood needs independent thresholds that all"
                f" have the same prior, not prior={self.prior_spec}"
            )
        return -math.lgamma(len(indices) + 1)

    def is_exchangeable(self, indices: list[int]) -> bool:
        """Whether the coefficients `indices` are independent of all others, with one marginal."""
        marginals = self.location, self.scale, self.densities, self.standardized
        is_correlated = self.whitening is not None and (
            np.count_nonzero(self.whitening[indices]) + np.count_nonzero(self.whitening[:, indices])
            > 2 * len(indices)
        )
        return not is_correlated and all(len(set(values[indices])) == 1 for values in marginals)

    def draw_values(self, generator: np.random.Generator, count: int) -> Floats:
        """Return `count` independent rows on the scale of the prior, which must be proper."""
        scores = np.empty((len(self.scale), count))
        for row, density in zip(scores, self.densities, strict=True):
            row[:] = density.draw_scores(generator, count)
        if self.whitening is not None:  # einsum's rounding does not depend on the thread count.
            scores = np.einsum("jk,kd->jd", np.linalg.inv(self.whitening), scores)
        scores *= self.scale[:, None]
        scores += self.location[:, None]
        return scores.T

    def from_prior_scale(self, values: Floats, model: Model) -> Floats:
        """Undo `to_prior_scale`."""
        return self._build_transform(model).invert().to_original_scale(values)

    def to_prior_scale(self, theta: Floats, model: Model) -> Floats:
        """Convert standardised `theta`, along its last axis, to the scale of the prior."""
        return self._build_transform(model).to_original_scale(theta)

    def select(self, indices: list[int]) -> Self:
        """Return the prior of a submodel's coefficients. Requires `prior_spec.is_independent`."""
        marginals = self.location[indices], self.scale[indices], self.densities[indices]
        basis = None if self.basis is None else self.basis.select(indices)
        return type(self)(self.prior_spec, *marginals, self.standardized[indices], None, basis)

    def to_native(self, model: Model) -> _core.Prior:
        parameter_count, is_proper = len(self.scale), np.isfinite(self.scale)
        rows, columns, values = self._build_transform(model).list_entries()
        values, centre = values / self.scale[rows], self.location / self.scale
        log_jacobian = float(np.log(values[(rows == columns) & is_proper[rows]]).sum())
        if self.whitening is not None:
            matrix = np.zeros((parameter_count, parameter_count))
            matrix[rows, columns] = values
            matrix, centre = self.whitening @ matrix, self.whitening @ centre
            rows, columns = np.nonzero(matrix)
            values = matrix[rows, columns]
            log_jacobian += float(np.linalg.slogdet(self.whitening)[1])
        is_proper_entry = is_proper[rows]
        return _core.LinearPrior(
            parameter_count,
            (np.cumsum(is_proper) - 1)[rows[is_proper_entry]],
            columns[is_proper_entry],
            values[is_proper_entry],
            centre[is_proper],
            [density.to_native() for density in self.densities[is_proper]],
            log_jacobian,
        )

    def _build_transform(self, model: Model) -> Scaling:
        """Build the map of `to_prior_scale`, which is triangular up to permutation."""
        if self.basis is not None:
            return self.basis
        basis = model.standardized_basis if self.standardized.any() else None
        return model.scaling.substitute_rows(self.standardized, basis)


class ComposablePrior(Prior):
    """A prior that can cover any subset of the coefficients, such as the intercepts."""

    @abstractmethod
    def resolve_block(self, model: Model, indices: Sequence[int]) -> PriorBlock:
        """Match the prior to the coefficients `indices` of `model`."""

    def resolve(self, model: Model) -> ResolvedPrior:
        block = self.resolve_block(model, range(len(model.names)))
        return ResolvedPrior.from_blocks(self, model, [block])
