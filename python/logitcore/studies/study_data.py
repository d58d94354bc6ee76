"""The input table, split into training and held-out rows in its original format.

Each method preprocesses its own training rows, which prevents leakage from held-out rows.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray
lazy from scipy import sparse

from logitcore._utils.array_types import Floats, Indices, Integers
from logitcore.data import arrow, polars
from logitcore.data.sparse import is_sparse
from logitcore.data.table import Table, read_table
from logitcore.data.values import CategoricalColumn, Values, as_labels, match_levels
from logitcore.data.weights import WEIGHT_KEYWORDS
from logitcore.errors import DataError
from logitcore.formula import Encoder
from logitcore.formula.factors import CategoricalFactor
from logitcore.model import MatrixUse, MethodTraits, Model, ModelOptions
from logitcore.model.partition import Observations, RowSubset
from logitcore.model.random_term_checks import has_constant_outcomes
from logitcore.studies.cluster_errors import Clusters
from logitcore.studies.resampling import Split
lazy from logitcore.formula.parser import specify_model
lazy from logitcore.formula.random_syntax import split_random_terms

type Rows = pd.DataFrame | NDArray[Any] | sparse.csr_array
_PER_ROW_KEYWORDS = (*WEIGHT_KEYWORDS, "trials", "offset")


@dataclass(frozen=True, eq=False)
class StudyData:
    """The rows that the full-data model uses."""

    formula: str | None
    table: Rows
    arguments: Mapping[str, Any]  # y and the per-row keywords: values, or the names of columns
    options: Mapping[str, object]  # the other shared keywords
    encoder: Encoder
    random_encoders: tuple[Encoder, ...]  # of the covariates of random terms
    group_variables: tuple[tuple[str, ...], ...]  # by random term
    has_finite_variances: bool  # whether there are random terms, and all have a finite variance
    outcome_columns: tuple[str, ...]
    observations: Observations
    event: str
    event_label: Hashable
    levels: tuple[Hashable, ...] | None  # None if the outcome is binomial
    clusters: Clusters | None  # by row; None without random terms

    @classmethod
    def build(cls, X: object, y: object, options: ModelOptions) -> tuple[Self, Model]:
        """Also return the full-data model, which validates the arguments and selects the rows."""
        if options.get("survey") is not None:
            raise ValueError(
                "survey= is not supported in a study, as resampling rows ignores the strata and"
                " clusters; select the domain's rows and pass sampling_weights="
            )
        traits = MethodTraits(matrix_use=MatrixUse.NEVER, allows_random_terms=True)
        model = Model.build(X, y, options, traits)
        data, formula = model.data, X if isinstance(X, str) else None
        source_data = polars.as_pandas(X if formula is None else y)
        row_indices = np.arange(len(data.input_index)) if data.rows is None else data.rows
        shared: dict[str, Any] = {k: v for k, v in options.items() if k != "threads"}
        arguments = {k: shared.pop(k) for k in _PER_ROW_KEYWORDS if shared.get(k) is not None}
        outcome_columns: tuple[str, ...] = (y,) if isinstance(y, str) else ()
        table = read_table(source_data, "X")
        if formula is None:
            arguments["y"] = y
        else:
            reserved = [name for name in arguments.values() if isinstance(name, str)]
            outcome = specify_model(formula, table, reserved)[0].outcome
            outcome_columns = outcome.variables if outcome else ()
            if outcome_columns == (data.outcome,):
                arguments["y"] = data.outcome
        study_data = cls(
            formula,
            _extract_rows(source_data, table, data.encoder, data.rows),
            {name: _take_rows(_strip_index(x), row_indices) for name, x in arguments.items()},
            shared,
            data.encoder,
            tuple(term.encoder for term in model.spec.random_terms),
            tuple(term.grouping.variables for term in model.spec.random_terms),
            bool(model.random_terms)
            and not any(has_constant_outcomes(x, model.response) for x in model.random_terms),
            outcome_columns,
            Observations.from_response(
                model.likelihood.response, data.has_sampling_weights, len(model.family.levels)
            ),
            data.event,
            data.outcome_labels[1],
            None if model.family.is_binomial else model.family.levels,
            Clusters.from_terms(model.random_terms),
        )
        if data.has_proportion_outcome:
            return study_data.replace_proportions(data.response_values), model
        return study_data, model

    def replace_proportions(self, counts: Floats) -> Self:
        """Substitute `counts`, as a subset whose proportions are all 0 or 1 would be misread."""
        if (column := self.arguments.get("y")) is None:
            raise DataError("a study resamples counts, so a proportion must be a column")
        if not isinstance(column, str):
            return replace(self, arguments={**self.arguments, "y": counts})
        table = _set_column(self.table.copy(), self._columns.get_column_index(column), counts)
        return replace(self, table=table)

    def check_divisible(self) -> None:
        if "trials" in self.arguments and "y" not in self.arguments:
            raise DataError("trials are resampled one by one, so the outcome must be a column")

    @cached_property
    def model_variables(self) -> set[str]:
        """The columns that a prediction reads, apart from the argument `offset`."""
        return self._covariates.union(*self.group_variables)

    def get_row_labels(self, rows: Indices) -> pd.Index:
        """Return the index of the training table of `rows`."""
        is_frame = isinstance(self.table, pd.DataFrame)
        return self._columns.index.take(rows) if is_frame else pd.RangeIndex(len(rows))

    def code_group_labels(self) -> Self:
        """Replace the groups' labels by codes, which a split's `copy_indices` make distinct."""
        assert isinstance(self.table, pd.DataFrame)
        for names in self.group_variables:
            if self._pure_group_variables.isdisjoint(names):
                raise DataError(
                    f"{':'.join(names)!r} defines both groups and a predictor, so the copies of a"
                    " resampled group cannot be distinct groups; give the groups their own column"
                )
        table = self.table.copy(deep=False)
        for name in self._pure_group_variables:
            codes = as_labels(self._columns.read(name)).codes.astype(np.int64)
            _set_column(table, self._columns.get_column_index(name), np.unique_inverse(codes)[1])
        return replace(self, table=table)

    def drop_random_terms(self, formula: Any, table: Any) -> tuple[str, Rows]:
        """Return the arguments of the fixed effects, in which a `.` still excludes the groups."""
        fixed_formula = split_random_terms(formula)[0]
        is_group = np.isin(list(map(str, table.columns)), list(self._pure_group_variables))
        return fixed_formula, table.loc[:, ~is_group]

    def select_training(
        self, split: Split, fixed: Mapping[str, object]
    ) -> tuple[object, object, dict[str, object]]:
        """Return a model function's first two arguments, and its keywords not in `fixed`."""
        subset = split.training
        table = _take_rows(self.table, subset.rows)
        arguments = {name: _take_rows(x, subset.rows) for name, x in self.arguments.items()}
        if split.copy_indices is not None:
            # Each copy of a group gets a code that no test row has, so predictions are marginal.
            code_offsets = (split.copy_indices + 1) * self.table.shape[0]
            for index in map(self._columns.get_column_index, self._pure_group_variables):
                _set_column(table, index, table.iloc[:, index].to_numpy() + code_offsets)
        if split.is_divided:
            for name, values in self._compute_subset_counts(subset).items():
                column = arguments[name]
                if isinstance(column, str) and column not in self.model_variables:
                    table = _set_column(table, self._columns.get_column_index(column), values)
                else:
                    arguments[name] = values
        y = arguments.pop("y", None)
        # A column that only an overridden keyword names must not become a predictor.
        overridden = _get_column_names(self.arguments[k] for k in arguments.keys() & fixed.keys())
        table = self._drop_columns(table, overridden - _get_column_names(fixed.values()))
        first, second = (table, y) if self.formula is None else (self.formula, table)
        keywords = {**self.options, **arguments}
        return first, second, {k: v for k, v in keywords.items() if k not in fixed}

    def select_held_out(
        self, rows: Indices, training: RowSubset
    ) -> tuple[Rows, dict[str, object], bool]:
        """Return the predictors, `predict`'s keywords, and whether a level is unseen.

        A level absent from the training rows is replaced by their most frequent level.
        """
        new, has_unseen = _take_rows(self._predictors, rows), False
        for names, codes in self._categories.values():
            sizes = self.observations.compute_weighted_counts(training).sum(axis=1)
            training_codes, new_codes = codes[training.rows], codes[rows]
            level_weights = np.bincount(training_codes, sizes, minlength=new_codes.max() + 1)
            if (is_unseen := (level_weights[new_codes] == 0) & (new_codes > 0)).any():
                has_unseen = True
                modal_row = training.rows[(training_codes == level_weights.argmax()).argmax()]
                donor_rows = np.where(is_unseen, modal_row, rows)
                imputed = read_table(_take_rows(self.table, donor_rows), "X")
                for name in names:
                    column = imputed.get_column(imputed.get_column_index(name))
                    new = _set_column(new, read_table(new, "X").get_column_index(name), column)
        if (
            not isinstance(new, pd.DataFrame)
            and len(names := self.encoder.array_names or ()) < new.shape[1]
        ):
            new = new[:, list(map(self._columns.get_column_index, names))]
        offset = self.arguments.get("offset")
        is_in_table = offset is None or (isinstance(offset, str) and isinstance(new, pd.DataFrame))
        if isinstance(offset, str):
            offset = self._columns.read(offset)
        return new, {} if is_in_table else {"offset": _take_rows(offset, rows)}, has_unseen

    def list_incomplete_factors(self, rows: Indices) -> list[str]:
        """Return the names of the factors and their inputs that lack a level in `rows`."""
        return [
            name
            for name, (_, codes) in self._categories.items()
            if not np.bincount(codes[rows], minlength=codes.max() + 1)[1:].all()
        ]

    def has_constant_column(self, rows: Indices) -> bool:
        """Return whether a variable is constant in `rows` but not in the full table."""
        if (matrix := self._sparse_variables) is not None:
            return _count_constant_columns(matrix[rows]) > self._sparse_constant_count
        columns, first_rows = self._nonconstant_columns, rows[:64]  # These rule out most columns.
        return any(_is_constant(x[first_rows]) and _is_constant(x[rows]) for x in columns)

    def _compute_subset_counts(self, subset: RowSubset) -> dict[str, NDArray[Any]]:
        sizes = subset.counts.sum(axis=1)
        keywords = [keyword for keyword in WEIGHT_KEYWORDS if keyword in self.arguments]
        if "trials" not in self.arguments:
            return dict.fromkeys(keywords, sizes)
        counts = {"y": subset.counts[:, 1], "trials": sizes}
        if self.observations.weights is None:
            counts |= dict.fromkeys(keywords, np.ones_like(sizes))  # `trials` includes the weights.
        return counts

    @property
    def _columns(self) -> Table:
        return read_table(self.table, "X")

    @cached_property
    def _covariates(self) -> set[str]:
        names = {x for encoder in (self.encoder, *self.random_encoders) for x in encoder.variables}
        return names.union(self.encoder.offset_variables)

    @cached_property
    def _pure_group_variables(self) -> set[str]:
        """The grouping variables that are not also covariates."""
        return self.model_variables - self._covariates

    @cached_property
    def variables(self) -> dict[str, Values]:
        """The predictors, or only the categorical ones of a sparse table."""
        columns, encoder = self._columns, self.encoder
        names = encoder.variables if columns.sparse is None else encoder.categorical_factors
        random_names = [name for x in self.random_encoders for name in x.variables]
        variables = {name: columns.read(name) for name in (*names, *random_names)}
        return encoder.imputation.add_missing_levels(variables) if encoder.imputation else variables

    @cached_property
    def _sparse_variables(self) -> sparse.csr_array | None:
        columns = self._columns.sparse
        return None if columns is None else columns.select(self.encoder.variables).matrix

    @cached_property
    def _sparse_constant_count(self) -> int:
        return _count_constant_columns(self._sparse_variables)

    @cached_property
    def _nonconstant_columns(self) -> list[NDArray[Any]]:
        variables = self.variables.values()
        columns = (x.codes if isinstance(x, CategoricalColumn) else x for x in variables)
        return [column for column in columns if not _is_constant(column)]

    @cached_property
    def _predictors(self) -> Rows:
        return self._drop_columns(self.table, self.outcome_columns)

    def _drop_columns(self, table: Rows, names: Iterable[str]) -> Rows:
        """Drop those of `names` that are not predictors. An array keeps its column positions."""
        predictors = self.model_variables
        indices = [self._columns.get_column_index(name) for name in names if name not in predictors]
        if not indices or not isinstance(table, pd.DataFrame):
            return table
        return table.iloc[:, np.delete(np.arange(table.shape[1]), indices)]

    @cached_property
    def _categories(self) -> dict[str, tuple[tuple[str, ...], Integers]]:
        """For each categorical encoding, its source variables and every row's level code.

        Codes start at 1. Code 0 is a missing value that the formula handles.
        """
        categories: dict[str, tuple[tuple[str, ...], CategoricalColumn]] = {}
        for factor in (
            f for x in (self.encoder, *self.random_encoders) for f in x.factors.values()
        ):
            names, expression = factor.coding.variables, factor.expression
            for name, levels in expression.inputs.items() if expression else ():
                if levels is not None:
                    categories[name] = (name,), match_levels(self.variables[name], levels, name)
            if isinstance(factor, CategoricalFactor):
                values: Any = self.variables[names[0]]
                if expression is not None:
                    values = expression.evaluate(self.variables)
                labels = match_levels(values, factor.levels, names[0])
                categories[factor.coding.name] = names, labels
        return {key: (names, labels.codes + 1) for key, (names, labels) in categories.items()}


def _extract_rows(
    source_data: object, table: Table, encoder: Encoder, row_indices: Indices | None
) -> Rows:
    column_indices = range(len(table.names))
    rows: Rows
    if table.sparse is not None:
        rows = table.sparse.matrix
    elif isinstance(source_data, np.ndarray) and table.is_array:
        rows = np.asarray(source_data)
    elif table.is_array:
        rows = np.column_stack([table.get_column(column_index) for column_index in column_indices])
    elif isinstance(source_data, pd.DataFrame):
        rows = source_data.copy(deep=False)
    else:
        rows = pd.DataFrame(dict(enumerate(map(table.get_column, column_indices))), table.index)
        rows.columns = pd.Index(table.names)
    if not table.is_array:
        # In a small subset, a high-cardinality text column would be detected as an identifier.
        for name in encoder.variables:
            values = table.read(name)
            if isinstance(values, CategoricalColumn) and not (
                values.is_declared or values.is_boolean
            ):
                column = pd.Categorical.from_codes(values.codes, pd.Index(values.levels))
                rows = _set_column(rows, table.get_column_index(name), column)
    return rows if row_indices is None else _take_rows(rows, row_indices)


def _get_column_names(arguments: Iterable[object]) -> set[str]:
    return {argument for argument in arguments if isinstance(argument, str)}


def _strip_index(vector: object) -> Any:
    """Return `vector`, which is already aligned with the table, without its index."""
    vector = polars.as_pandas(arrow.as_pandas(vector))
    if isinstance(vector, pd.DataFrame):
        vector = vector.iloc[:, 0]
    if not isinstance(vector, pd.Series):
        return vector
    return vector.to_numpy() if isinstance(vector.dtype, np.dtype) else vector.array


def _take_rows(source_data: Any, rows: Indices) -> Any:
    """Copy `rows` of a table or vector. A column name is returned unchanged."""
    if isinstance(source_data, str):
        return source_data
    if isinstance(source_data, pd.DataFrame | pd.Series | pd.Index | ExtensionArray):
        return source_data.take(rows)
    return (source_data if is_sparse(source_data) else np.asarray(source_data))[rows]


def _set_column(table: Rows, column_index: int, values: Any) -> Rows:
    """Return the changed table. It is changed in place unless it is sparse."""
    if isinstance(table, pd.DataFrame):
        table.isetitem(column_index, values)
    elif isinstance(table, np.ndarray):
        table[:, column_index] = values
    else:
        column = sparse.csr_array(values[:, None])
        parts = [table[:, :column_index], column, table[:, column_index + 1 :]]
        return sparse.hstack(parts, format="csr")
    return table


def _count_constant_columns(matrix: Any) -> int:
    by_column = matrix.tocsc()
    return int(np.sum(by_column.min(axis=0).toarray() == by_column.max(axis=0).toarray()))


def _is_constant(values: NDArray[Any]) -> bool:
    return bool((values == values[0]).all())
