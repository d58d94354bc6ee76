"""The ridge, as a penalty and as a prior. See docs/comparing.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_number
from logitcore._utils.validation import check_choice, check_positive
from logitcore.formula import Term
from logitcore.model import Model, Scaling
from logitcore.priors.base import Prior, PriorBlock, ResolvedPrior
from logitcore.priors.level_symmetry import build_symmetric_basis, find_centred_terms
from logitcore.priors.normal import DEFAULT, DEFAULT_INTERCEPT_SD, DEFAULT_SLOPE_SD
from logitcore.priors.quadratic_form import QuadraticForm
from logitcore.priors.registry import register_prior

RIDGE_RULES = ("hk", "la", "fa")
_MIN_CONSTANT, _MAX_CONSTANT = 1e-6, 1e6


@register_prior("Ridge", "k")
@dataclass(frozen=True, repr=False)
class Ridge(Prior):
    """L2 shrinkage of the standardised slopes: a penalty for `fit`, or a prior.

    Parameters
    ----------
    k : float or {"cv", "hk", "la", "fa"}
        The prior precision of the slopes, or the rule that estimates it from the data:
        Hoerl-Kennard, Lukman-Ayinde or Fayose-Ayinde. The rules need a binomial outcome. ``"cv"``
        is only a penalty, and equals ``ElasticNet("cv", l1_ratio=0)``.

    Notes
    -----
    The penalty is ``k / 2`` times the sum of the squared standardised slopes. The intercept is not
    penalised in `fit`, and keeps its default prior elsewhere. The effects of a factor with three or
    more levels shrink towards their mean, so the reference level does not affect the fit.

    A rule gives one constant per eigenvector of the slopes' information at a pilot estimate, the
    mode under the default prior. With eigenvalues ``d``, their minimum ``m``, and the pilot's
    coordinates ``a``, the constants are clipped to [1e-6, 1e6] from:

    - "hk": ``1 / a**2``
    - "la": ``1 / (d * a**2)``
    - "fa": ``sqrt(m**2 / 4 + 6 * m) - m / 2``

    A prior from a rule depends on the data, so it has no marginal likelihood and `rjmcmc` rejects
    it.

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.fit("heart ~ age", lc.datasets.heart(), penalty=lc.Ridge(1))
    >>> round(float(fit.coef["age"]), 3)
    -0.061
    """

    k: float | str

    is_proper = True

    def __post_init__(self) -> None:
        if self.is_rule:
            check_choice("the ridge rule k", self.k, ("cv", *RIDGE_RULES))
        else:
            check_positive("the ridge constant k", self.k)

    @property
    def is_rule(self) -> bool:
        """Whether `k` names a rule."""
        return isinstance(self.k, str)

    @property
    def is_independent(self) -> bool:
        return not self.is_rule

    @property
    def is_data_dependent(self) -> bool:
        return self.is_rule

    def resolve(self, model: Model) -> ResolvedPrior:
        if self.k == "cv":
            raise ValueError(
                "Ridge('cv') is a penalty for fit(), not a prior; pass Ridge(k), with k from that"
                " fit's ridge_constants"
            )
        if self.is_rule or model.family.is_conditional:
            model.family.require_binomial(f"prior={self}")
        shrinkage = Shrinkage.from_ridge(self, model, needs_full_basis=True)
        intercepts = model.term_structure.intercepts
        blocks = PriorBlock(intercepts, 0, DEFAULT_INTERCEPT_SD, standardized=True), shrinkage.block
        return ResolvedPrior.from_blocks(self, model, blocks, shrinkage.basis)

    def __repr__(self) -> str:
        return f"Ridge({self.k!r})" if self.is_rule else f"Ridge({float(self.k):g})"


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """A quadratic penalty with precision Q diag(constants) Q' on the coordinates `indices`."""

    description: str
    parameter_count: int
    indices: Sequence[int]
    constants: Floats  # in ascending order of the slope information's eigenvalues
    eigenvectors: Floats | None = None  # Q; None is the identity
    basis: Scaling | None = None  # from the stored coefficients to the coordinates
    # Factors whose coordinates are left as contrasts with the reference level. The penalty is then
    # on the deviations of all levels' effects from their mean.
    centred_terms: Sequence[Term] = ()

    @classmethod
    def from_ridge(cls, ridge: Ridge, model: Model, needs_full_basis: bool = False) -> Self:
        """Build the penalty; without `centred_terms` if `needs_full_basis`, as `block` requires."""
        if ridge.is_rule:
            model.check_dense_size(repr(ridge), eliminates=False)
        centred_terms = [] if needs_full_basis or ridge.is_rule else find_centred_terms(model)
        slopes, basis = model.term_structure.slopes, build_symmetric_basis(model, centred_terms)
        if isinstance(ridge.k, str):
            pilot, information = _fit_pilot(model, basis)
            if model.likelihood.has_intercept:  # Project out the intercept.
                cross = information[1:, 0]
                information = information[1:, 1:] - np.outer(cross, cross) / information[0, 0]
            eigenvalues, eigenvectors = np.linalg.eigh(information)
            alpha = pilot[slopes] @ eigenvectors
            constants = _compute_ridge_constants(ridge.k, eigenvalues.clip(min=0), alpha)
        else:
            constants, eigenvectors = np.full(len(slopes), float(ridge.k)), None
        description, count = _describe_ridge(ridge, constants), model.likelihood.parameter_count
        return cls(description, count, slopes, constants, eigenvectors, basis, centred_terms)

    @classmethod
    def from_default_prior(cls, model: Model, basis: Scaling | None = None) -> Self:
        """Build the default prior's penalty, whose mode exists under separation and aliasing."""
        count, basis = model.likelihood.parameter_count, basis or model.standardized_basis
        sd = np.full(count, DEFAULT_SLOPE_SD)
        sd[list(model.term_structure.intercepts)] = DEFAULT_INTERCEPT_SD
        return cls(f"the default prior, {DEFAULT}", count, range(count), sd**-2, None, basis)

    @property
    def block(self) -> PriorBlock:
        """The equivalent normal prior on the coordinates."""
        if self.eigenvectors is None:
            return PriorBlock(self.indices, 0, self.constants**-0.5, standardized=True)
        sd = np.sqrt(self.eigenvectors**2 @ (1 / self.constants))
        whitening = np.sqrt(self.constants)[:, None] * self.eigenvectors.T * sd
        return PriorBlock(self.indices, 0, sd, standardized=True, whitening=whitening)

    @cached_property
    def precision(self) -> QuadraticForm:
        """Twice the penalty, as a function of the stored coefficients."""
        count, indices = self.parameter_count, np.asarray(self.indices, dtype=np.intp)
        basis = self.basis or Scaling.from_diagonal(np.ones(count), [])
        if self.eigenvectors is not None:
            updates = basis.to_matrix()[indices].T @ self.eigenvectors * np.sqrt(self.constants)
            return QuadraticForm(np.zeros(count), updates, np.empty((count, 0)))

        weights = np.zeros(count)
        weights[indices] = self.constants
        scales = np.sqrt(weights) * basis.diagonal  # of the coordinates that have one entry
        scales[basis.dense_row_indices] = 0
        rows = np.sqrt(weights[basis.dense_row_indices, None]) * basis.dense_rows
        downdates = np.zeros((count, len(self.centred_terms)), order="F")
        for vector, term in zip(downdates.T, self.centred_terms, strict=True):
            # The effects' squared deviations add up to their squares minus sum^2 / level count.
            vector[list(term.columns)] = (len(term.columns) + 1) ** -0.5
            vector[:] = vector * scales + vector[basis.dense_row_indices] @ rows
        return QuadraticForm(scales**2, rows[rows.any(axis=1)].T, downdates)


def _describe_ridge(ridge: Ridge, constants: Floats) -> str:
    low, high = map(float, (constants.min(), constants.max()) if len(constants) else (0, 0))
    range_text = format_number(low) + (f" to {format_number(high)}" if low < high else "")
    rule = f", k = {range_text}," if ridge.is_rule else ""
    return f"{ridge}{rule} on the standardised slopes"


def _fit_pilot(model: Model, basis: Scaling | None) -> tuple[Floats, Floats]:
    """Return the mode under the default prior and X'WX there, in the coordinates of `basis`."""
    maximum = model.maximize(Shrinkage.from_default_prior(model, basis).precision.to_native())
    if maximum.status is _core.OptimizeStatus.failed:
        raise ValueError("the ridge rule's pilot fit did not converge; pass a number as k")
    information = model.compute_expected_information(maximum.point)
    if basis is None:
        return maximum.point, information
    inverse = basis.invert().to_matrix()
    return basis.to_original_scale(maximum.point), inverse.T @ information @ inverse


def _compute_ridge_constants(rule: str, eigenvalues: Floats, alpha: Floats) -> Floats:
    with np.errstate(divide="ignore", over="ignore"):
        match rule:
            case "hk":
                constants = 1 / alpha**2
            case "la":
                constants = 1 / (eigenvalues * alpha**2)
            case _:
                # sqrt(x^2 / 4 + 6 x) - x / 2, in a form that does not cancel for large x.
                min_eigenvalue = eigenvalues[:1]
                constants = np.repeat(12 / (1 + np.sqrt(1 + 24 / min_eigenvalue)), len(alpha))
    return np.asarray(constants.clip(_MIN_CONSTANT, _MAX_CONSTANT))
