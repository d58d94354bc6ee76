"""The keys and types of a saved record, in the current format version. See `schema_types`."""

import math
from collections.abc import Hashable
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.report import Report
from logitcore.bayes.mixed_summary import TermDraws
from logitcore.bayes.run import SamplingInfo, SamplingOptions
from logitcore.formula.expression import Expression
from logitcore.formula.grouping import Grouping
from logitcore.formula.imputation import Imputation
from logitcore.formula.layout import FactorCoding, Term
from logitcore.inference.coefficients import Coefficients, RecessionDirection
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.summary import StepwiseHistory
from logitcore.mixed.summary import TermEstimate
from logitcore.priors import LKJ, Exponential, HalfNormal
from logitcore.storage.archive import Record
from logitcore.storage.schema_types import (
    ClassSchema,
    find_mismatch,
    make_array_predicate,
    make_mapping_predicate,
)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_label(value: Any) -> bool:
    return value is not None and isinstance(value, Hashable)


def _is_numeric_state(value: Any) -> bool:
    """Finite numbers, perhaps in non-empty containers."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return bool(value) and all(map(_is_numeric_state, items))
    is_numeric = isinstance(value, int | float | np.ndarray) and type(value) is not bool
    return is_numeric and bool(np.isfinite(value).all())


_NUMBER = (int, float)
_VECTOR, _MATRIX = make_array_predicate("f", 1), make_array_predicate("f", 2)
_MASK = make_array_predicate("b", 1)
# A fit that did not converge, or one in extreme units, can have errors that are not finite.
_ANY_VECTOR = make_array_predicate("f", 1, is_finite=False)
_ANY_MATRIX = make_array_predicate("f", 2, is_finite=False)

_TRANSFORM_STATE = make_mapping_predicate(str, (NoneType, bool, str, _is_numeric_state))
_EXPRESSION_FIELDS = {
    "code": str,
    "inputs": make_mapping_predicate(str, (NoneType, [_is_label])),
    "is_logical": bool,
    "summaries": make_mapping_predicate(_is_count, (int, float, bool, str, np.ndarray, pd.Series)),
    "states": make_mapping_predicate(_is_count, _TRANSFORM_STATE),
    "optional_inputs": [str],
    "orders": make_mapping_predicate(str, [_is_label]),
    "float_dtypes": make_mapping_predicate(str, lambda name: name in ("float16", "float32")),
    "is_categorical": bool,
    "keeps_dtypes": bool,
}
EXPRESSION = ClassSchema(Expression, _EXPRESSION_FIELDS)
_CODING_FIELDS = {"name": str, "variables": [str], "full": [str], "reduced": (NoneType, [str])}
FACTOR_CODING = ClassSchema(FactorCoding, _CODING_FIELDS | {"is_always_reduced": bool})
_FACTOR = FACTOR_CODING | {"expression": (NoneType, EXPRESSION)}
_CONTRASTS = {"contrasts": (NoneType, _MATRIX), "reference": (NoneType, _is_count)}
_NUMERIC_FACTOR = _FACTOR | {"sources": [_is_count]}
_CATEGORICAL_FACTOR = (
    _FACTOR | _CONTRASTS | {"levels": [_is_label], "level_fractions": (NoneType, _VECTOR)}
)
TERMS = [ClassSchema(Term, {"name": str, "columns": [_is_count], "parents": [_is_count]})]
_IMPUTATION_FIELDS = {
    "factor_variables": [str],
    "fill_values": make_mapping_predicate(str, _is_label),
    "indicated_variables": [str],
}
IMPUTATION = ClassSchema(Imputation, _IMPUTATION_FIELDS)
_ENCODER = {
    "columns": [{"name": str, "parts": [[(str, _is_count)]]}],
    "terms": TERMS,
    "factors": [(_NUMERIC_FACTOR, _CATEGORICAL_FACTOR)],
    "array_names": (NoneType, [str]),
    "has_offset": bool,
    "offset_name": (NoneType, str),
    "imputation": (NoneType, IMPUTATION),
    "offset_terms": [{"name": str, "expression": EXPRESSION}],
}
_GROUPING_FIELDS = {
    "variables": [str],
    "variable_levels": [[_is_label]],
    "combinations": make_array_predicate("i", 2),
}
GROUPING = ClassSchema(Grouping, _GROUPING_FIELDS)
_MODEL = _ENCODER | {
    "family": str,
    "link": str,
    "parallel": bool,
    "levels": [_is_label],
    "outcome": str,
    "event": str,
    "nobs": _is_count,
    "random_terms": [{"grouping": GROUPING, "encoder": _ENCODER, "columns": [_is_count]}],
}
_FACTS, _TABLES = make_mapping_predicate(str, str), make_mapping_predicate(str, pd.DataFrame)
_REPORT_FIELDS = {"title": str, "facts": _FACTS, "tables": _TABLES, "notes": [str]}
REPORT = ClassSchema(Report, _REPORT_FIELDS, facts="header_fields")
RESULT = {"kind": str, "model": _MODEL, "report": REPORT}

_RECESSION_FIELDS = {"direction": _VECTOR, "gains": _VECTOR, "length": float}
_RECESSION = ClassSchema(RecessionDirection, _RECESSION_FIELDS, gains="error_scales")
_INTEGERS = make_array_predicate("i", 1)
SPARSE_MATRIX = {"width": _is_count, "offsets": _INTEGERS, "indices": _INTEGERS, "values": _VECTOR}
_ESTIMABILITY = {
    "null_basis": SPARSE_MATRIX,
    "null_error_bounds": _VECTOR,
    "separating_basis": SPARSE_MATRIX,
    "separating_error_bounds": _VECTOR,
    "constraint_normals": SPARSE_MATRIX,
    "interior": _VECTOR,
}
_TABULATED_DF = {
    "coefficients": _ANY_VECTOR,
    "joint": [{"count": _is_count, "columns": [_is_count], "denominator_df": float}],
    "model_factor": _ANY_MATRIX,
    "leverage_factor": _ANY_MATRIX,
}
_COVARIANCE = (
    {"shared": _ANY_MATRIX, "independent_sds": (NoneType, _ANY_VECTOR)},
    str,  # the reason why it is unavailable
)
COEFFICIENTS = ClassSchema(
    Coefficients,
    {
        "values": _ANY_VECTOR,
        "finite": _VECTOR,
        "covariance": _COVARIANCE,
        "single_unit_factor": _ANY_MATRIX,
        "aliased": _MASK,
        "separated": _MASK,
        "escape": (NoneType, _RECESSION),
        "estimability": (NoneType, _ESTIMABILITY),
        "df": (lambda df: type(df) is float and (df > 0 or math.isnan(df)), _TABULATED_DF),
        "is_robust": bool,
    },
    finite="finite_values",
    covariance="covariance_factor",
    escape="recession_direction",
    df="degrees_of_freedom",
)
STATISTICS_KEYS = ("loglik", "deviance")
CRITERIA_KEYS = ("effective_df", "df_resid", "aic", "bic", "design_df")
NULL_TEST = ClassSchema(HypothesisTest, {"title": str, "statistic": _NUMBER, "df": _is_count})
_STEPS = make_mapping_predicate(str, [(str, *_NUMBER)])
HISTORY = ClassSchema(StepwiseHistory, {"description": str, "steps": _STEPS})
FIT = RESULT | {
    "coefficients": COEFFICIENTS,
    "statistics": {"converged": bool, "iterations": _is_count, "rank": _is_count}
    | dict.fromkeys(["null_deviance", *STATISTICS_KEYS, *CRITERIA_KEYS], _NUMBER)
    | {"design_df": (NoneType, _is_count)},
    "pseudo_r2": dict.fromkeys(["mcfadden", "cox_snell", "nagelkerke", "tjur", "pearson"], _NUMBER),
    "null_test": (NoneType, NULL_TEST),
    "penalty": ({}, {"loglik": float}, {"loglik": float, "ridge_constants": _VECTOR}),
    "selection": (NoneType, HISTORY),
    "settings": make_mapping_predicate(str, str),
}
_POOLED_FIT = RESULT | {
    "imputations": [COEFFICIENTS],
    "df_resid": _NUMBER,
    "design_df": (NoneType, _is_count),
}
_TERM_ESTIMATE_FIELDS = dict.fromkeys(["factor", "modes", "mode_errors"], _MATRIX) | {
    "factor_errors": make_array_predicate("f", 3)
}
TERM_ESTIMATES = [ClassSchema(TermEstimate, _TERM_ESTIMATE_FIELDS)]
_RANDOM_EFFECTS = {
    "quadrature_points": _is_count,
    "terms": TERM_ESTIMATES,
    "sd_limits": _ANY_MATRIX,
}

_COUNT_OPTIONS = dict.fromkeys(["chains", "iters", "burn", "thin", "seed"], _is_count)
_OPTIONS = ClassSchema(SamplingOptions, {"sampler": str, "eps": (NoneType, float)} | _COUNT_OPTIONS)
_RUN_FIELDS = {
    "plan": _OPTIONS,
    "sampler": str,
    "acceptance": _ANY_VECTOR,
    "divergences": _is_count,
    "divergent_draws": (NoneType, _INTEGERS),
}
RUN = ClassSchema(SamplingInfo, _RUN_FIELDS, plan="options")
_DRAWS = make_array_predicate("f", 3)
_SAMPLED = RESULT | {
    "draws": _DRAWS,
    "prior": {"kind": str, "arguments": dict},  # The prior's constructor checks its arguments.
    "run": RUN,
}
_POSTERIOR = _SAMPLED | {"mode": _VECTOR}
HALF_NORMAL = ClassSchema(HalfNormal, {"scale": float})
EXPONENTIAL = ClassSchema(Exponential, {"rate": float})
LKJ_PRIOR = ClassSchema(LKJ, {"eta": float})
_TERM_DRAWS_FIELDS = {"factors": _DRAWS, "effects": (NoneType, _DRAWS), "means": _MATRIX}
TERM_DRAWS = [ClassSchema(TermDraws, _TERM_DRAWS_FIELDS)]
_MIXED_POSTERIOR = _SAMPLED | {
    "sd_prior": (HALF_NORMAL, EXPONENTIAL),
    "correlation_prior": LKJ_PRIOR,
    "terms": TERM_DRAWS,
}
_SCHEMA_BY_KIND = {
    "fit": FIT,
    "mixed fit": FIT | {"random_effects": _RANDOM_EFFECTS},
    "pooled fit": _POOLED_FIT,
    "mixed pooled fit": _POOLED_FIT | {"imputation_terms": [TERM_ESTIMATES]},
    "posterior": _POSTERIOR,
    "mixed posterior": _MIXED_POSTERIOR,
    "laplace": _POSTERIOR | {"mean": _VECTOR, "sd": _VECTOR, "problems": [str]},
    "model average": _POSTERIOR | {"indicators": make_array_predicate("b", 3)},
}


def check_schema(record: Record) -> None:
    if (path := find_mismatch(record, _SCHEMA_BY_KIND[record["kind"]])) is not None:
        raise ValueError(f"result{path} has the wrong type or keys")
