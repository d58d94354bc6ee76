"""The interface of all likelihoods, and the operations that they share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.linalg import stack_columns
from logitcore.formula import Encoder
from logitcore.model.design import Design
from logitcore.model.families import Family, Logits
from logitcore.model.parameter_layout import ParameterLayout
from logitcore.model.response import Response


class TermGroups(NamedTuple):
    """The sets of terms whose columns may form cells. See cpp/fitting/pure_cells.hpp."""

    term_by_column: Indices  # -1 for a column of no term
    groups: list[list[int]]  # a term and its parents

    @classmethod
    def from_encoder(cls, encoder: Encoder) -> Self | None:
        """Return None if each column is a term of its own."""
        terms = encoder.terms
        groups = [[k, *x.parents] for k, x in enumerate(terms) if x.parents or len(x.columns) > 1]
        if not groups:
            return None
        term_by_column = np.full(len(encoder.names), -1)
        for k in {k for group in groups for k in group}:
            term_by_column[list(terms[k].columns)] = k
        return cls(term_by_column, groups)

    def select_columns(self, indices: Indices) -> Self:
        return self._replace(term_by_column=self.term_by_column[indices])


_NO_TERM_GROUPS = TermGroups(np.empty(0, dtype=np.intp), [])


class Derivatives(NamedTuple):
    value: float
    score: Floats
    expected_information: Floats


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """A family's likelihood on a standardised design, without binomial coefficients."""

    design: Design
    design_max_abs: Floats  # by column, as in `Standardization`
    design_rounding_errors: Floats  # likewise
    has_intercept: bool  # whether the first column is all ones
    family: Family
    layout: ParameterLayout
    response: Response
    offset: Floats | None
    outlier_name: str | None = None  # for error messages
    term_groups: TermGroups | None = None
    infinite_logit_signs: Floats | None = None  # set by `restrict_to_limit`

    @cached_property
    @abstractmethod
    def native(self) -> _core.Likelihood:
        """The likelihood of independent rows. A likelihood without such rows raises ValueError."""

    @cached_property
    def density(self) -> _core.Density:
        """The likelihood as Newton's method and the generic samplers see it."""
        return self.native

    @abstractmethod
    def compute_row_log_likelihoods(self, theta: Floats) -> Floats:
        """Return each row's log likelihood at `theta`, for a frequency weight of 1."""

    @abstractmethod
    def sum_score_products(self, theta: Floats, weights: Floats) -> Floats:
        """Return the weighted sum of the outer products of the rows' unweighted scores."""

    @abstractmethod
    def compute_loo(self, draws: _core.PredictorDraws, relative_ess: float) -> Floats:
        """Return each row's leave-one-out elpd, lpd and Pareto k."""

    @abstractmethod
    def restrict_to_limit(self, signs: Floats) -> Self:
        """Return the limit in which the logits with nonzero `signs` are infinite."""

    def build_native_model(self) -> _core.GlmModel:
        """Return the model for maximum likelihood. Every column must be in every logit."""
        return _core.GlmModel(
            self.density,
            self.design_max_abs,
            self.design_rounding_errors,
            self.has_intercept,
            self.family.parallel,
            *(self.term_groups or _NO_TERM_GROUPS),
        )

    def select_limit_rows(self, signs: Floats) -> Indices:
        """Return the indices of the rows that `restrict_to_limit` keeps."""
        return np.arange(self.design.row_count)

    def __getstate__(self) -> dict[str, object]:
        return {k: value for k, value in vars(self).items() if k not in ("native", "density")}

    @cached_property
    def column_max_abs(self) -> Floats:
        """The largest magnitude in each parameter's column."""
        return self.design_max_abs[self.layout.column]

    @cached_property
    def rounding_errors(self) -> Floats:
        """The rounding error of each parameter's column."""
        return self.design_rounding_errors[self.layout.column]

    @property
    def parameter_count(self) -> int:
        return len(self.layout.column)

    @property
    def threads(self) -> int:
        return self.design.threads

    def find_inlier_rows(self) -> Mask:
        """Return a mask of the rows in which the rounding errors of all columns hold."""
        max_abs, errors = self.design_max_abs, self.design_rounding_errors
        return np.asarray(_core.compute_row_scales(self.design.native, max_abs, errors) == 1)

    def compute_initial_point(self) -> Floats:
        """Return the point without slopes that fits the overall outcome rates."""
        theta = np.zeros(self.parameter_count)
        if self.has_intercept:
            is_intercept = self.layout.column == 0
            intercepts = self.family.compute_null_intercepts(self.response, self.offset)
            theta[is_intercept] = intercepts[self.layout.logit[is_intercept]]
        return theta

    def differentiate(self, theta: Floats) -> Derivatives:
        kind = _core.Information.expected
        return Derivatives(*self.density.differentiate(theta, kind, self.threads))

    def compute_logits(self, theta: Floats) -> Logits:
        values = self.multiply(theta)
        if self.offset is not None:
            values += self.offset[:, None]
        return Logits(values, self.infinite_logit_signs)

    def multiply(self, theta: Floats) -> Floats:
        """Return the (row, logit) linear predictors without the offset."""
        return stack_columns(list(map(self.design.matvec, self.layout.split_by_logit(theta))))

    def select_parameters(self, indices: Sequence[int]) -> Self:
        """Return the likelihood of the parameters with these ascending `indices`."""
        indices = list(indices)
        # The first column identifies the cumulative thresholds, so it stays even if unused.
        columns = np.union1d(self.layout.column[indices], np.arange(self.family.is_cumulative))
        return replace(
            self,
            design=self.design.select_columns(columns),
            design_max_abs=self.design_max_abs[columns],
            design_rounding_errors=self.design_rounding_errors[columns],
            has_intercept=self.has_intercept and 0 in columns[:1],
            layout=self.layout.select_parameters(indices, columns),
            term_groups=self.term_groups and self.term_groups.select_columns(columns),
        )

    def transform(self, basis: Floats) -> Self:
        """Return the likelihood of the design times `basis`. A unit vector copies no column."""
        sources = np.abs(basis).argmax(axis=0)
        is_new = (np.count_nonzero(basis, axis=0) != 1) | (basis.sum(axis=0) != 1)
        new_columns = self.design.transform(basis[:, is_new])
        max_abs = self.design_max_abs[sources]
        max_abs[is_new] = np.abs(new_columns.to_dense()).max(axis=0, initial=0)
        term_groups = self.term_groups and self.term_groups.select_columns(sources)
        if term_groups:
            term_groups.term_by_column[is_new] = -1
        return replace(
            self,
            design=Design.interleave(
                self.design.select_columns(sources[~is_new]), new_columns, is_new
            ),
            design_max_abs=max_abs,
            design_rounding_errors=self.design_rounding_errors @ np.abs(basis),
            has_intercept=self.has_intercept and bool(((sources == 0) & ~is_new)[:1].any()),
            layout=self.family.build_layout(len(sources)),
            term_groups=term_groups,
        )
