"""The whole table's statistics for the encoder: medians, scales, knots and formula summaries.

A fit on the retained rows requests them, and a pass computes them. A statistic of a column that
depends on another statistic, as in `scale(x.fillna(x.median()))`, waits for the next pass.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.data.rows import is_missing
from logitcore.data.values import CategoricalColumn, Values, as_numbers
from logitcore.errors import DataError
from logitcore.formula.expression import Expression
from logitcore.formula.imputation import Imputation
from logitcore.formula.summaries import compute_quantiles
from logitcore.formula.whole_table import Hooks
from logitcore.out_of_core.order_statistics import QuantileSketch
from logitcore.out_of_core.row_reader import RowReader
from logitcore.out_of_core.sketches import Distribution, Sketch
from logitcore.out_of_core.stateful_calls import CallHooks, find_inner_keys, make_summary_error
from logitcore.out_of_core.table_summary import TableSummary
from logitcore.partitions import Frame

MAX_CELL_COUNT = 2**21  # of all quantiles in a pass
_MIN_CELL_COUNT = 16  # of each quantile
_PROVISIONAL_ROW_COUNT = 256
_MEDIAN_KEY = -1


class Site(NamedTuple):
    """A call in a factor's code or, with the key `_MEDIAN_KEY`, the median of a variable."""

    code: str
    key: int


@dataclass(eq=False)
class ColumnStatistics:
    """The `WholeTable` of the retained rows. A statistic that it lacks becomes a request."""

    summary: TableSummary
    weight_scale: float
    distributions: dict[Site, Distribution] = field(default_factory=dict)
    requests: dict[Site, Sketch[Any]] = field(default_factory=dict)
    provisional: dict[Site, Distribution] = field(default_factory=dict)  # from the retained rows

    @property
    def observation_count(self) -> float:
        return max(self.summary.row_count, self.summary.frequency_sum * self.weight_scale)

    @property
    def frequency_scale(self) -> float:
        """As in memory, frequencies with a mean below 1 are scaled to a mean of 1."""
        return self.observation_count / self.summary.frequency_sum

    def get_fill_value(self, name: str, values: Values) -> Hashable:
        if not (is_present := ~is_missing(values)).any():
            return 0.0
        if isinstance(values, CategoricalColumn):
            return values.levels[self.summary.sum_by_level(name, values.levels).argmax()]
        numbers = as_numbers(values, name)[is_present]
        plan = partial(QuantileSketch.from_sample, probabilities=np.array([0.5]), rescales=True)
        column = Distribution(numbers, np.ones(len(numbers)))
        numbers, frequencies = self._substitute(name, _MEDIAN_KEY, column, plan)
        return float(compute_quantiles(numbers, 0.5, frequencies))

    def build_hooks(
        self, code: str, states: dict[int, dict[str, Any]], frequencies: Floats
    ) -> Hooks:
        return CallHooks(partial(self._substitute, code), states, frequencies).by_name

    def find_keys(self, code: str) -> set[int]:
        """Return the keys of the stateful calls in `code` that a fit has reached."""
        return {site.key for site in self.provisional if site.code == code}

    def plan_pass(
        self,
        reader: RowReader,
        expressions: Mapping[str, Expression],
        imputation: Imputation | None,
    ) -> StatisticsPass:
        """Return the pass for the requests that depend on no other. `expressions` are by code."""
        sketches = {
            site: sketch
            for site, sketch in self.requests.items()
            if site.key == _MEDIAN_KEY
            or not any(Site(site.code, k) in self.requests for k in find_inner_keys(*site))
        }
        quantiles = {k: x for k, x in sketches.items() if isinstance(x, QuantileSketch)}
        bracket_count = max(1, sum(len(x.brackets) for x in quantiles.values()))
        cell_count = max(_MIN_CELL_COUNT, MAX_CELL_COUNT // bracket_count)
        sketches |= {k: replace(x, max_cell_count=cell_count) for k, x in quantiles.items()}
        return StatisticsPass(
            reader,
            sketches,
            {x.code: expressions[x.code] for x in sketches if x.key != _MEDIAN_KEY},
            imputation,
            self.provisional | self.distributions,
            self.weight_scale,
            self.frequency_scale,
        )

    def store_results(self, completed: StatisticsPass, summaries: Mapping[Site, Any]) -> None:
        """Keep each result. A quantile that needs another pass stays a request."""
        self.requests.clear()
        for site, sketch in completed.sketches.items():
            result: Distribution | Sketch[Any] = Distribution(np.zeros(0), np.zeros(0))
            if site in summaries:
                result = sketch.finish(summaries[site])
            if isinstance(result, Distribution):
                self.distributions[site] = result
            else:
                self.requests[site] = result

    def _substitute(
        self, code: str, key: int, column: Distribution, plan: Callable[[Distribution], Sketch[Any]]
    ) -> Distribution:
        if (site := Site(code, key)) in self.distributions:
            return self.distributions[site]
        if site not in self.requests:
            self.requests[site] = plan(column)
        values = column.values[:: max(1, len(column.values) // _PROVISIONAL_ROW_COUNT)]
        values = values.copy() if len(values) else np.arange(2.0)
        self.provisional[site] = Distribution(values, np.ones(len(values)))
        return self.provisional[site]


@dataclass(frozen=True, eq=False)
class StatisticsPass:
    """It is sent to the workers."""

    reader: RowReader
    sketches: Mapping[Site, Sketch[Any]]
    expressions: Mapping[str, Expression]  # by code, without their state
    imputation: Imputation | None
    replacements: Mapping[Site, Distribution]
    weight_scale: float
    frequency_scale: float

    @property
    def variable_names(self) -> set[str]:
        medians = {site.code for site in self.sketches if site.key == _MEDIAN_KEY}
        return medians.union(*[x.inputs for x in self.expressions.values()])

    def summarize_partition(self, frame: Frame, _index: int) -> dict[Site, Any]:
        if not len(frame) or not len((inputs := self.reader.read(frame)).index):
            return {}
        frequencies = (
            np.ones(len(inputs.index)) if inputs.frequencies is None else inputs.frequencies
        )
        variables, columns = inputs.take_variables(self.variable_names), {}
        for site in self.sketches:
            if site.key == _MEDIAN_KEY:
                numbers = as_numbers(variables[site.code], site.code)
                rows = ~is_absent if (is_absent := np.isnan(numbers)).any() else slice(None)
                columns[site] = Distribution(numbers[rows], frequencies[rows] * self.weight_scale)
        if self.imputation is not None:
            variables = self.imputation.fill_variables(variables)
        for expression in self.expressions.values():
            columns |= self._capture_columns(expression, variables, frequencies)
        return {k: self.sketches[k].summarize(*x) for k, x in columns.items() if len(x.values)}

    def merge_summaries(self, first: dict[Site, Any], second: dict[Site, Any]) -> dict[Site, Any]:
        shared = [site for site in first if site in second]
        return first | second | {k: self.sketches[k].merge(first[k], second[k]) for k in shared}

    def check_row_wise(self, variables: Mapping[str, Values]) -> None:
        """Raise DataError if a call's column depends on other rows, as in `x.diff().mean()`."""
        for expression in self.expressions.values():
            rows = np.arange(len(variables[next(iter(expression.inputs))]))
            whole, *halves = [
                self._capture_columns(
                    expression, {k: variables[k][x] for k in expression.inputs}, np.ones(len(x))
                )
                for x in (rows, rows[::2][::-1], rows[1::2])
                if len(x)
            ]
            for site, column in whole.items():
                expected = np.sort(column.values)
                values = np.sort(np.concatenate([half[site].values for half in halves]))
                is_equal = np.array_equal(values, expected)
                if values.shape == expected.shape and values.dtype.kind == "f" and not is_equal:
                    is_equal = np.allclose(values, expected, 0, 1e-12 * np.abs(expected).max())
                if not is_equal:
                    raise make_summary_error(expression, site.key)

    def _capture_columns(
        self, expression: Expression, variables: Mapping[str, Values], frequencies: Floats
    ) -> dict[Site, Distribution]:
        """Evaluate `expression` until each of its calls in `sketches` has received its column."""
        pending, columns = {x for x in self.sketches if x.code == expression.code}, {}

        def capture_column(key: int, column: Distribution, _plan: object) -> Distribution:
            if (site := Site(expression.code, key)) in pending:
                columns[site] = column
                pending.remove(site)
            if not pending:
                raise DataError("the remaining code needs no evaluation")
            return self.replacements[site]

        hooks = CallHooks(capture_column, {}, frequencies * self.frequency_scale)
        try:
            expression.evaluate(variables, hooks=hooks.by_name)
        except DataError:
            if pending:
                raise
        return columns
