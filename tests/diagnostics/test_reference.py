"""Agreement with R's posterior and coda packages."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from logitcore import diagnostics
from support import read_data, read_reference

ENTRIES = read_reference("diagnostics")
COLUMNS = [name for name, entry in ENTRIES.items() if entry["data"] == "chains.csv"]
RUN_LENGTHS = [name for name in ENTRIES if name not in COLUMNS]
STATISTICS = {
    "bgr": diagnostics.bgr,
    "rhat": diagnostics.rhat,
    "ess_bulk": diagnostics.ess,
    "ess_tail": lambda draws: diagnostics.ess(draws, "tail"),
    "ess_mean": lambda draws: diagnostics.ess(draws, "mean"),
    "mcse_mean": diagnostics.mcse,
    "hpd": diagnostics.hpd,
}


@pytest.fixture(scope="module")
def draws():
    return read_data("chains.csv")[COLUMNS].to_numpy().reshape(4, -1, len(COLUMNS))


def get_expected(key):
    return np.array([ENTRIES[column]["values"][key] for column in COLUMNS])


@pytest.mark.parametrize("key", STATISTICS)
def test_statistic_matches_r(draws, key):
    assert_allclose(STATISTICS[key](draws), get_expected(key), rtol=1e-10, strict=True)
    for j, value in enumerate(get_expected(key)):
        assert_allclose(STATISTICS[key](draws[:, :, j]), value, rtol=1e-10, strict=True)


def test_geweke_matches_coda(draws):
    scores = np.array([entry["geweke_z"] for entry in get_expected("per_chain")]).T
    assert_allclose(diagnostics.geweke(draws), scores, rtol=1e-10, strict=True)
    assert_allclose(diagnostics.geweke(draws[:, :, 1]), scores[:, 1], rtol=1e-10, strict=True)
    assert diagnostics.geweke(draws[2, :, 1]) == pytest.approx(scores[2, 1], rel=1e-10)


def test_summarize_draws_matches_r(draws):
    summary = diagnostics.summarize_draws(draws, 0.95)
    for key in ("mean", "sd", "rhat", "ess_bulk", "ess_tail"):
        assert_allclose(summary[key], get_expected(key), rtol=1e-10)
    assert_allclose(summary["mcse"], get_expected("mcse_mean"), rtol=1e-10)
    assert_allclose([summary["hpd_lower"], summary["hpd_upper"]], get_expected("hpd").T)
    assert_allclose(
        [summary["lower"], summary["median"], summary["upper"]],
        np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1)),
    )


def test_quick_check_matches_r(draws):
    check = diagnostics.quick_check(draws)
    assert_allclose(check["bgr"], get_expected("bgr"), rtol=1e-10)
    assert_allclose(check["ess"], get_expected("ess_mean"), rtol=1e-10)
    assert_allclose(check["rhat"], diagnostics.bgr(draws.reshape(8, 500, -1)), rtol=1e-12)


@pytest.mark.parametrize("name", RUN_LENGTHS)
def test_raftery_lewis_matches_coda(name):
    options, values = dict(ENTRIES[name]["options"]), ENTRIES[name]["values"]
    chain = read_data("long_chain.csv")[options.pop("column")]
    result = pickle.loads(pickle.dumps(diagnostics.raftery_lewis(chain, **options)))
    assert result.burn_in == values["burn_in"]
    assert result.total == values["total"]
    assert result.n_min == values["n_min"]
    assert float(f"{result.dependence_factor:.3g}") == values["dependence_factor"]
    assert f" {values['total']} " in str(result)


def test_raftery_lewis_returns_maximum_over_chains():
    columns = read_data("long_chain.csv")[["mixed", "autocorrelated"]].to_numpy()
    assert diagnostics.raftery_lewis(columns.T).total == 26188
    assert diagnostics.raftery_lewis(columns[np.newaxis]).total.tolist() == [3680, 26188]
