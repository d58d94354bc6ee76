"""Memory layouts, constant chains and invalid input."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from logitcore import diagnostics
from logitcore.errors import ConvergenceWarning, DataError

STATISTICS = {
    "bgr": diagnostics.bgr,
    "rhat": diagnostics.rhat,
    "bulk": diagnostics.ess,
    "tail": partial(diagnostics.ess, kind="tail"),
    "mean": partial(diagnostics.ess, kind="mean"),
    "mcse": diagnostics.mcse,
    "geweke": diagnostics.geweke,
    "raftery_lewis": lambda draws: diagnostics.raftery_lewis(draws, 0.5, 0.1).total,
}
parametrize_statistics = pytest.mark.parametrize("statistic", STATISTICS.values(), ids=STATISTICS)


def convert_to_record_field(draws):
    records = np.zeros(draws.shape, [("flag", "i1"), ("value", "f8")])
    records["value"] = draws
    return records["value"]


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        convert_to_record_field,
        lambda draws: draws.astype(np.int16),
        lambda draws: draws.astype(">f4"),
        lambda draws: draws[::-1, ::-1].copy()[::-1, ::-1],
    ],
)
def test_results_do_not_depend_on_dtype_or_strides(simulate_ar1, convert):
    draws = (100 * simulate_ar1(0.5, (3, 200, 2))).round()
    for statistic in (*STATISTICS.values(), diagnostics.hpd):
        assert_array_equal(statistic(convert(draws)), statistic(draws))


def test_1d_array_is_one_chain(simulate_ar1):
    draws = simulate_ar1(0.5, (1, 300))
    assert diagnostics.ess(draws[0]) == diagnostics.ess(draws)
    assert type(diagnostics.rhat(draws[0])) is float


@parametrize_statistics
@pytest.mark.parametrize("constants", [np.full((3, 1), 0.1), [[0.1], [0.2], [0.3]]])
def test_constant_chains_return_nan_and_warn(statistic, constants):
    with pytest.warns(ConvergenceWarning, match="constant"):
        assert np.isnan(statistic(np.tile(constants, 200))).all()


@parametrize_statistics
def test_constant_chain_affects_only_its_parameter(simulate_ar1, statistic):
    draws = simulate_ar1(0, (4, 200, 2))
    draws[2, :, 1] = 0.1
    with pytest.warns(ConvergenceWarning, match="parameter 1:"):
        values = statistic(draws)
    assert np.isfinite(values[..., 0]).all()
    assert np.isnan(values[..., 1]).any()


def test_ess_is_nan_if_half_of_chain_is_constant():
    with pytest.warns(ConvergenceWarning):
        assert np.isnan(diagnostics.ess(np.r_[1.0, np.zeros(999)]))


def test_summaries_return_nan_without_warning(simulate_ar1):
    constant = diagnostics.summarize_draws(np.full((2, 50), 3.0))
    assert [key for key, value in constant.items() if np.isnan(value)] == [
        *("mcse", "ess_bulk", "ess_tail", "rhat")
    ]
    assert constant["hpd_lower"] == constant["upper"] == 3
    assert np.isnan(list(diagnostics.quick_check(np.ones((2, 50))).values())).all()

    one_chain = diagnostics.quick_check(simulate_ar1(0, (1, 50)))
    assert [key for key, value in one_chain.items() if np.isnan(value)] == ["bgr"]


@pytest.mark.parametrize("length", range(1, 14))
def test_summaries_are_nan_below_minimum_length(simulate_ar1, length):
    draws = simulate_ar1(0, (2, length))
    summary, check = diagnostics.summarize_draws(draws), diagnostics.quick_check(draws)
    assert summary["median"] == pytest.approx(np.median(draws))
    assert np.isnan(check["bgr"]) == (length < 2)
    assert np.isnan(summary["rhat"]) == np.isnan(check["rhat"]) == (length < 4)
    assert np.isnan(summary["ess_bulk"]) == np.isnan(check["ess"]) == (length < 12)


@parametrize_statistics
@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (np.where(np.arange(400).reshape(2, 200) == 203, np.nan, 1), r"draws\[1, 3\] is nan"),
        (np.full((2, 200), -np.inf), "must be finite"),
        (np.ones((2, 1)), "at least"),
        (np.ones((0, 200)), "0 chains"),
        (np.ones((2, 200, 1, 1)), "must be shaped"),
        (1.5, "must be shaped"),
        ([[1, 2], [3]], "equal length"),
        (np.ones((2, 200), complex), "real numbers"),
        (["1", "2"], "real numbers"),
        (np.ma.masked_less(np.arange(200), 3), "masked"),
        (pd.DataFrame(np.ones((200, 200))), "DataFrame"),
    ],
)
def test_invalid_draws_raise_data_error(statistic, draws, message):
    with pytest.raises(DataError, match=message):
        statistic(draws)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (diagnostics.bgr, "one chain"),
        (partial(diagnostics.ess, kind="middle"), "kind"),
        (partial(diagnostics.hpd, level=95), "level"),
        (partial(diagnostics.quantiles, probabilities=[0.5, np.nan]), "probabilities"),
        (partial(diagnostics.geweke, first=0.6), "overlap"),
        (diagnostics.raftery_lewis, "at least 3746"),
        (partial(diagnostics.rhat, threads=0), "threads"),
    ],
)
def test_invalid_arguments_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.arange(100))
