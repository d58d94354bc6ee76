"""The policy of the "auto" sampler, the sampler table and the ablation switches."""

from types import SimpleNamespace

import numpy as np
import pytest

import logitcore as lc
from logitcore import _core
from logitcore.bayes.run import SAMPLER_DESCRIPTIONS, SAMPLERS, SamplingOptions

DEFAULT_STATS = {
    "parameter_count": 5,
    "gradient_cost": 1e4,
    "has_heavy_tails": False,
    "is_multimodal": False,
    "tail_excess": 0.5,
    "independence_acceptance": [],
    "max_log_weight": None,
    "hmc_windows": [],
    "lag_one_correlation": None,
}


def choose_kernel(**stats):
    kernel, reason, sliced, has_scale_moves, repeat_count = _core.choose_kernel(
        _core.WarmupStats(*(DEFAULT_STATS | stats).values())
    )
    return SimpleNamespace(
        kernel=("independence", "hmc", "slice")[kernel],
        reason=reason,
        sliced=sliced,
        has_scale_moves=has_scale_moves,
        repeat_count=repeat_count,
    )


def make_window(divergence_count=0, step_count=4, was_tuned=True, steep=()):
    return _core.HmcWindowStats(1000, divergence_count, step_count, was_tuned, steep)


def choose_after_hmc(*windows, **stats):
    return choose_kernel(tail_excess=3, hmc_windows=windows, **stats)


@pytest.mark.parametrize(
    ("stats", "kernel", "reason"),
    [
        ({}, "independence", "log density excess in the tails 0.5 < 2.5"),
        ({"tail_excess": 3.25}, "hmc", "log density excess in the tails 3.25 > 2.5"),
        ({"is_multimodal": True}, "hmc", "several modes are possible"),
        ({"independence_acceptance": [0.31]}, "hmc", "independence acceptance 31% < 45%"),
        ({"independence_acceptance": [0.5]}, "independence", "independence acceptance 50% > 45%"),
        ({"independence_acceptance": [0.5, 0.5]}, "hmc", "independence acceptance 50% < 60%"),
        ({"max_log_weight": 2.4}, "hmc", "maximum log importance weight 2.4 > 2"),
    ],
    ids=str,
)
def test_independence_proposals_must_pass_every_check(stats, kernel, reason):
    plan = choose_kernel(**stats)
    assert (plan.kernel, plan.reason) == (kernel, reason)


def test_undefined_importance_weight_selects_hmc():
    assert choose_kernel(max_log_weight=np.nan).kernel == "hmc"


def test_divergences_are_ignored_during_the_initial_stages():
    assert choose_after_hmc(make_window(50, was_tuned=False)).kernel == "hmc"
    plan = choose_after_hmc(make_window(50))
    assert (plan.kernel, plan.reason) == ("slice", "HMC divergence rate 5% > 0.1%")


def test_excessive_step_count_selects_slice_sampling():
    plan = choose_after_hmc(make_window(step_count=384, was_tuned=False))
    assert (plan.kernel, plan.reason) == ("slice", "HMC step count 384 > 128")


def test_steep_parameters_accumulate_until_none_is_new():
    windows = [make_window(50, steep=steep) for steep in ([3, 3], [1, 3], [1])]
    plans = [choose_after_hmc(*windows[:count]) for count in (1, 2, 3)]
    assert [plan.kernel for plan in plans] == ["hmc", "hmc", "slice"]
    assert [plan.sliced for plan in plans] == [[3], [3, 1], []]
    assert plans[1].reason.endswith("slice updates move 2 of 5 parameters")


def test_expensive_slice_updates_require_frequent_divergences():
    size = {"parameter_count": 200, "gradient_cost": 1.6e7}
    assert choose_after_hmc(make_window(3), **size).kernel == "hmc"
    assert choose_after_hmc(make_window(5), **size).kernel == "slice"


def test_scale_moves_accompany_heavy_tails_and_slice_sampling():
    assert not choose_kernel(has_heavy_tails=True).has_scale_moves
    assert not choose_after_hmc(make_window()).has_scale_moves
    assert choose_after_hmc(make_window(), has_heavy_tails=True).has_scale_moves
    assert choose_after_hmc(make_window(50)).has_scale_moves


@pytest.mark.parametrize(
    ("correlation", "gradient_cost", "expected"),
    [(0.5, 1e4, 1), (0.8, 1e4, 5), (1, 1e4, 32), (1, 1e8, 4)],
)
def test_repeat_count_follows_autocorrelation_and_cost(correlation, gradient_cost, expected):
    plan = choose_after_hmc(
        make_window(), lag_one_correlation=correlation, gradient_cost=gradient_cost
    )
    assert plan.repeat_count == expected


@pytest.mark.parametrize(
    ("shape", "prior", "sampler", "reason"),
    [
        ((2000, 5), None, "independence", "independence acceptance"),
        ((300, 60), None, "hmc", "independence acceptance"),
        ((4, 2), lc.Normal(0, 1e4), "slice", "HMC"),
    ],
)
def test_result_records_the_choice_and_its_reason(shape, prior, sampler, reason):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = X[:, 0] - X[:, 1] + rng.logistic(size=len(X)) > 0 if prior is None else X[:, 0] > 0
    sampling_info = lc.mcmc(X, y, prior=prior, seed=0).sampling_info
    assert sampling_info.sampler == sampler
    assert sampling_info.reason.startswith(reason)


def test_named_sampler_has_no_reason(wells):
    assert lc.mcmc("switch ~ arsenic", wells, sampler="hmc", seed=0).sampling_info.reason == ""


def test_every_sampler_has_a_description():
    assert SAMPLER_DESCRIPTIONS.keys() == {*SAMPLERS, "guided", "birth-death"}
    assert SAMPLER_DESCRIPTIONS["gibbs"] == "Pólya-Gamma Gibbs"


def test_unknown_heuristic_raises_value_error():
    options = SamplingOptions.check(None, None, 1, 10, 0, 1, 0).to_native(True)
    with pytest.raises(ValueError, match="unknown heuristic"):
        options.disable_heuristic("nuts")
