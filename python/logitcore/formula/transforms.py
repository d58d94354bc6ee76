"""The functions that a formula may call: formulaic's, with support for weights, and ns().

`_state` is the documented parameter of formulaic's stateful transforms. Saved results store it.
"""

import builtins
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.cast import as_columns
from numpy.typing import ArrayLike

from logitcore._utils import task_context
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.validation import check_count
from logitcore.formula.splines import compute_natural_basis, compute_quantile_knots

# A transform's fitted state. It is empty on the first call, and read-only afterwards.
type State = dict[str, Any]


class _PartitionOfUnity(dict[int, Floats]):
    """Basis columns that sum to 1 in each row, and therefore span the intercept."""


def ns(
    x: ArrayLike,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    _state: State,
    _frequencies: Floats | None,
    _rows: Indices | None = None,
) -> dict[int, Floats]:
    """Build a natural cubic spline basis with `df` columns, or with the given inner knots.

    The boundary knots default to the range of `x`. They are fitted to `_rows`, or to all rows.
    """
    points = np.asarray(x, dtype=float)
    if not _state:
        if (df is None) == (knots is None):
            raise ValueError("pass either df or knots, as in ns(x, 3)")
        sample = points if _rows is None else points[_rows]
        lowest = float(sample.min() if lower_bound is None else lower_bound)
        highest = float(sample.max() if upper_bound is None else upper_bound)
        if knots is None:
            inside = (lowest <= sample) & (sample <= highest)
            frequencies = None if _frequencies is None else _frequencies[inside]
            inner = compute_quantile_knots(sample[inside], check_count("df", df) - 1, frequencies)
        else:
            inner = np.sort(np.ravel(knots))
        if not (lowest < highest and np.all((lowest < inner) & (inner < highest))):
            raise ValueError(
                f"the inner knots {inner.tolist()} must lie strictly between the minimum,"
                f" {lowest}, and the maximum, {highest}. Lower df, or pass knots="
            )
        _state["knots"] = [lowest, *inner.tolist(), highest]
    return dict(enumerate(compute_natural_basis(points, _state["knots"]).T, start=1))


def bs(
    x: ArrayLike,
    df: int | None = None,
    knots: ArrayLike | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    *,
    _state: State,
    _frequencies: Floats | None,
    **bounds: Any,
) -> Any:
    points = np.asarray(x, dtype=float)
    if not _state and df and knots is None and (count := df - degree - include_intercept) > 0:
        # As in R, values outside the bounds do not count.
        clipped = points.clip(bounds.get("lower_bound", -np.inf), bounds.get("upper_bound"))
        if (inside := points == clipped).any():
            frequencies = None if _frequencies is None else _frequencies[inside]
            df, knots = None, compute_quantile_knots(points[inside], count, frequencies)
    if task_context.get_current():  # A study must predict rows beyond its training rows' range.
        bounds.setdefault("extrapolation", "extend")
    basis = TRANSFORMS["bs"](points, df, knots, degree, include_intercept, _state=_state, **bounds)
    return _PartitionOfUnity(basis) if include_intercept else basis


def scale(
    x: ArrayLike,
    center: float = True,
    scale: float = True,
    ddof: float = 1,
    *,
    _state: State,
    _frequencies: Floats | None,
) -> Any:
    points = np.asarray(x, dtype=float)
    if _frequencies is not None:
        if center is True:
            center = np.average(points, axis=0, weights=_frequencies)
        if scale is True:
            scale = np.sqrt(_frequencies @ (points - center) ** 2 / (_frequencies.sum() - ddof))
    return TRANSFORMS["scale"](points, center, scale, ddof, _state=_state)


def standardize(
    x: ArrayLike, center: float = True, rescale: float = True, ddof: float = 0, **keywords: Any
) -> Any:
    return scale(x, center, rescale, ddof, **keywords)


def poly(
    x: ArrayLike, degree: int = 1, raw: bool = False, *, _state: State, _frequencies: Floats | None
) -> Any:
    """Build polynomials that are orthonormal under `_frequencies`, in formulaic's state format."""
    points = np.asarray(x, dtype=float)
    if _frequencies is not None and not raw and not _state:
        centers: dict[int, float] = {}
        norms: dict[int, float] = {}
        previous, current = np.zeros_like(points), np.ones_like(points)
        for k in range(degree + 1):
            norms[k] = _frequencies @ current**2
            centers[k] = _frequencies @ (points * current**2) / norms[k]
            ratio = norms[k] / norms[k - 1] if k else 0
            previous, current = current, (points - centers[k]) * current - ratio * previous
        _state.update(alpha=centers, norms2=norms)
    return TRANSFORMS["poly"](points, degree, raw, _state=_state)


_WEIGHTED_TRANSFORMS: dict[str, Callable[..., Any]] = {
    "ns": ns,
    "bs": bs,
    "poly": poly,
    "scale": scale,
    "center": partial(scale, scale=False),
    "standardize": standardize,
}
BASES = ("bs", "cc", "cr", "cs", "ns", "poly")
MAX_BASIS_COLUMNS = 1000
_BUILTINS = ("bool", "float", "int", "len", "list", "max", "min", "range", "str", "sum")
# C() and Q() are part of the syntax; lag() needs other rows; hashed() merges levels silently.
_EXCLUDED_TRANSFORMS = ("C", "Q", "lag", "hashed")

NAMESPACE: dict[str, Any] = {
    **{name: getattr(builtins, name) for name in _BUILTINS},
    **{name: TRANSFORMS[name] for name in TRANSFORMS if name not in _EXCLUDED_TRANSFORMS},
    **_WEIGHTED_TRANSFORMS,
    "abs": np.abs,
    "exp10": partial(np.power, 10.0),  # formulaic's computes x ** 10
    "round": np.round,
    "sqrt": np.sqrt,
}


def bind_state(
    name: str, state: State, frequencies: Floats | None, rows: Indices | None = None
) -> Callable[..., Any]:
    """Return the function `name`. A stateful transform is bound to the state of one call.

    With `rows`, the state is fitted to those rows, which `frequencies` then refer to.
    """
    function: Callable[..., Any] = NAMESPACE[name]
    if name not in _WEIGHTED_TRANSFORMS and name not in BASES:
        return function

    def apply_transform(x: Any, *arguments: Any, **keywords: Any) -> Any:
        check_basis_width(name, arguments, keywords)

        def evaluate(values: Any, row_frequencies: Floats | None) -> Any:
            weighting = {"_frequencies": row_frequencies} if name in _WEIGHTED_TRANSFORMS else {}
            return function(values, *arguments, **keywords, **weighting, _state=state)

        if rows is not None:
            if function is ns:  # It skips the evaluation on `rows`.
                keywords["_rows"] = rows
                return evaluate(x, frequencies)
            evaluate(np.asarray(x)[rows], frequencies)
            return evaluate(x, None)
        # The state is fitted on the non-missing rows. The other rows evaluate to NaN.
        if not state and np.ndim(x) == 1 and not (is_present := np.asarray(pd.notna(x))).all():
            evaluate(x[is_present], None if frequencies is None else frequencies[is_present])
            return evaluate(x, None)
        return evaluate(x, frequencies)

    return apply_transform


def check_basis_width(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
    widths = (*arguments[:1], keywords.get("df"), keywords.get("degree"))
    width = max((float(k) for k in widths if isinstance(k, Real)), default=0)
    if name in BASES and width > MAX_BASIS_COLUMNS:
        raise ValueError(f"the limit is {MAX_BASIS_COLUMNS} columns; lower df or the degree")


def split_columns(value: Any) -> tuple[tuple[str, ...], list[Floats], bool] | None:
    """Return the fields of `Basis` for a value that has several columns, and None otherwise."""
    if not isinstance(value, dict | pd.DataFrame) and getattr(value, "ndim", 1) != 2:
        return None
    by_field = as_columns(value)
    columns = [np.asarray(column, dtype=float) for column in by_field.values()]
    return tuple(map(str, by_field)), columns, isinstance(value, _PartitionOfUnity)
