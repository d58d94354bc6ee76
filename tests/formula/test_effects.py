"""Derivatives and discrete changes, against analytic values and encodings of modified tables."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from logitcore.formula import Derivative, prepare_dataset
from support.mixed_table import expand_blocks


def expand_values(*summands):
    """Return the sum of the dense columns by index."""
    columns = {}
    for indices, blocks, _ in summands:
        for index, column in zip(indices, expand_blocks(blocks), strict=True):
            columns[index] = columns.get(index, 0) + column
    return columns


def expand_effects(effects):
    """Return each derivative's `slopes`, and each change's `before` and `after`, by label."""
    expanded = {}
    for effect in effects:
        if isinstance(effect, Derivative):
            expanded[effect.label] = SimpleNamespace(slopes=expand_values(*effect.summands))
            continue
        for label, code in zip(effect.labels, effect.codes, strict=True):
            before, after = (expand_values(effect.set_level(k)) for k in (effect.reference, code))
            expanded[label] = SimpleNamespace(before=before, after=after)
    return expanded


def get_effects_by_label(data):
    def is_binary(index):
        return np.isin(expand_blocks(data.blocks)[index], [0, 1]).all()

    return expand_effects(data.generate_effects(is_binary))


def get_constants(columns):
    return {index: np.unique(column).item() for index, column in columns.items()}


def replace_columns(design, values):
    changed = design.copy()
    for index, value in values.items():
        changed[:, index] = value
    return changed


def test_untransformed_columns_need_no_rows(table):
    data = prepare_dataset(table[["x", "male", "g"]], table.y)
    released = dataclasses.replace(data, blocks=[], rows=None)
    effects = expand_effects(released.generate_effects(lambda index: index == 2))
    assert not data.variables
    assert list(effects) == ["x", "male", "g[T.b]", "g[T.c]"]
    x, male, b, c = effects.values()
    assert get_constants(x.slopes) == {1: 1}
    assert list(map(get_constants, [male.before, male.after])) == [{2: 0}, {2: 1}]
    assert list(map(get_constants, [b.before, b.after])) == [{3: 0, 4: 0}, {3: 1, 4: 0}]
    assert get_constants(c.after) == {3: 0, 4: 1}


@pytest.mark.parametrize(
    ("right_side", "label", "name", "before", "after"),
    [
        ("g * x * h", "g[T.c]", "g", "a", "c"),
        ("0 + g + g:x", "g[b]", "g", "a", "b"),
        ("C(g, Treatment('b')):x", "C(g, Treatment('b'))[T.a]", "g", "b", "a"),
        ("C(k, contr.sum) + k:x", "C(k, contr.sum)[T.4]", "k", 1, 4),
        ("k + C(k)", "C(k)[T.3]", "k", 1, 3),
        ("male * ns(z, 3) + I(male * x)", "male", "male", 0, 1),
        ("flag * x + C(flag):z", "C(flag)[T.True]", "flag", False, True),
        ("np.where(h == 'u', x, 0)", "h[T.v]", "h", "u", "v"),
        ("I(age > 50) * x", "I(age > 50)", "age", 40, 60),
        ("C(age // 20) * x", "C(age // 20)[T.3]", "age", 30, 60),
    ],
)
def test_discrete_change_matches_encoding_of_modified_table(
    table, matrix, right_side, label, name, before, after
):
    data = prepare_dataset(f"y ~ {right_side}", table)
    change = get_effects_by_label(data)[label]
    for values, level in [(change.before, before), (change.after, after)]:
        expected = matrix(data.encoder.encode(table.assign(**{name: level})))
        assert_allclose(replace_columns(matrix(data), values), expected)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_slopes_are_accurate_at_any_scale_and_near_zero(table, unit):
    table.loc[:2, "z"] = [1e-9, 1e-5, 300]
    table["z"] *= unit
    z, x = table.z, table.x
    slopes = get_effects_by_label(
        prepare_dataset("y ~ z + np.log(z) + I(z**3) + z:x + z:np.sqrt(z)", table)
    )["z"].slopes
    expected = {1: 1, 2: 1 / z, 3: 3 * z**2, 4: x, 5: 1.5 * np.sqrt(z)}
    assert slopes.keys() == expected.keys()
    for index, slope in expected.items():
        assert_allclose(slopes[index], slope, rtol=1e-6, atol=1e-9 * np.abs(slope).mean())


def test_slopes_are_accurate_at_large_values_and_domain_boundary(table):
    table["t"] = 1.7e12 + 1e9 * table.x
    table.loc[0, "z"] = 1 + 1e-7
    effects = get_effects_by_label(prepare_dataset("y ~ I(t**2) + np.log(z - 1)", table))
    assert_allclose(effects["t"].slopes[1], 2 * table.t, rtol=1e-6)
    assert_allclose(effects["z"].slopes[2], 1 / (table.z - 1), rtol=1e-5)


def test_slopes_of_bounded_spline_are_accurate(table):
    slopes = get_effects_by_label(prepare_dataset("y ~ bs(z, degree=2)", table))["z"].slopes
    width = np.ptp(table.z)
    fraction = (table.z - table.z.min()) / width  # the basis is 2u(1 - u) and u^2
    assert_allclose(
        [slopes[1], slopes[2]], [(2 - 4 * fraction) / width, 2 * fraction / width], atol=1e-5
    )


def test_discontinuity_does_not_affect_slope(table):
    table.loc[0, "age"] = 50
    effects = get_effects_by_label(
        prepare_dataset("y ~ age + I(age > 50) + I(age * (age >= 50))", table)
    )
    assert list(effects) == ["age", "I(age > 50)"]
    assert effects["age"].slopes.keys() == {1, 3}
    assert_allclose(effects["age"].slopes[3], table.age >= 50)


def test_infinite_slope_is_nan(table):
    table.loc[0, "z"] = 0
    slopes = get_effects_by_label(prepare_dataset("y ~ np.sqrt(z)", table))["z"].slopes[1]
    assert np.flatnonzero(np.isnan(slopes)).tolist() == [0]


def test_effects_use_copied_inputs_and_support_submodels(table):
    x = table.x.to_numpy(copy=True)
    data = prepare_dataset("y ~ g + x * z", table, weights=table.index >= 10)
    table.loc[:, "x"] = 0.0
    released = dataclasses.replace(data, blocks=[], rows=None)
    z = expand_effects(released.restrict([1, 2, 3]).generate_effects(lambda index: False))["z"]
    assert_allclose(z.slopes[2], 1)
    assert_allclose(z.slopes[3], x[10:])
    (only_x,) = expand_effects(
        released.restrict([1]).generate_effects(lambda index: False)
    ).values()
    assert get_constants(only_x.slopes) == {1: 1}


@pytest.mark.parametrize("levels", ["bc", "abc"])
@pytest.mark.parametrize("interaction", ["", " + b:x"])
def test_grouped_indicators_change_as_one_factor(levels, interaction, table):
    frame = table.join(pd.get_dummies(table.g))
    data = prepare_dataset(
        f"y ~ {' + '.join(levels)}{interaction}", frame, terms={"g": list(levels)}
    )
    changes = {k: v for k, v in get_effects_by_label(data).items() if hasattr(v, "after")}
    assert list(changes) == ["b", "c"]
    for level, values in [("a", changes["c"].before), ("c", changes["c"].after)]:
        expected = expand_blocks(
            data.encoder.encode(frame.assign(**{k: k == level for k in levels})).blocks
        )
        assert set(values) == set(range(1, len(expected)))
        for index, value in values.items():
            np.testing.assert_array_equal(value, expected[index])
