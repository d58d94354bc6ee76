"""Evaluation of factors on new rows that may hold levels absent from the training rows."""

from collections.abc import Mapping

import numpy as np

from logitcore._utils.array_types import Mask
from logitcore.data.rows import is_missing
from logitcore.data.values import CategoricalColumn, Values, match_known_levels
from logitcore.errors import DataError
from logitcore.formula.factors import CategoricalFactor, Factor, FactorValue

UNSEEN_CHOICES = ("error", "nan", "average")


def evaluate_factors(
    factors: Mapping[str, Factor], variables: Mapping[str, Values], unseen: str
) -> tuple[dict[str, FactorValue], Mask | None]:
    """Return each factor's value, and a mask of the rows that an unseen level makes NaN."""
    if unseen == "error":
        return {name: factor.compute_value(variables) for name, factor in factors.items()}, None
    values, is_unknown = {}, None
    for name, factor in factors.items():
        values[name], is_unseen = _evaluate_known_levels(factor, variables)
        if unseen == "nan":
            is_unknown = _combine_masks(is_unknown, is_unseen)
        elif is_unseen is not None:
            values[name] = _substitute_average(factor, values[name], is_unseen, variables)
    return values, is_unknown


def _evaluate_known_levels(
    factor: Factor, variables: Mapping[str, Values]
) -> tuple[FactorValue, Mask | None]:
    """Return the value, which is missing in the rows of an unseen level, and a mask of those."""
    inputs, is_unseen = {name: variables[name] for name in factor.coding.variables}, None
    for name, levels in factor.expression.inputs.items() if factor.expression else ():
        if levels is not None:
            inputs[name], mask = match_known_levels(variables[name], levels, name)
            is_unseen = _combine_masks(is_unseen, mask)
    if not isinstance(factor, CategoricalFactor):
        return factor.compute_value(inputs, is_unseen), is_unseen
    name, values = factor.evaluate_labels(inputs, is_unseen)
    if matched := factor.match_one_row(values):
        return matched, is_unseen
    labels, mask = match_known_levels(values, factor.levels, name)
    return labels, _combine_masks(is_unseen, mask)


def _substitute_average(
    factor: Factor, value: FactorValue, is_unseen: Mask, variables: Mapping[str, Values]
) -> CategoricalColumn:
    """Give the unseen rows an additional level, which stands for the training mean."""
    problem = f"unseen='average' is not available for the unseen level in {factor.coding.name!r}"
    if not isinstance(factor, CategoricalFactor) or not isinstance(value, CategoricalColumn):
        raise DataError(f"{problem}, which is not a factor; use unseen='nan', or wrap it in C()")
    if factor.level_fractions is None:
        raise DataError(f"{problem}, as release 0.1.0 saved no level frequencies; refit the model")
    if expression := factor.expression:
        for name in expression.inputs.keys() - expression.optional_inputs:
            is_unseen = is_unseen & ~is_missing(variables[name])
    codes = np.where(is_unseen, np.int32(len(factor.levels)), value.codes)
    return CategoricalColumn(codes, (*factor.levels, None))


def _combine_masks(first: Mask | None, second: Mask | None) -> Mask | None:
    """Return the union of two masks, of which None is the empty one."""
    if first is None or second is None:
        return second if first is None else first
    return first | second
