import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from logitcore.data.factorization import factorize, translate_codes


@pytest.mark.parametrize("level_count", [3, 126, 127, 128, 300, 40_000])
@pytest.mark.parametrize("dtype", [object, "string[python]", "str"])
def test_codes_equal_those_of_pandas(level_count, dtype):
    # Each label is stored as two objects.
    labels = np.array([None, np.nan, *(f"v{k // 2}" for k in range(2 * level_count))], dtype=object)
    values = np.random.default_rng(0).choice(labels, 20_000)
    column = values[::-2] if dtype is object else pd.array(values, dtype=dtype)
    for actual, expected in zip(factorize(column), pd.factorize(column), strict=True):
        assert list(actual) == list(expected)


@pytest.mark.parametrize("level_count", [5, 127, 128, 300])
def test_translation_keeps_missing_codes(level_count):
    codes = np.array([2, 9, -1, 9, 0, 9, 1], dtype=np.int8)[::2]
    translated = translate_codes(codes, [level_count - 1, -1, 0], level_count)
    assert_array_equal(translated, [0, -1, level_count - 1, -1])


@pytest.mark.parametrize("level_count", [0, 1, 3, 127, 128])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_arrow_text_of_any_length_with_missing_values(level_count, is_chunked):
    # They differ only in their length, in a zero byte, or in the middle of a long string.
    patterns = [lambda k: "a" * k, lambda k: "a" + "\0" * (k + 1), lambda k: f"é{k:^30}é"]
    labels = [None, *(patterns[k % 3](k // 3) for k in range(level_count))]
    rng = np.random.default_rng(0)
    values = [*rng.choice(np.array(labels, dtype=object), 6000), *labels[:7]]
    chunks = [[None], values[:10], [], values[10:]] if is_chunked else [values]
    column = pd.array(pa.chunked_array(chunks, pa.large_string()), dtype="str")[5:]
    (codes, distinct), expected = factorize(column), pd.factorize(column)
    assert_array_equal(codes, expected[0])
    assert distinct.tolist() == expected[1].tolist()
