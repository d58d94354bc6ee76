"""The calls in a formula whose value depends on a whole column, and the sketch that each needs."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_count
from logitcore.errors import DataError
from logitcore.formula.expression import Expression
from logitcore.formula.summaries import apply_frequencies
from logitcore.formula.syntax import assign_node_keys, get_column_name, parse_expression
from logitcore.formula.whole_table import Hooks
from logitcore.out_of_core.order_statistics import QuantileSketch
from logitcore.out_of_core.sketches import Distribution, FrequencySketch, MomentSketch, Sketch
lazy from logitcore.formula import transforms

# Takes the column's values in the retained rows. None means that the call needs no statistic.
type SketchFactory = Callable[[Distribution], Sketch[Any]] | None
# Takes a call's node key, its column and its sketch, and returns the column's replacement.
type Substitution = Callable[
    [int, Distribution, Callable[[Distribution], Sketch[Any]]], Distribution
]

_HINT = "Compute it as a column of the table first"


@dataclass(frozen=True, eq=False)
class CallHooks:
    """Hooks of `Program` that fit each stateful call on a replacement of its column."""

    substitute: Substitution
    states: dict[int, dict[str, Any]]
    frequencies: Floats  # of the rows that the code is evaluated on

    @property
    def by_name(self) -> Hooks:
        return {"_bind_state": self.bind_state, "_apply_frequencies": self.bind_summary}

    def bind_state(self, name: str, key: int) -> Callable[..., Any]:
        if name in ("min", "max"):
            return self.bind_summary(transforms.NAMESPACE[name], name, key)
        bind = partial(transforms.bind_state, name, self.states.setdefault(key, {}))
        if name not in _TRANSFORM_PLANS:
            return bind(None)

        def apply_transform(x: Any, *arguments: Any, **keywords: Any) -> Any:
            transforms.check_basis_width(name, arguments, keywords)
            if (make_sketch := _TRANSFORM_PLANS[name](*arguments, **keywords)) is not None:
                if (column := self._read_column(x)) is None:
                    raise ValueError(f"in a partitioned table, {name}() takes one column. {_HINT}")
                values, frequencies = self.substitute(key, column, make_sketch)
                bind(frequencies)(values, *arguments, **keywords)
            return bind(None)(x, *arguments, **keywords)

        return apply_transform

    def bind_summary(self, function: Callable[..., Any], name: str, key: int) -> Callable[..., Any]:
        owner = getattr(function, "__self__", None)
        is_method = isinstance(owner, np.ndarray | pd.Series)

        def compute_summary(*arguments: Any, **keywords: Any) -> Any:
            x: Any
            x, *options = (owner, *arguments) if is_method else arguments or (None,)
            if (column := self._read_column(x)) is None:  # `check_summaries` refuses a summary.
                return function(*arguments, **keywords)
            make_sketch = _plan_summary(name.removeprefix("nan"), options, keywords)
            if column.values.dtype.kind == "O" and name != "mode":
                raise ValueError(f"in a partitioned table, {name}() takes only numbers. {_HINT}")
            values, frequencies = self.substitute(key, column, make_sketch)
            if len(column.values) < len(x):  # Some functions do not skip missing values.
                values, frequencies = np.append(values, np.nan), np.append(frequencies, 0)
            replacement = pd.Series(values) if isinstance(x, pd.Series) else values
            if is_method:
                weighted = apply_frequencies(getattr(replacement, name), name, frequencies)
                return weighted(*options, **keywords)
            return apply_frequencies(function, name, frequencies)(replacement, *options, **keywords)

        return compute_summary

    def _read_column(self, x: Any) -> Distribution | None:
        """Return the non-missing values of a column or of a subset of its rows."""
        if isinstance(x, pd.Series) and x.index.dtype.kind == "i" and x.index.name is None:
            frequencies = self.frequencies[x.index]  # A subset keeps its row indices.
        elif isinstance(x, np.ndarray) and x.shape == self.frequencies.shape:
            frequencies = self.frequencies
        else:
            return None
        if (is_present := np.asarray(pd.notna(x))).all():
            return Distribution(np.asarray(x), frequencies)
        return Distribution(np.asarray(x[is_present]), frequencies[is_present])


def find_inner_keys(code: str, key: int) -> set[int]:
    """Return the keys of the nodes whose values the call at `key` takes."""
    node, keys = _find_node(code, key)
    return {keys[x] for x in ast.walk(node) if x in keys} - {key}


def check_summaries(expression: Expression, exact_keys: Collection[int]) -> None:
    """Raise DataError for a summary of rows, unless it takes them through calls in `exact_keys`."""
    keys = assign_node_keys(parse_expression(expression.code))

    def reads_rows(node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and keys[node] in exact_keys:
            function = ast.unparse(node.func)
            if function not in _TRANSFORM_PLANS:  # A transform returns rows.
                is_method = (
                    isinstance(node.func, ast.Attribute) and function != f"np.{node.func.attr}"
                )
                return any(map(reads_rows, [*node.args[0 if is_method else 1 :], *node.keywords]))
        if (name := get_column_name(node)) is not None:
            return name in expression.inputs
        return any(map(reads_rows, ast.iter_child_nodes(node)))

    for node, key in keys.items():
        if key in expression.summaries and reads_rows(node):
            raise make_summary_error(expression, key)


def make_summary_error(expression: Expression, key: int) -> DataError:
    return DataError(
        f"{ast.unparse(_find_node(expression.code, key)[0])} in {expression.name!r} needs all rows"
        f" at once, but the table is partitioned. {_HINT}"
    )


def _find_node(code: str, key: int) -> tuple[ast.expr, dict[ast.expr, int]]:
    """Return the node at `key`, and the keys of all nodes."""
    keys = assign_node_keys(parse_expression(code))
    return list(keys)[key], keys


def _plan_moments(*_arguments: Any, **_keywords: Any) -> SketchFactory:
    return lambda _: MomentSketch(2)


def _plan_polynomials(degree: int = 1, raw: bool = False) -> SketchFactory:
    return None if raw else lambda _: MomentSketch(degree + 1)


def _plan_knots(
    count: int, lower_bound: Any = None, upper_bound: Any = None, **_: Any
) -> SketchFactory:
    if count <= 0 and lower_bound is not None and upper_bound is not None:
        return None
    bounds = (
        -np.inf if lower_bound is None else float(lower_bound),
        np.inf if upper_bound is None else float(upper_bound),
    )
    probabilities = np.arange(1, count + 1) / max(1, count + 1)
    return partial(QuantileSketch.from_sample, probabilities=probabilities, bounds=bounds)


def _plan_natural_spline(df: int | None = None, knots: Any = None, **bounds: Any) -> SketchFactory:
    return _plan_knots(0 if df is None else check_count("df", df) - 1, **bounds)


def _plan_b_spline(
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    **bounds: Any,
) -> SketchFactory:
    return _plan_knots(df - degree - include_intercept if df else 0, **bounds)


def _plan_cubic_spline(
    name: str,
    df: int | None = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    constraints: Any = None,
    **_: Any,
) -> SketchFactory:
    if knots is None or isinstance(constraints, str):  # Its knots are quantiles of distinct values.
        raise ValueError(
            f"{name}() with df= or constraints='center' needs all rows at once, but the table is"
            " partitioned. Pass knots=, or use ns() or bs()"
        )
    return _plan_knots(0, lower_bound, upper_bound)


def _plan_summary(
    name: str, options: Sequence[Any], keywords: Mapping[str, Any]
) -> Callable[[Distribution], Sketch[Any]]:
    if name in ("mean", "var", "std"):
        return lambda _: MomentSketch(2)
    if name == "mode":
        return lambda _: FrequencySketch()
    probabilities: Any = [0.5] * (name == "median")
    if name in ("quantile", "percentile"):
        probabilities = options[0] if options else keywords.get("q", 0.5)
        probabilities = np.divide(probabilities, 100 if name == "percentile" else 1)
    return partial(QuantileSketch.from_sample, probabilities=np.ravel(probabilities).clip(0, 1))


# Each takes the arguments of the transform of this name, after its column.
_TRANSFORM_PLANS: dict[str, Callable[..., SketchFactory]] = {
    **dict.fromkeys(("center", "scale", "standardize"), _plan_moments),
    **{name: partial(_plan_cubic_spline, name) for name in ("cc", "cr", "cs")},
    "poly": _plan_polynomials,
    "ns": _plan_natural_spline,
    "bs": _plan_b_spline,
}
