"""The parts of a model that are independent of the estimation method."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.report import format_list
from logitcore.data.table import MAX_COLUMNS
from logitcore.data.values import as_labels
from logitcore.errors import DataError
from logitcore.formula import Dataset, prepare_dataset
from logitcore.model.binomial_likelihood import BinomialLikelihood
from logitcore.model.compressed_columns import CompressedColumns, StandardScale
from logitcore.model.conditional_likelihood import ConditionalLikelihood
from logitcore.model.design import Design
from logitcore.model.families import Family
from logitcore.model.likelihood import Likelihood, TermGroups
from logitcore.model.matched_sets import (
    MatchedSets,
    check_strata_options,
    describe_sets,
)
from logitcore.model.method_traits import DEFAULT_TRAITS, MatrixUse, MethodTraits
from logitcore.model.options import ModelOptions, resolve_options
from logitcore.model.polytomous_likelihood import PolytomousLikelihood
from logitcore.model.precision import add_storage_rounding_errors, check_fill_values
from logitcore.model.random_term_checks import check_identification, check_random_term_options
from logitcore.model.random_terms import RandomTerm
from logitcore.model.response import Response, ResponseTotals
from logitcore.model.scaling import Scaling
from logitcore.model.size_limits import MAX_DENSE_COEFFICIENTS, check_model_size
from logitcore.model.spec import ModelSpec
from logitcore.model.standardization import Standardization, restore_dense_columns
from logitcore.model.storage_policy import choose_compressed_columns
from logitcore.model.term_structure import TermStructure


@dataclass(frozen=True, eq=False)
class Model:
    """A prepared dataset and its likelihood, sharing no memory with the input data."""

    data: Dataset  # without its columns, which are stored in `likelihood.design`
    likelihood: Likelihood
    column_scaling: Scaling  # from the coefficients of the stored columns to the original ones
    is_indicator: Mask  # the columns that hold only 0 and 1 on the original scale
    compressed: CompressedColumns | None  # None if all columns are dense
    random_terms: tuple[RandomTerm, ...] = ()
    unconditional: Model | None = None  # with strata, the model of all rows with one intercept

    @classmethod
    def build(
        cls,
        X: object,
        y: object,
        options: ModelOptions,
        traits: MethodTraits = DEFAULT_TRAITS,
        *,
        cluster: object = None,
        folds: object = None,
    ) -> Self:
        """Build the model of a model function's arguments, for a method with `traits`."""
        family, threads, coding, data_options = resolve_options(options)
        # With strata, the differences within sets fill every column.
        is_dense = traits.matrix_use is MatrixUse.ALWAYS or options.get("strata") is not None
        limit = MAX_DENSE_COEFFICIENTS if is_dense else MAX_COLUMNS
        data = prepare_dataset(  # type: ignore[misc]
            X,
            y,
            cluster=cluster,
            folds=folds,
            keeps_factor_values=not traits.orthogonalizes,
            coding=coding,
            check_width=partial(check_model_size, family, limit),
            **data_options,
        )
        return cls.from_dataset(data, family, threads, traits)

    @classmethod
    def from_dataset(
        cls, data: Dataset, family: Family, threads: int, traits: MethodTraits = DEFAULT_TRAITS
    ) -> Self:
        """Standardise encoded rows."""
        _check_dataset(data, family, traits)
        response = Response(data.response_values, data.trials, data.weights)
        source = Design.view(data.blocks, len(data.input_index), threads)
        shape = len(data.index), source.column_count
        is_dense = data.strata is not None
        is_compressed = None if is_dense else choose_compressed_columns(data.blocks, shape)
        standardization = Standardization(
            source,
            data.rows,
            is_compressed,
            data.encoder,
            response.frequencies,
            traits.orthogonalizes,
        )
        design = standardization.design
        check_fill_values(standardization, data)
        family = replace(family, levels=data.outcome_labels)
        rounding_errors: Floats = standardization.rounding_errors
        if (
            traits.matrix_use is not MatrixUse.NEVER
            and np.count_nonzero(design.find_dense_columns()) <= MAX_DENSE_COEFFICIENTS + 1
        ):
            rounding_errors = add_storage_rounding_errors(standardization, data)
        likelihood = (BinomialLikelihood if family.is_binomial else PolytomousLikelihood)(
            design,
            standardization.column_max_abs,
            rounding_errors,
            data.encoder.has_intercept,
            family,
            family.build_layout(design.column_count),
            response,
            data.offset,
            standardization.get_outlier_name(),
            TermGroups.from_encoder(data.encoder),
        )
        random_terms = tuple(
            RandomTerm.standardize(x, response.frequencies) for x in data.random_terms
        )
        check_identification(random_terms, response, threads)
        data = replace(data, blocks=[])
        model = cls(
            data,
            likelihood,
            standardization.scaling,
            standardization.is_indicator,
            standardization.compressed,
            random_terms,
        )
        if data.strata is None:
            return model
        sets = MatchedSets.find_informative(data.strata, response)
        return model.condition_on_sets(sets, standardization.is_two_valued)

    def condition_on_sets(self, sets: MatchedSets, is_two_valued: Mask) -> Self:
        """Return the conditional model, which has no intercept."""
        likelihood, scales = ConditionalLikelihood.from_unconditional(
            self.likelihood, sets, is_two_valued
        )
        scaling = self.column_scaling.select(range(1, len(scales) + 1))
        encoder = replace(self.data.encoder, layout=self.data.encoder.layout.drop_intercept())
        return replace(
            self,
            data=replace(self.data, encoder=encoder),
            likelihood=likelihood,
            column_scaling=scaling.compose(Scaling.from_diagonal(1 / scales, [])),
            is_indicator=self.is_indicator[1:],
            unconditional=self,
        )

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def response(self) -> Response:
        """The response of all rows used, in their order."""
        return (self.unconditional or self).likelihood.response

    @cached_property
    def scaling(self) -> Scaling:
        return self.likelihood.layout.expand_scaling(self.column_scaling)

    @cached_property
    def standardized_column_basis(self) -> Scaling | None:
        """The map from stored to standardised column coefficients; None is the identity."""
        encoder, likelihood = self.data.encoder, self.likelihood
        if self.compressed is None or self.compressed.is_standardized(encoder):
            return None
        standard_scale = StandardScale(
            encoder,
            self.compressed,
            likelihood.design,
            self.column_scaling,
            likelihood.design_rounding_errors,
            likelihood.response.frequencies,
        )
        scaling = standard_scale.compute_scaling(self.build_original_design())
        return scaling.invert().compose(self.column_scaling)

    @cached_property
    def standardized_basis(self) -> Scaling | None:
        """The same map for the parameters."""
        basis = self.standardized_column_basis
        return basis and self.likelihood.layout.expand_scaling(basis)

    @cached_property
    def spec(self) -> ModelSpec:
        data, design = self.data, self.likelihood.design
        return ModelSpec(
            data.encoder,
            self.family,
            data.outcome,
            data.event,
            len(data.index),
            design.threads,
            tuple([term.encoder for term in self.random_terms]),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.spec.names

    @property
    def term_structure(self) -> TermStructure:
        return self.spec.term_structure

    # Priors and posteriors read the rows through the next members and `standardized_column_basis`.
    # The model of a partitioned table overrides them.

    @property
    def totals(self) -> ResponseTotals:
        return self.likelihood.response

    @property
    def density(self) -> _core.Density:
        return self.likelihood.density

    @property
    def approximate_density(self) -> _core.Density:
        """The density, or a cheaper one that is exact at the latest maximum."""
        return self.density

    def maximize(self, prior: _core.Prior, start: Floats | None = None) -> _core.OptimizeResult:
        """Run Newton's method on the likelihood times `prior`."""
        likelihood = self.likelihood
        start = likelihood.compute_initial_point() if start is None else start
        return _core.maximize(likelihood.density, prior, start, likelihood.threads)

    def compute_expected_information(self, theta: Floats) -> Floats:
        return self.likelihood.differentiate(theta).expected_information

    def compute_inlier_moments(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        """Return the means of stored columns and of their products, in rows without an outlier."""
        likelihood = self.likelihood
        weights = likelihood.response.trial_counts * likelihood.response.frequency_weights
        if (is_inlier := likelihood.find_inlier_rows()).any():
            weights = weights * is_inlier
        design, weights = likelihood.design.select_columns(columns), weights / weights.sum()
        return design.transpose_matvec(weights), design.compute_gram(weights)

    def check_dense_size(self, feature: str, *, eliminates: bool) -> None:
        """Raise DataError if the information's dense part exceeds the limit.

        With `eliminates`, that part excludes the coefficients of the largest factor.
        """
        if (count := self.likelihood.parameter_count) <= MAX_DENSE_COEFFICIENTS + 1:
            return
        eliminated_count = self.likelihood.native.exclusive_parameter_count if eliminates else 0
        if (count := count - eliminated_count) > MAX_DENSE_COEFFICIENTS + 1:
            qualifier = " besides those of its largest factor" if eliminated_count else ""
            ridge = ", or fit with a numeric Ridge(k)" if self.family.is_binomial else ""
            raise DataError(
                f"the model has {count:,} coefficients{qualifier}, and the limit for {feature} is"
                f" {MAX_DENSE_COEFFICIENTS:,}, as it needs a square matrix of"
                f" {8e-9 * count**2:,.1f} GB; merge levels or drop terms{ridge}"
            )

    def get_header_fields(self) -> dict[str, str]:
        """Return the report header's label-value pairs for the outcome and the rows."""
        return self.format_header_fields(self.response, self.data.dropped_count)

    def format_header_fields(self, totals: ResponseTotals, dropped_count: int) -> dict[str, str]:
        """Return `get_header_fields` for rows with these totals."""
        data, response = self.data, self.response
        rows = f"{totals.row_count} used"
        if dropped_count:
            rows += f", {dropped_count} dropped for missing values"
        if data.has_sampling_weights:
            rows += "; their sampling weights are scaled to a mean of 1"
        elif response.weights is not None:
            rows += f"; their weights add up to {totals.weight_sum:.10g}"
        outcome_fields = self.family.get_header_fields(totals, data.event)
        if data.has_sampling_weights:  # The first field holds the counts.
            outcome_fields[next(iter(outcome_fields))] += ", weighted"
        header_fields = {"Outcome": data.outcome, **outcome_fields, "Rows": rows}
        if data.survey is not None:
            header_fields["Survey design"] = data.survey.format_description()
        if isinstance(self.likelihood, ConditionalLikelihood) and data.strata is not None:
            header_fields |= describe_sets(data.strata, response, self.likelihood.sets)
            if names := self.spec.get_names_where(self.find_constant_within_sets()):
                header_fields["Constant within sets"] = format_list(names)
        if levels := data.encoder.reference_levels:
            header_fields["Reference levels"] = ", ".join(f"{k} = {v}" for k, v in levels.items())
        if offset := data.encoder.describe_offset():
            header_fields["Offset"] = offset
        return header_fields

    def find_constant_within_sets(self) -> Mask:
        """Return a mask of the original columns that vary within no informative matched set."""
        likelihood = self.likelihood
        if not isinstance(likelihood, ConditionalLikelihood):
            return np.zeros(likelihood.parameter_count, dtype=bool)
        errors = likelihood.design_rounding_errors
        differences = restore_dense_columns(likelihood.design, self.column_scaling, errors)
        return np.array([not differences.get_column(j).any() for j in range(len(errors))], bool)

    def build_set_index(self) -> pd.Index:
        """Return the labels of the informative matched sets."""
        assert isinstance(self.likelihood, ConditionalLikelihood)
        assert self.data.stratum_labels is not None
        labels = as_labels(self.data.stratum_labels)
        return pd.Index(labels.levels, tupleize_cols=False)[
            labels.codes[self.likelihood.sets.codes]
        ]

    def restrict(self, terms: Collection[int]) -> Self:
        """Return the model of `terms`, which must include their parents, on the same rows."""
        encoder = self.data.encoder
        slopes = sorted(j for k in terms for j in encoder.terms[k].columns)
        columns = [0] * encoder.has_intercept + slopes
        return type(self)(
            self.data.restrict(sorted(terms)),
            self.likelihood.select_parameters(self.term_structure.get_column_indices(terms)),
            self.column_scaling.select(columns),
            self.is_indicator[columns],
            self.compressed and self.compressed.select(columns),
            self.random_terms,
            self.unconditional and self.unconditional.restrict(terms),
        )

    def build_original_design(self) -> Design:
        """Return the original-scale design. Its dense columns are rebuilt from the stored ones."""
        if self.unconditional is not None:
            design = self.unconditional.build_original_design()
            return design.select_columns(np.arange(1, design.column_count))
        design, errors = self.likelihood.design, self.likelihood.design_rounding_errors
        dense = restore_dense_columns(design, self.column_scaling, errors)
        if self.compressed is None:
            return dense
        return Design.interleave(dense, self.compressed.original, self.compressed.mask)


def _check_dataset(data: Dataset, family: Family, traits: MethodTraits) -> None:
    if not data.blocks:
        raise DataError("the model has no columns: it needs a predictor or an intercept")
    if data.offset is not None and not (family.is_binomial or family.parallel):
        raise ValueError(
            "with several logits, offset= or offset() needs an ordinal family and parallel=True"
        )
    traits.check_supported(data)
    if data.random_terms:
        check_random_term_options(data, family)
    if data.strata is not None:
        check_strata_options(data, family)
    if not data.encoder.has_intercept and (family.parallel or family.is_cumulative):
        raise ValueError(f"a {family} model needs its intercepts to distinguish the levels")
