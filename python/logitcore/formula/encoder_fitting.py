"""Fitting of an encoder's imputation, factors and layout on the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from logitcore.data.sparse import SparseVariables
from logitcore.data.values import FLOAT, Values
from logitcore.formula.design_spec import DesignSpec
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import TrainingRows
from logitcore.formula.factors import Factor, FactorValue, build_untransformed_factor, fit_factor
from logitcore.formula.imputation import Imputation
from logitcore.formula.layout import TermGroups, build_layout
from logitcore.formula.sparse_encoder import build_sparse_encoder

# From this width, an object per column takes longer than a lasso's fit.
_MIN_WIDE_COLUMN_COUNT = 250


@dataclass(frozen=True, slots=True, eq=False)
class FittedEncoder:
    """An encoder, with the imputed variables and the factor values of all input rows."""

    encoder: Encoder
    variables: Mapping[str, Values]
    sparse: SparseVariables | None
    values: Mapping[str, FactorValue]  # of the factors that are not in `sparse`


@dataclass(frozen=True, slots=True)
class EncoderSettings:
    has_intercept: bool
    groups: TermGroups
    array_names: tuple[str, ...] | None
    has_offset: bool
    offset_name: str | None


def fit_encoder(
    design: DesignSpec,
    settings: EncoderSettings,
    variables: Mapping[str, Values],
    sparse: SparseVariables | None,
    training: TrainingRows,
    imputed: frozenset[str],
) -> FittedEncoder:
    """`sparse` holds the numeric columns of a sparse table, and `variables` all others."""
    groups, imputation = settings.groups, None
    input_fields = settings.array_names, settings.has_offset, settings.offset_name
    if imputed:
        imputation = Imputation.fit(imputed, design.factors, variables, sparse, training)
        design, groups = imputation.add_indicators(design, groups)
        variables = imputation.fill_variables(variables)
        sparse = sparse and imputation.fill_sparse(sparse)
    elif sparse is not None and not variables and not groups:
        encoder = build_sparse_encoder(sparse.names, settings.has_intercept, *input_fields)
        return FittedEncoder(encoder, {}, sparse, {})
    elif sparse is None and not groups and _is_wide_numeric_table(design, settings, variables):
        encoder = build_sparse_encoder(design.numeric_names, settings.has_intercept, *input_fields)
        columns: Any = dict(zip(variables, zip(variables.values()), strict=True))
        return FittedEncoder(encoder, variables, None, columns)

    factors: dict[str, Factor] = {}
    values = {}
    for spec in design.factors:
        if sparse is None or spec.is_categorical:
            factors[spec.name], values[spec.name] = fit_factor(spec, variables, training)
        else:
            factors[spec.name] = build_untransformed_factor(spec.name)
    codings = tuple([factor.coding for factor in factors.values()])
    layout = build_layout(design.terms, codings, settings.has_intercept, groups)
    encoder = Encoder(layout, factors, *input_fields, imputation)
    if imputation is not None:
        variables = imputation.add_missing_levels(variables)
    return FittedEncoder(encoder, variables, sparse, values)


def _is_wide_numeric_table(
    design: DesignSpec, settings: EncoderSettings, variables: Mapping[str, Values]
) -> bool:
    """Whether there are many columns, each of which is a numeric term of its own."""
    return (
        settings.array_names is not None
        and _MIN_WIDE_COLUMN_COUNT <= len(design.factors) == len(design.numeric_names)
        and all(getattr(values, "dtype", None) is FLOAT for values in variables.values())
    )
