"""`load` rejects corrupt or modified files; `save` overwrites only writable regular files."""

import copy
import io
import json
import os
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import logitcore as lc
from support.saved_results import RESULT_FACTORIES, SAVED_DIRECTORY, build_result, load_wells

REPLACEMENTS = [None, [], {}, "text", -1, 10**12, True, {"$": "array", "value": 0}]


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("result.json")), members


def write_members(path, document, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**arrays, "result.json": json.dumps(document)}.items():
            archive.writestr(name, content)
    return path


def iterate_entries(node):
    """Yield each (container, key) in a JSON value, except within the report's tables."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list) and key != "tables":
            yield from iterate_entries(node[key])


def mutate_structure(document, rng):
    """Delete one value, or replace it with one of another type."""
    entries = list(iterate_entries(document["result"]))
    container, key = entries[rng.integers(len(entries))]
    candidates = [
        x
        for x in REPLACEMENTS
        if isinstance(x, str) != isinstance(container[key], str) or not isinstance(x, str)
    ]
    if rng.random() < 0.25:
        del container[key]
    else:
        container[key] = copy.deepcopy(candidates[rng.integers(len(candidates))])


def encode_npy(array=None, shape=None):
    buffer = io.BytesIO()
    if array is None:
        np.lib.format.write_array_header_1_0(
            buffer, {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
    else:
        np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.filterwarnings("ignore::logitcore.EstimabilityWarning")
@pytest.mark.parametrize("name", RESULT_FACTORIES)
def test_modified_file_is_rejected_or_predicts_identically(name, tmp_path):
    path, rng, new_rows = tmp_path / "model.lc", np.random.default_rng(0), load_wells()[:5]
    build_result(name).save(path)
    original, arrays = read_members(path)
    expected = lc.load(path).predict(new_rows)
    for _ in range(40):
        document = copy.deepcopy(original)
        mutate_structure(document, rng)
        try:
            loaded = lc.load(write_members(path, document, arrays))
        except lc.DataError:
            continue
        assert document == original
        assert_array_equal(loaded.predict(new_rows), expected)


@pytest.mark.parametrize("file", sorted(SAVED_DIRECTORY.glob("1/*.lc")), ids=lambda file: file.stem)
def test_mutated_version_1_file_is_rejected_or_usable(file, tmp_path):
    """These files have no digest, so only the structural checks protect them."""
    (original, arrays), rng, new_rows = (
        read_members(file),
        np.random.default_rng(0),
        load_wells()[:5],
    )
    rejection_count = 0
    for _ in range(60):
        document = copy.deepcopy(original)
        mutate_structure(document, rng)
        try:
            loaded = lc.load(write_members(tmp_path / "model.lc", document, arrays))
        except lc.DataError:
            rejection_count += 1
            continue
        assert len(loaded.summary()) == len(loaded.names)
        assert loaded.predict(new_rows).shape == lc.load(file).predict(new_rows).shape
        assert repr(loaded)
    assert rejection_count > 30


@pytest.mark.parametrize("file", sorted(SAVED_DIRECTORY.glob("1/*.lc")), ids=lambda file: file.stem)
def test_array_with_invalid_shape_or_dtype_raises_data_error(file, tmp_path):
    document, arrays = read_members(file)
    array = np.load(io.BytesIO(arrays["0.npy"]))
    for content in (
        encode_npy(array[None]),
        encode_npy(array.astype(complex)),
        encode_npy(shape=(10**10,)),
    ):
        with pytest.raises(lc.DataError, match="damaged"):
            lc.load(write_members(tmp_path / "model.lc", document, arrays | {"0.npy": content}))


@pytest.mark.parametrize("factor_index", [0, 4])
def test_expression_without_fitted_state_raises_data_error(factor_index, tmp_path):
    document, arrays = read_members(SAVED_DIRECTORY / "1" / "fit.lc")
    document["result"]["model"]["factors"][factor_index]["expression"].update(
        states={}, summaries={}
    )
    with pytest.raises(lc.DataError, match="damaged"):
        lc.load(write_members(tmp_path / "model.lc", document, arrays))


@pytest.mark.parametrize(
    "code",
    [
        "I(arsenic + 9**9**9)",
        "I(arsenic + (1 << 10**12))",
        "I(arsenic + abs(10**30) ** abs(10**30))",
        "I(arsenic == 'a' * 10**11)",
        "arsenic.isin([0] * 10**11)",
        "I(arsenic.astype(int).astype('O') ** 10**9)",
        "arsenic.astype('(1000000000,)f8')",
        "I(np.abs(arsenic)[None] + arsenic)",
        "np.maximum(arsenic, [[1], [2]])",
        "bs(arsenic, None, None, 10**6)",
        "poly(poly(arsenic, 1000), 1000)",
        "I(" + "-" * 10_000 + "arsenic)",
    ],
    ids=lambda code: code[:30],
)
def test_expression_with_unbounded_cost_raises_data_error(code, tmp_path):
    document, arrays = read_members(SAVED_DIRECTORY / "1" / "fit.lc")
    document["result"]["model"]["factors"][1]["expression"]["code"] = code
    with pytest.raises(lc.DataError, match="damaged"):
        lc.load(write_members(tmp_path / "model.lc", document, arrays))


@pytest.mark.parametrize(
    "term",
    [
        "I(distance / 10**20 + 2**-1 * arsenic**2)",
        "I(2**arsenic - np.pi * np.log(2))",
        "np.mean([arsenic, education], axis=0)",
        "I(arsenic - arsenic[education > 3].median())",
        "C(np.digitize(arsenic, np.quantile(arsenic, [0.3, 0.6])))",
        "I(np.where(group == 'member', 1, 2) * arsenic)",
        "I(group.isin(['member']).astype(int) * arsenic)",
        "bs(np.log(distance), knots=[3, 4], degree=2, extrapolation='extend')",
        "cc(arsenic, df=3) + poly(distance, 3, raw=True) + center(education)",
        "scale(scale(arsenic) ** 2, scale=False)",
        "C(group.fillna('none') + 'x')",
        "I(np.max([arsenic, education], axis=0) / 10 - np.min([arsenic, education], axis=0))",
        "I(np.clip(arsenic, 0, 1e30) ** 2 / np.power(10, 3) / abs(-2))",
        "bs(arsenic, knots=[2, 1])",
    ],
)
@pytest.mark.filterwarnings("ignore::logitcore.AliasWarning")
def test_supported_expression_round_trips(term, tmp_path):
    fit = lc.fit(f"switch ~ {term}", load_wells())
    fit.save(tmp_path / "model.lc")
    assert_array_equal(
        lc.load(tmp_path / "model.lc").predict(load_wells()), fit.predict(load_wells())
    )


def test_model_without_columns_loads(tmp_path):
    noise = np.resize([1.0, -1.0], (300, 1))
    lc.stepwise(noise, np.resize([0, 0, 1, 1], 300), intercept=False).save(tmp_path / "model.lc")
    assert lc.load(tmp_path / "model.lc").names == []


def test_save_rejects_read_only_and_non_regular_files(tmp_path):
    fit, protected, pipe = build_result("prevalence"), tmp_path / "model.lc", tmp_path / "pipe"
    protected.write_text("old")
    protected.chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"):
        fit.save(protected)
    os.mkfifo(pipe)
    for target in (pipe, tmp_path):
        with pytest.raises(OSError, match="Not a regular file"):
            fit.save(target)
    assert (protected.read_text(), pipe.is_fifo()) == ("old", True)
    assert len(list(tmp_path.iterdir())) == 2
