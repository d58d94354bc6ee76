"""Round trips through `save` and `load`."""

import datetime
import json
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logitcore as lc
from support.saved_results import (
    ALL_FACTORIES,
    RESULT_FACTORIES,
    SAVED_DIRECTORY,
    build_result,
    build_snapshot,
    load_wells,
)

COMMON_ATTRIBUTES = ["names", "terms", "nobs", "link", "family", "levels", "coef", "converged"]
FIT_ATTRIBUTES = [
    "se",
    "pvalues",
    "cov",
    "loglik",
    "deviance",
    "null_deviance",
    "aic",
    "bic",
    "df_resid",
    "rank",
    "separated",
    "aliased",
]
POSTERIOR_ATTRIBUTES = ["draws", "sampler", "seed", "acceptance", "divergences"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.lc"


def save_and_load(result, path):
    result.save(path)
    return lc.load(path)


def edit_document(path, mutate):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["result.json"])
    mutate(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"result.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", RESULT_FACTORIES)
def test_loaded_result_matches_original(name, path):
    result = build_result(name)
    loaded = pickle.loads(pickle.dumps(save_and_load(save_and_load(result, path), str(path))))
    np.testing.assert_equal(build_snapshot(loaded), build_snapshot(result))
    assert loaded._repr_html_() == result._repr_html_()
    is_fit = isinstance(result, lc.Fit)
    for attribute in COMMON_ATTRIBUTES + (FIT_ATTRIBUTES if is_fit else POSTERIOR_ATTRIBUTES):
        assert_array_equal(getattr(loaded, attribute), getattr(result, attribute), attribute)
    calls = [lambda r: r.summary(0.9), lambda r: r.predict(load_wells(), "class")]
    if is_fit:
        calls += [
            lambda r: r.pseudo_r2(),
            lambda r: r.wald_test().p if name == "fit" else r.lr_test().p,
        ]
        for optional in ("steps", "penalized_loglik", "ridge_constants"):
            assert_array_equal(getattr(loaded, optional, 0), getattr(result, optional, 0))
    else:
        calls += [lambda r: r.estimate("0-1"), lambda r: r.predict_draws(load_wells()[:3])]
        assert repr(loaded.prior) == repr(result.prior)
    if name == "rjmcmc":
        calls += [lambda r: r.inclusion_summary(), lambda r: r.models()]
    if result.link == "logit":
        calls.append(lambda r: r.odds_ratios(per=None if name in ("fit", "separated") else 2))
    for call in calls:
        assert_array_equal(call(loaded), call(result))


@pytest.mark.parametrize(
    "file", sorted(SAVED_DIRECTORY.glob("*/*.lc")), ids=lambda f: f"{f.parent.name}-{f.stem}"
)
def test_files_from_every_release_load(file):
    expected = json.loads(file.with_name("expected.json").read_text("utf-8"))[file.stem]
    actual = build_snapshot(lc.load(file))
    assert actual["class"] == expected["class"].replace("Level", "").replace("Gaussian", "")
    assert actual["report"].split() == expected["report"].split()
    for values in ("coef", "predictions"):
        assert_allclose(actual[values], expected[values], rtol=1e-9)


def test_every_result_type_has_saved_file():
    assert {file.stem for file in SAVED_DIRECTORY.glob("*/*.lc")} == set(ALL_FACTORIES)


def test_saved_file_excludes_training_data(path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=50_000), "y": rng.integers(0, 2, 50_000)})
    fit = save_and_load(lc.fit("y ~ x + I((x - x.mean()) ** 2) + ns(np.abs(x), 3)", data), path)
    assert path.stat().st_size < 6000
    for call in (
        fit.predict,
        fit.residuals,
        fit.margins,
        fit.drop1,
        lambda: fit.conf_int(0.9, "profile"),
    ):
        with pytest.raises(ValueError, match="requires the training data"):
            call()
    posterior = save_and_load(build_result("mcmc"), path)
    for call in (posterior.loo, posterior.log_marginal_likelihood, posterior.margins):
        with pytest.raises(ValueError, match="requires the training data"):
            call()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("words_per_row", "is_withheld"), [(2, False), (7, True)])
def test_saved_file_excludes_separated_documents(path, words_per_row, is_withheld):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (rng.random((40, 200)).argsort(axis=1) < words_per_row))
    fit = lc.fit(X, rng.integers(0, 2, 40))
    loaded = save_and_load(fit, path)
    # The file determines a row's limit only if it stores the constraints that the rows impose.
    assert (loaded.predict(X).isna().mean() > 0.9) == is_withheld
    assert_allclose(loaded.predict(X, non_estimable="extrapolate"), fit.predict())


@pytest.mark.parametrize("name", ["fit", "multinomial", "cumulative", "rjmcmc"])
def test_loaded_result_draws_identical_plots(name, path):
    def get_plot_data(result):
        axes = Figure().subplots(3)
        lc.plot.forest(result, ax=axes[0])
        lc.plot.effect(result, "arsenic", load_wells(), ax=axes[1])
        if isinstance(result, lc.Posterior):
            lc.plot.risk(result, load_wells()[:1], ax=axes[2])
        return [(ax.get_ylabel(), [line.get_xydata() for line in ax.lines]) for ax in axes]

    result = build_result(name)
    np.testing.assert_equal(get_plot_data(save_and_load(result, path)), get_plot_data(result))


@pytest.mark.parametrize(
    "labels",
    [
        ["<b>$1$", "ü\n中"],
        [0.5, np.inf],
        [(1, "a"), (2, "b")],
        [Decimal("0.1"), Decimal("0.2")],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        pd.period_range("2020", periods=2, freq="Q"),
        pd.date_range("2020", periods=2, tz="Europe/Paris"),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_category_labels_round_trip(labels, path):
    data = load_wells()
    X = pd.DataFrame(
        {"$": pd.Categorical.from_codes(data["association"], pd.Index(labels, tupleize_cols=False))}
    )
    fit = lc.fit(X, data["switch"])
    assert_array_equal(save_and_load(fit, path).predict(X), fit.predict())


@pytest.mark.parametrize(
    "term", ["np.vectorize(abs)(arsenic)", "I(arsenic.map(lambda x: x))", "np.i0(arsenic)"]
)
def test_unlisted_transform_raises_and_preserves_existing_file(term, path):
    existing = save_and_load(build_result("fit"), path)
    with pytest.raises(ValueError, match="only listed transforms"):
        lc.fit(f"switch ~ {term}", load_wells()).save(path)
    assert repr(lc.load(path)) == repr(existing)


@pytest.mark.parametrize(
    "code",
    [
        "np.save({marker!r}, arsenic)",
        "arsenic.to_csv({marker!r})",
        "np.log(Q('np').save({marker!r}, arsenic))",
        "np.log([arsenic.to_csv({marker!r}) for _ in [1]])",
        "arsenic.clip(arsenic.to_csv({marker!r}))",
    ],
)
def test_load_does_not_execute_unlisted_code(code, path):
    lc.fit("switch ~ np.log(arsenic)", load_wells()).save(path)
    code = code.format(marker=str(path.with_name("marker")))
    edit_document(
        path, lambda d: d["result"]["model"]["factors"][0]["expression"].update(code=code)
    )
    with pytest.raises(ValueError, match="only listed transforms"):
        lc.load(path).predict(load_wells())
    assert list(path.parent.iterdir()) == [path]


def test_failed_write_preserves_existing_file(path, monkeypatch):
    build_result("fit").save(path)
    original_bytes = path.read_bytes()

    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        build_result("mcmc").save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == original_bytes


def test_corrupt_unrecognised_and_newer_files_raise_data_error(path):
    build_result("mcmc").save(path)
    original_bytes = path.read_bytes()
    corrupted_bytes = bytes(
        byte ^ (200 <= index < 210) for index, byte in enumerate(original_bytes)
    )
    for content in (
        b"",
        original_bytes[:-30],
        original_bytes[: len(original_bytes) // 2],
        corrupted_bytes,
        pickle.dumps({}),
        b"a,b\n",
    ):
        path.write_bytes(content)
        with pytest.raises(lc.DataError, match="not a result saved by logitcore"):
            lc.load(path)
    path.write_bytes(original_bytes)
    edit_document(path, lambda document: document["result"].pop("draws"))
    with pytest.raises(lc.DataError, match="damaged"):
        lc.load(path)
    edit_document(path, lambda document: document.update(version=99))
    with pytest.raises(lc.DataError, match=r"version 99.*upgrade"):
        lc.load(path)


def test_factor_levels_survive_saving(tmp_path):
    wells = lc.datasets.wells()
    wells["band"] = np.digitize(wells["education"], [1, 6])
    fit = lc.fit("switch ~ arsenic + association + C(band, levels=[2, 0, 1])", wells)
    fit.save(tmp_path / "fit.lc")
    expected = {"association": ["no", "yes"], "C(band, levels=[2, 0, 1])": [2, 0, 1]}
    assert fit.factor_levels == lc.load(tmp_path / "fit.lc").factor_levels == expected
