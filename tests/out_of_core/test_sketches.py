"""A sketch's short vector has the quantiles or the moments of the column, for any partitions."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from logitcore.formula.summaries import compute_quantiles
from logitcore.out_of_core.order_statistics import QuantileSketch
from logitcore.out_of_core.sketches import Distribution, MomentSketch

PROBABILITIES = np.array([0, 0.001, 0.25, 0.5, 0.9, 1])


def draw_column(rng):
    row_count = rng.choice([1, 2, 5, 300, 2000])
    values = [
        rng.normal(size=row_count) * 10.0 ** rng.integers(-100, 100),
        rng.standard_cauchy(row_count),
        rng.integers(-2, 3, row_count) * rng.choice([-1.0, 1.0], row_count),
        1e3 + rng.random(row_count),
        np.where(rng.random(row_count) < 0.5, 0, rng.lognormal(size=row_count)),
    ][rng.integers(5)]
    return Distribution(values, rng.integers(1, rng.choice([2, 9]), row_count).astype(float))


def run_passes(sketch, column, rng):
    for _ in range(40):
        parts = np.split(np.arange(len(column.values)), np.sort(rng.integers(2000, size=4)))
        summaries = [sketch.summarize(*(x[rows] for x in column)) for rows in parts if len(rows)]
        if isinstance(sketch := sketch.finish(reduce(sketch.merge, summaries)), Distribution):
            return sketch
    pytest.fail("the passes did not converge")


def test_quantiles_equal_those_of_the_repeated_rows():
    rng = np.random.default_rng(0)
    for _ in range(150):
        column = draw_column(rng)
        # Half of the samples are from another column, so that their brackets are wrong.
        sample = column if rng.random() < 0.5 else draw_column(rng)
        sketch = QuantileSketch.from_sample(sample, PROBABILITIES)
        result = run_passes(replace(sketch, max_cell_count=rng.choice([16, 4096])), column, rng)
        expected = np.quantile(column.values.repeat(column.frequencies.astype(int)), PROBABILITIES)
        actual = compute_quantiles(result.values, PROBABILITIES, result.frequencies)
        np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_quadrature_rule_has_the_moments_of_the_column():
    rng = np.random.default_rng(0)
    for _ in range(150):
        column = draw_column(rng)
        result = run_passes(MomentSketch(4), column, rng)
        center, scale = column.values.mean(), np.ptp(column.values) or 1
        powers = [np.vander((x.values - center) / scale, 8) for x in (result, column)]
        errors = result.frequencies @ powers[0] - column.frequencies @ powers[1]
        assert (np.abs(errors) <= 1e-10 * column.frequencies @ np.abs(powers[1])).all()
