"""A table with unequal partitions, and the comparison of its scan with its in-memory encoding."""

import pickle
import warnings
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from logitcore.formula import prepare_dataset
from logitcore.formula.block_operations import DenseColumns
from logitcore.model.options import resolve_options
from logitcore.out_of_core.scan import scan_table
from logitcore.partitions import concat_frames

ROW_COUNT = 3000
SAMPLE_ROW_COUNT = 100
# The third partition is empty, and `m` and `h` are missing in all of the fourth.
BOUNDARIES = (0, 3, 900, 900, 1100, 2400, ROW_COUNT)


def build_table():
    """The rows are sorted by `y`, and only the last partition has the level "a" of `g`."""
    rng, n = np.random.default_rng(0), ROW_COUNT
    trials = rng.integers(1, 9, n)
    table = pd.DataFrame(
        {
            "y": np.sort(rng.integers(0, 2, n)),
            "grade": rng.integers(1, 5, n),
            "x": rng.normal(size=n) + np.linspace(0, 3, n),
            "amount": rng.lognormal(size=n),
            "m": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "g": rng.choice(["b", "c", "d"], n),
            "h": rng.choice(["p", "q", "q", None], n),
            "k": rng.integers(0, 4, n) * 500,
            "flag": rng.random(n) < 0.3,
            "count": rng.integers(0, 4, n),
            "w": rng.random(n),
            "trials": trials,
            "successes": rng.binomial(trials, 0.4),
        }
    )
    table.loc[2990, ["g", "m", "h", "count"]] = "a", 0.5, "p", 1
    table.loc[900:1099, ["m", "h"]] = np.nan
    return table.astype({"h": "str"})


def split_frame(table, boundaries=BOUNDARIES):
    return join_partitions([table.iloc[start:stop] for start, stop in pairwise(boundaries)])


def join_partitions(partitions):
    """Return a Dask DataFrame of exactly these partitions, whose dtypes may differ."""
    with dask.config.set({"dataframe.convert-string": False}):
        meta, indices = partitions[0].iloc[:0], range(len(partitions))
        return dd.from_map(lambda k: partitions[k], indices, meta=meta, enforce_metadata=False)


def assert_scan_matches_memory(arguments, memory_arguments, **options):
    """Compare the encoder, each encoded row and the warnings. Return the scanned table."""
    _, _, coding, data_options = resolve_options(options)
    with warnings.catch_warnings(record=True, action="always") as expected_warnings:
        expected = prepare_dataset(*memory_arguments, coding=coding, **data_options)
    with warnings.catch_warnings(record=True, action="always") as actual_warnings:
        scan = scan_table(*arguments, options)
    assert [str(x.message) for x in actual_warnings] == [str(x.message) for x in expected_warnings]
    encoding = pickle.loads(pickle.dumps(scan.encoding))
    encoder = encoding.encoder
    assert encoder.names == expected.encoder.names
    assert (scan.row_count, scan.dropped_count) == (len(expected.index), expected.dropped_count)
    for name, factor in expected.encoder.categorical_factors.items():
        np.testing.assert_allclose(encoder.factors[name].level_fractions, factor.level_fractions)
    if imputation := expected.encoder.imputation:
        assert encoder.imputation.factor_variables == imputation.factor_variables
        pd.testing.assert_series_equal(
            pd.Series(encoder.imputation.fill_values), pd.Series(imputation.fill_values), rtol=1e-12
        )
    parts = scan.table.reduce(lambda frame, _: [encoding.prepare(frame)], list.__add__, "Encoding")
    parts = [part for part in parts if part is not None]
    for name in ("outcome", "event", "outcome_labels", "has_sampling_weights"):
        assert getattr(parts[0], name) == getattr(expected, name)
    rows = concat_frames([_tabulate_rows(part) for part in parts]).reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, _tabulate_rows(expected), rtol=1e-10, atol=1e-11)
    return scan


def _tabulate_rows(data):
    columns, rows = DenseColumns(data.blocks), slice(None) if data.rows is None else data.rows
    values = {name: columns[j][rows] for j, name in enumerate(data.encoder.names)}
    names = ("response_values", "trials", "weights", "offset")
    return pd.DataFrame(values | {k: x for k in names if (x := getattr(data, k)) is not None})
