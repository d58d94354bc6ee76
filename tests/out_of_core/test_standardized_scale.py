"""The standardised scale of a partitioned table, compared with that of its rows in memory."""

import numpy as np
import pandas as pd
import pytest

from logitcore.model import Model
from logitcore.out_of_core import outliers
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.whole_table import WholeTableModel
from logitcore.priors import DEFAULT
from support.partitioned_fits import partition_table, passes, small_sample  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_sample")


def build_table(row_count=4000):
    generator, row = np.random.default_rng(0), np.arange(row_count)
    x, z = generator.normal(50, 10, row_count), generator.lognormal(size=row_count)
    year, is_rare = generator.integers(1990, 2020, row_count), generator.random(row_count) < 0.1
    g, h = (generator.choice(list(levels), row_count) for levels in ("abcd", "uvw"))
    return pd.DataFrame(
        {
            "y": generator.integers(2, size=row_count),
            "x": x,
            "z": z,
            "year": year,
            "g": g,
            "wide": generator.integers(40, size=row_count),
            "empty_cell": np.where((g == "b") & (h == "v"), "u", h),
            "two_valued": 3 * generator.integers(2, size=row_count) + 1,
            "three_valued": np.where(row == 2345, 0.5, row % 2),
            "constant": 5.0,
            "aliased": 2 * x + 1,
            "p": row % 2,
            "q": row // 2 % 2,
            "dose": np.array([-1, 0, 0, 1])[row % 4],
            "coded": np.where(row == 1234, 999999, x),
            "coded_year": np.where(row % 900 == 7, 0, year),
            "coded_flag": np.where(row == 1400, 999, row % 2),
            "rare_flag": 2.5 * (row == 3000) + 999 * (row == 3500),
            "amount": 100 * z * is_rare,
            "mixed_units": x * np.where(is_rare, 1e4, 1),
            "many_codes": np.where(row % 100 == 1, 900 + row % 7, row % 3),
            "weight": generator.integers(1, 5, row_count),
        }
    )


TABLE = build_table()


def assert_same_scale(formula, table, partition_count=3, **options):
    partitioned = PartitionedModel.build(formula, partition_table(table, partition_count), options)
    models = (
        WholeTableModel.build_for_prior(partitioned, DEFAULT),
        Model.build(formula, table, options),
    )
    actual, expected = (
        (
            model.column_scaling.compose(basis.invert()) if basis else model.column_scaling
        ).to_matrix()
        for model in models
        for basis in [model.standardized_column_basis]
    )
    np.testing.assert_allclose(actual.diagonal(), expected.diagonal(), rtol=1e-8)
    assert (np.abs(actual - expected) <= 1e-8 * np.abs(expected).max(axis=0)).all()


@pytest.mark.parametrize("options", [{}, {"frequency_weights": "weight"}], ids=["rows", "weights"])
@pytest.mark.parametrize(
    "terms",
    [
        "x + z + two_valued + three_valued + g + constant",
        "x * z * g",
        "year + I(year**2) + I(year**3)",
        "p * q + dose + I(dose**2)",
        "g * empty_cell",
        "C(g, contr.sum) * x + amount * g",
        "x * z + aliased * z + constant * z",
        "coded * g + I(coded**2)",
        "coded_flag * x + I(coded_flag**2) + rare_flag * x",
        "mixed_units + many_codes",
        "0 + g * x + coded_year * x + coded * z",
        "C(wide) * amount + C(wide) * coded",
    ],
)
def test_scale_equals_that_in_memory(terms, options):
    assert_same_scale(f"y ~ {terms}", TABLE, **options)


def test_scale_without_outliers_takes_one_pass(passes):  # noqa: F811
    assert_same_scale("y ~ x * g + z + I(z**2) + amount + two_valued", TABLE)
    assert passes.count("Standardising") == 1


def test_weights_that_the_sample_lacks_define_the_inliers(passes):  # noqa: F811
    table = TABLE.copy()
    table.loc[100:104, ["x", "weight"]] = np.column_stack([60 + np.arange(5) / 1e6, [10**6] * 5])
    table["x"] = table["x"].where(table["weight"] > 4, table["x"].round(-2))
    assert_same_scale("y ~ x", table, frequency_weights="weight")
    assert passes.count("Standardising") > 2


@pytest.mark.parametrize("seed", range(12))
def test_outlier_rule_on_random_clusters_of_values(seed):
    generator, row_count = np.random.default_rng(seed), 1500
    table = TABLE[["y", "weight"]][:row_count].copy()
    for name in "abcdef":
        centres = generator.choice([-1, 1], 4) * 10 ** generator.uniform(0, 4, 4)
        value_counts = generator.choice([1, 2, 5, 400], 4)
        codes = generator.choice(4, row_count, p=generator.dirichlet([8, 1, 0.3, 0.1]))
        table[name] = centres[codes] + generator.integers(value_counts[codes]) / value_counts[codes]
    table = table.sort_values("a")
    assert_same_scale("y ~ a + b + c + d + e + f", table, 1 + seed % 4, frequency_weights="weight")


def test_sketch_estimates_the_number_of_distinct_values():
    values = np.random.default_rng(0).normal(size=200_000)
    first, second = map(outliers.DistinctSketch.from_values, (values[:150_000], values[50_000:]))
    relative_error = first.merge(second).estimate_count() / len(values) - 1
    assert abs(relative_error) < 4 / np.sqrt(outliers.SKETCH_SIZE)
