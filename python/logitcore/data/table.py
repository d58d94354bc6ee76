"""Access to an array or a frame by column name, and to vectors aligned with its rows."""

import difflib
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_values
from logitcore.data import arrow, polars
from logitcore.data.lazy_frames import check_in_memory
from logitcore.data.precision import has_large_values
from logitcore.data.sparse import SparseVariables, is_sparse, read_matrix
from logitcore.data.text import make_spelling_key
from logitcore.data.values import FLOAT, Values, as_labels, as_numbers, read_label, read_values
from logitcore.errors import DataError

MAX_COLUMNS = 1_000_000


@dataclass(slots=True)
class Table:
    """Named columns, read lazily so that an unused column cannot raise an error."""

    argument: str  # the parameter name, for error messages
    names: tuple[str, ...]
    get_column: Callable[[int], Any]
    index: pd.Index
    is_array: bool = False
    is_finite: bool = False  # known to contain no missing or infinite values
    vector_index: pd.Index | None = None  # the labels that a Series must have
    read_column: Callable[[Any, str], Values] = read_values
    float_matrix: Floats | None = None  # a numeric array, converted as a whole
    sparse: SparseVariables | None = None  # the columns of a sparse array
    index_by_name: Mapping[str, int | None] = field(init=False)  # None for a duplicate name

    def __post_init__(self) -> None:
        self.index_by_name = _build_column_indices(self.names)

    def read(self, name: str) -> Values:
        return self.read_column(self.get_column(self.get_column_index(name)), name)

    def read_variables(
        self, names: Collection[str], categorical: Collection[str]
    ) -> dict[str, Values]:
        """Read a model's inputs. Those in `categorical` keep their dtype in a numeric array."""
        if self.float_matrix is None:
            return {name: self.read(name) for name in names}
        columns = self.float_matrix.T
        if not categorical and tuple(names) == self.names:
            return dict(zip(self.names, columns, strict=True))
        return {
            k: self.read(k) if k in categorical else columns[self.get_column_index(k)]
            for k in names
        }

    def get_column_index(self, name: str) -> int:
        """Return the index of a column. Raise DataError for an unknown or duplicate name."""
        if (column_index := self.index_by_name.get(name)) is not None:
            return column_index
        if name in self.index_by_name:
            raise DataError(f"{self.argument} has more than one column named {name!r}")
        raise DataError(f"{self.argument} has no column {name!r}; {self._format_suggestion(name)}")

    def read_argument(self, value: object, argument: str) -> tuple[str, Values]:
        """Return the name and the values of an argument that is a column name or a vector."""
        if isinstance(value, str):
            return value, self.read(value)
        values, row_count = read_vector(value, argument), len(self.index)
        if len(values) != row_count:
            problem = (
                f"{argument} has {len(values)} values, but {self.argument} has {row_count} rows"
            )
            if (
                isinstance(value, list | tuple)
                and value
                and all(isinstance(x, str) and x in self.index_by_name for x in value)
            ):
                problem += (
                    ". It takes one column, not a list of names; for the combinations of several"
                    f" columns, pass data.groupby({list(value)}).ngroup()"
                )
            raise DataError(problem)
        if isinstance(value, pd.Series | pd.DataFrame):
            if self.vector_index is None:
                self.vector_index = value.index
            elif not value.index.equals(self.vector_index):
                raise DataError(
                    f"the index of {argument} differs from that of the other data, so rows may be"
                    f" mismatched. Align them, or pass {argument}.to_numpy() to match by position"
                )
        if isinstance(value, pd.Series) and isinstance(value.name, str):
            return value.name, values
        return (polars.is_series(value) and value.name) or argument, values

    def get_default_predictors(self, reserved: Collection[str]) -> tuple[str, ...]:
        """Return the names of the columns that are not `reserved` for another argument."""
        if self.is_array and not reserved:
            return self.names
        return tuple(
            name
            for name in self.names
            if name not in reserved and (self.is_array or not self._is_empty_unnamed_column(name))
        )

    def _format_suggestion(self, name: str) -> str:
        if len(self.names) == 1 and re.search("[;\t|]", self.names[0]):
            return f"its only column is {self.names[0]!r}, so the file may need another sep="
        name_by_key = {make_spelling_key(known): known for known in self.names}
        if matches := difflib.get_close_matches(make_spelling_key(name), name_by_key, n=1):
            return f"did you mean {name_by_key[matches[0]]!r}?"
        return f"its columns are {format_values(self.names)}"

    def _is_empty_unnamed_column(self, name: str) -> bool:
        """Whether this is the empty column that trailing commas in a CSV file produce."""
        if name.strip() and not name.startswith("Unnamed: "):
            return False
        if as_labels(self.read(name)).levels:
            raise DataError(
                f"column {name!r} has no header, so it may be a saved row index, or the file may"
                " have lines above its header. Drop the column, or name it to use it as a predictor"
            )
        return True


def read_table(data: Any, argument: str, names: tuple[str, ...] | None = None) -> Table:
    """Wrap a frame or an array. An array's columns are called `names`, or x0, x1 and so on."""
    if isinstance(data, pd.DataFrame):
        names = tuple(map(str, data.columns.tolist()))
        # The package's only private call into pandas. The public API builds a Series for each
        # column, which would triple the time of a small prediction.
        get_column: Any = data._get_column_array  # noqa: SLF001
        return Table(argument, names, get_column, data.index, vector_index=data.index)
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return _wrap_array(data, argument, names)
    if is_sparse(data):  # The DOK format is also a Mapping.
        names = _name_array_columns(data.shape, argument, names)
        columns, index = (
            SparseVariables(names, read_matrix(data, argument)),
            pd.RangeIndex(data.shape[0]),
        )
        return Table(argument, names, columns.expand_column, index, is_array=True, sparse=columns)
    if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
        return _wrap_row(data, argument)
    if polars.is_frame(data):  # It has no row labels, so pandas vectors are aligned by position.
        names, index = tuple(data.columns), pd.RangeIndex(data.height)
        return Table(argument, names, data.to_series, index, read_column=polars.read_series)
    if isinstance(data, pd.Series) or polars.is_series(data):
        return read_table(data.to_frame(), argument)
    if isinstance(data, Table):
        return data
    check_in_memory(data, argument)
    if (converted := arrow.as_pandas(data)) is not data:
        return read_table(pd.DataFrame(converted), argument)
    is_records = isinstance(data, list) and data and all(isinstance(x, Mapping) for x in data)
    if is_records or isinstance(data, Mapping | np.ndarray):
        return read_table(_build_frame(data, argument), argument)
    if isinstance(data, str | os.PathLike):
        raise DataError(
            f"{argument} must be a table, not {str(data)!r}; read a file with pandas.read_csv"
        )
    if any(hasattr(data, name) for name in ("columns", "schema", "toarray")):
        raise DataError(
            f"{argument} must be a NumPy or SciPy array, or an in-memory pandas, polars or PyArrow"
            f" table, not a {type(data).__module__.partition('.')[0]} {type(data).__name__}"
        )
    return _wrap_array(data, argument, names)


def describe_columns(names: tuple[str, ...], argument: str) -> Table:
    """Return a table of one placeholder row, to resolve names without reading any values."""
    return Table(argument, names, lambda _: np.ones(1), pd.RangeIndex(1))


def check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise DataError(
            f"the model would have {column_count:,} columns, and the limit is {MAX_COLUMNS:,};"
            " merge levels, or drop interactions or predictors"
        )


def read_vector(value: object, argument: str) -> Values:
    """Read a Series, an array or a list, or a table of one column."""
    if type(value) is not np.ndarray:
        check_in_memory(value, argument)
        value = arrow.as_pandas(value)
        if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
            value = value.iloc[:, 0]
        if isinstance(value, pd.Series | pd.Index):
            is_numpy = isinstance(value.dtype, np.dtype) and value.dtype.kind not in "mM"
            return read_values(value.to_numpy() if is_numpy else value.array, argument)
        if isinstance(value, pd.api.extensions.ExtensionArray):
            return read_values(value, argument)
        if polars.is_frame(value) and value.width == 1:
            value = value.to_series()
        if polars.is_series(value):
            return polars.read_series(value, argument)
    array = _as_array(cast("Any", value).toarray() if is_sparse(value) else value, argument)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise DataError(f"{argument} must hold one value per row, but its shape is {array.shape}")
    return read_values(array.reshape(-1), argument)


def _build_frame(data: Any, argument: str) -> pd.DataFrame:
    """Convert a dict of columns, a list of dicts, or a structured array."""
    if isinstance(data, Mapping):
        data = {name: arrow.as_pandas(column) for name, column in data.items()}
    try:
        frame = pd.DataFrame(data)
    except ValueError as error:
        raise DataError(f"{argument} cannot be converted to a table: {error}") from None
    if isinstance(data, np.ndarray) or len(frame) == 1:
        return frame
    # pandas converts a list of integers to floats if one is missing.
    for name, dtype in frame.dtypes.items():
        if dtype == FLOAT and has_large_values(frame[name].to_numpy()):
            frame[name] = pd.DataFrame(data, dtype=object)[name]
    return frame


def _wrap_row(row: Mapping[Any, Any], argument: str) -> Table:
    """Wrap a dict of scalars. Building a frame would take longer than the whole prediction."""
    names, scalars = tuple(map(str, row)), list(row.values())
    return Table(argument, names, scalars.__getitem__, pd.RangeIndex(1), read_column=_read_scalar)


def _read_scalar(scalar: Any, name: str) -> Values:
    if isinstance(scalar, str):
        return read_label(scalar)
    if isinstance(scalar, int | float | np.number):
        return read_values(np.array([scalar]), name)
    return read_vector(pd.Series([scalar]), name)


def _as_array(data: object, argument: str) -> NDArray[Any]:
    if type(data) is np.ndarray:
        return data
    if isinstance(data, np.ma.MaskedArray):
        array, kind = data.data, data.dtype.kind
        is_exact = kind in "fb" or (kind in "iu" and not has_large_values(array))
        return np.where(np.ma.getmaskarray(data), np.nan, array if is_exact else array.astype("O"))
    try:
        array = np.asarray(data)
    except ValueError:
        raise DataError(f"the rows of {argument} differ in length") from None
    # NumPy converts every entry of a list to text, or to a float, if one of them is.
    is_lossy = array.dtype.kind in "US" or (
        isinstance(data, list | tuple) and array.dtype.kind == "f" and has_large_values(array)
    )
    return np.asarray(data, dtype=object) if is_lossy else array


def _wrap_array(data: object, argument: str, names: tuple[str, ...] | None) -> Table:
    array = _as_array(data, argument)
    names = _name_array_columns(array.shape, argument, names)
    table = Table(argument, names, array.T.__getitem__, pd.RangeIndex(len(array)), is_array=True)
    if array.dtype.kind in "fiub":
        # One pass over the whole array is much faster than a strided pass for each column.
        table.float_matrix = matrix = as_numbers(array, argument)
        table.is_finite = array.dtype.kind != "f" or math.isfinite(np.einsum("ij->", matrix))
    return table


def _name_array_columns(
    shape: tuple[int, ...], argument: str, names: tuple[str, ...] | None
) -> tuple[str, ...]:
    if len(shape) != 2:
        raise DataError(
            f"{argument} must have two dimensions, rows and columns, but its shape is"
            f" {shape}. Use reshape(-1, 1) for one column, or reshape(1, -1) for one row"
        )
    if names is None:
        check_column_count(shape[1])
        return build_default_names(shape[1])
    if len(names) != shape[1]:
        raise DataError(f"{argument} has {shape[1]} columns, but the model needs {len(names)}")
    return names


@lru_cache(maxsize=16)
def build_default_names(column_count: int) -> tuple[str, ...]:
    return tuple([f"x{index}" for index in range(column_count)])


@lru_cache(maxsize=16)
def _build_column_indices(names: tuple[str, ...]) -> Mapping[str, int | None]:
    indices: dict[str, int | None] = dict(zip(names, range(len(names)), strict=True))
    if len(indices) < len(names):
        indices |= {name: None for name, count in Counter(names).items() if count > 1}
    return indices
