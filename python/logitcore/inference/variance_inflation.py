"""Generalised variance inflation factors."""

import math
from collections.abc import Sequence

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_triangular_factor
from logitcore.formula import Term
from logitcore.inference.coefficients import Coefficients


def compute_variance_inflation(
    terms: Sequence[Term], coefficients: Coefficients
) -> dict[str, float]:
    """Return Fox and Monette's generalised VIF, from the correlation C of the slopes' estimates.

    It is det(C_term) det(C_rest) / det(C), which equals det(C_term) det((C^-1)_term). Columns
    without a finite estimate are left out.
    """
    errors = coefficients.standard_errors
    columns_by_term = {t.name: [j for j in t.columns if np.isfinite(errors[j])] for t in terms}
    slopes = sorted(j for columns in columns_by_term.values() for j in columns)
    scaled_factor = coefficients.covariance_factor.to_dense("vif()")[slopes].T / errors[slopes]
    correlation_factor = compute_triangular_factor(scaled_factor).T
    factors = correlation_factor, np.linalg.inv(correlation_factor).T

    def compute_log_determinant(factor: Floats, columns: list[int]) -> float:
        rows = factor[np.searchsorted(slopes, columns)]
        if len(rows) == 1:
            return math.log(rows[0] @ rows[0])
        return 2 * float(np.log(np.abs(compute_triangular_factor(rows.T).diagonal())).sum())

    def compute_inflation(columns: list[int]) -> float:
        # For a wide factor, one determinant underflows and the other overflows.
        with np.errstate(over="ignore"):
            return float(np.exp(sum(compute_log_determinant(x, columns) for x in factors)))

    return {
        name: compute_inflation(columns) if columns else math.nan
        for name, columns in columns_by_term.items()
    }
