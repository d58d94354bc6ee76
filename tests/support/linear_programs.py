"""Separation by linear programming over all rows."""

import numpy as np
from scipy.optimize import linprog


def find_separable_rows(signed_design):
    row_count, column_count = signed_design.shape
    costs, bounds = (
        np.r_[np.zeros(column_count), -np.ones(row_count)],
        [(None, None)] * column_count + [(0, 1)] * row_count,
    )
    return (
        linprog(
            costs, np.c_[-signed_design, np.eye(row_count)], np.zeros(row_count), bounds=bounds
        ).x[column_count:]
        > 0.5
    )


def compute_coefficient_limit(signed_design, column_index):
    """Return 0 for a finite coefficient, else its signed infinity, or NaN if either is possible."""
    axis, zeros = np.eye(signed_design.shape[1])[column_index], np.zeros(len(signed_design))
    can_increase, can_decrease = (
        linprog(sign * axis, -signed_design, zeros, bounds=(-1, 1)).fun < -1e-7 for sign in (-1, 1)
    )
    return [[0, -np.inf], [np.inf, np.nan]][int(can_increase)][int(can_decrease)]
