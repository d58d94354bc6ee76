"""Detection of input rounding errors that are not visible in the standardised design."""

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore.formula import Dataset
from logitcore.formula.block_operations import DenseColumns
from logitcore.model.design import Design
from logitcore.model.orthogonalization import ROUNDING_ERROR_FACTOR
from logitcore.model.standardization import (
    MAX_OUTLIER,
    Standardization,
    build_outlier_error,
    compute_zero_tolerance,
)

# On the standardised scale. A coarser resolution is that of the measurement, not of its storage.
_MAX_RESOLUTION = 1e-3
_MAX_RESIDUAL = 2 * _MAX_RESOLUTION
_FLOAT32_ERROR = 2 * float(np.finfo(np.float32).eps)
_FLOAT32_DIGITS = range(7, 10)  # in the shortest text that identifies a float32
_MAX_EXACT_FLOAT32_INTEGER = 2**24
_MAX_DIGITS = 14
_SMALL_DESIGN_SIZE = 32
# The search takes cubic time, so beyond this count it skips the coded and sparse columns.
_MAX_SEARCHED_COLUMN_COUNT = 256
_MAX_FILL_INVERSE_SCALE = 1e-10
_MAX_FILL_VALUE_COUNT = 3


def check_fill_values(standardization: Standardization, data: Dataset) -> None:
    """Raise DataError for fill values too frequent to be outliers, which round others to ties."""
    for j in (standardization.scaling.diagonal < _MAX_FILL_INVERSE_SCALE).nonzero()[0]:
        values = np.unique(_get_values(data, j))
        is_small = np.abs(values) < np.abs(values).max() / MAX_OUTLIER
        if is_small.sum() > 1 and (~is_small).sum() <= _MAX_FILL_VALUE_COUNT:
            raise build_outlier_error(data.encoder.names[j])


def add_storage_rounding_errors(standardization: Standardization, data: Dataset) -> Floats:
    """Return column rounding errors, raised where float32 or text storage hides a dependency.

    The resolution is inferred from the values, since it persists after conversion to float64. It
    applies only to columns with such a dependency in every row; other designs are treated as exact.
    """
    design, is_two_valued = standardization.design, standardization.is_two_valued
    rounding_errors: Floats = standardization.rounding_errors
    columns = np.arange(design.column_count)
    if (compressed := standardization.compressed) is not None:
        is_searched = ~(compressed.mask & is_two_valued)
        is_affordable = np.count_nonzero(is_searched) <= _MAX_SEARCHED_COLUMN_COUNT
        columns = columns[is_searched if is_affordable else ~compressed.mask]
        design, is_two_valued = design.select_columns(columns), is_two_valued[columns]
    if not _has_dependency_in_sample(design, is_two_valued):
        return rounding_errors
    inverse_factor = _core.Cholesky(design.compute_gram()).compute_inverse_factor()
    is_dependent = inverse_factor.diagonal() * np.sqrt(design.row_count) * _MAX_RESIDUAL > 1
    combinations = inverse_factor[:, is_dependent] / inverse_factor.diagonal()[is_dependent]
    is_involved = (np.abs(combinations) > _MAX_RESOLUTION) & ~is_two_valued[:, None]

    resolution, scales = np.zeros(len(columns)), standardization.scaling.diagonal[columns]
    for k in np.flatnonzero(is_involved.any(axis=1)):
        resolution[k] = infer_resolution(_get_values(data, columns[k])) * scales[k]
    resolution[resolution > _MAX_RESOLUTION] = 0

    is_rounded = np.zeros(len(columns), dtype=bool)
    for combination, is_member in zip(combinations.T, is_involved.T, strict=True):
        if tolerance := (resolution * is_member) @ np.abs(combination):
            residual = np.abs(design.matvec(combination)).max()
            if (
                compute_zero_tolerance(combination, rounding_errors[columns])
                < residual
                <= tolerance
            ):
                is_rounded |= is_member
    storage_errors = np.zeros(len(rounding_errors))
    storage_errors[columns] = is_rounded * resolution / ROUNDING_ERROR_FACTOR
    return np.asarray(np.maximum(rounding_errors, storage_errors))


def infer_resolution(values: Floats) -> float:
    """A bound on the error from storing `values` as float32 or as text; 0 if they show neither."""
    magnitudes = np.abs(values[values != 0], dtype=float)
    max_abs = float(magnitudes.max(initial=0))
    is_integer = (magnitudes == np.rint(magnitudes)).all()
    with np.errstate(all="ignore"):
        if (magnitudes == magnitudes.astype(np.float32)).all():
            is_exact = is_integer and max_abs <= _MAX_EXACT_FLOAT32_INTEGER
            return 0 if is_exact else _FLOAT32_ERROR * max_abs
        if is_integer:
            return 0
        exponents = np.floor(np.log10(magnitudes))
        mantissas = magnitudes / 10**exponents
        for digit_count in range(1, _MAX_DIGITS + 1):
            shifted = mantissas * 10.0 ** (digit_count - 1)
            if (np.abs(shifted - np.rint(shifted)) <= 4 * np.finfo(float).eps * shifted).all():
                last_digit = float(10 ** (exponents.max() + 1 - digit_count))
                return max(last_digit, (digit_count in _FLOAT32_DIGITS) * _FLOAT32_ERROR * max_abs)
    return 0


def _get_values(data: Dataset, column: int | np.intp) -> Floats:
    values = DenseColumns(data.blocks)[int(column)]
    return values if data.rows is None else values[data.rows]


def _has_dependency_in_sample(design: Design, is_two_valued: Mask) -> bool:
    """Whether a many-valued column nearly depends on others in a few evenly spaced rows."""
    column_count, two_valued_count = len(is_two_valued), np.count_nonzero(is_two_valued)
    if two_valued_count == column_count or column_count >= design.row_count:
        return False
    step = max(1, design.row_count // (2 * column_count + 32))
    sample = design.to_dense(np.arange(0, design.row_count, step))
    gram = sample.T @ sample
    # Fast path: NumPy's overhead would be 10% of the time of a small fit.
    if column_count < _SMALL_DESIGN_SIZE and _core.Cholesky(gram).min_pivot > _MAX_RESIDUAL:
        return False
    order = np.argsort(~is_two_valued)
    gram = gram[np.ix_(order, order)]
    # Rare levels make the sample singular.
    gram.flat[:: column_count + 1] += 1e-10 * (1 + gram.diagonal())
    residual_norms = np.linalg.cholesky(gram).diagonal()[two_valued_count:]
    return bool(residual_norms.min() < _MAX_RESIDUAL * len(sample) ** 0.5)
