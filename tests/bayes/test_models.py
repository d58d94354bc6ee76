"""The default sampler on hard tables, and the same model written in different ways."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import logitcore as lc
from support import read_data, read_hard_case, read_hard_cases
from support.monte_carlo import SAMPLERS, assert_mean, assert_same_distribution
from support.simulation_calibration import EFFORT


def simulate(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, column_count))
    return X, rng.random(row_count) < expit(X[:, 0] - X[:, 1] - 0.5)


def simulate_hard_table(kind):
    X, y = simulate(20, 30) if kind == "more columns than rows" else simulate(150, 4)
    if kind == "separated":
        y = X[:, 0] > X[:, 1]
    if kind == "one event":
        y = np.arange(len(y)) == 0
    if kind == "rare exposures":
        X[:, 2:] = np.arange(len(y))[:, None] < [1, 3]
    if kind == "aliased":
        X[:, 3] = X[:, 0] + X[:, 1]
    return X, y


@pytest.mark.parametrize("prior", [None, lc.StudentT(4, 2.5)], ids=str)
@pytest.mark.parametrize(
    "kind", ["separated", "one event", "rare exposures", "aliased", "more columns than rows"]
)
def test_hard_tables_agree_with_a_long_walk(kind, prior):
    default = lc.mcmc(*simulate_hard_table(kind), prior=prior, seed=0)
    walk = lc.mcmc(*simulate_hard_table(kind), 40_000, prior=prior, sampler="walk", thin=5, seed=0)
    assert_same_distribution(default.draws, walk.draws)
    assert default.summary()[["ess_bulk", "ess_tail"]].min(axis=None) > 400


@pytest.mark.parametrize(("row_count", "column_count", "intercept"), [(500, 5, -4), (500, 30, 0)])
def test_tail_ess_is_high_for_every_seed_near_the_policy_threshold(
    row_count, column_count, intercept
):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((row_count, column_count))
    y = rng.random(row_count) < expit(intercept + X[:, 0] - X[:, 1])
    for seed in range(12 * EFFORT):
        assert lc.ess(lc.mcmc(X, y, seed=seed).draws, "tail").min() > 800


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
def test_duplicate_columns_are_symmetric_under_a_narrow_prior():
    """The data require one large slope, and by symmetry each column has it half of the time."""
    X, y = simulate(300, 2)
    prior = lc.StudentT(2, 1e-3, intercept=lc.Normal(0, 10))
    draws = lc.mcmc(X[:, [0, 0, 1]], y, prior=prior, seed=0).draws
    assert np.median(draws[..., 1] + draws[..., 2]) > 0.3
    assert_mean(draws[..., 1] > draws[..., 2], 0.5)


@pytest.mark.parametrize("formula", ["y ~ year", "y ~ year + I(year**2)", "y ~ year * z"])
def test_predictions_are_invariant_to_column_shifts(formula):
    data = read_hard_case("year_and_square").assign(z=lambda d: np.arange(len(d)) % 3)
    shifted = data.assign(year=data["year"] - 2000)
    first, second = (lc.mcmc(formula, d, seed=0).predict(d) for d in (data, shifted))
    assert_allclose(first, second, atol=1e-6)


def test_quadratic_year_term_matches_reference():
    case = read_hard_cases()["year_and_square"]
    summary = lc.mcmc(case["formula"], read_hard_case("year_and_square"), seed=0).summary()
    square = "I(year ** 2)"
    assert summary["mean"][square] == pytest.approx(
        case["coef"][square], abs=case["se"][square] / 5
    )
    assert summary["sd"][square] == pytest.approx(case["se"][square], rel=0.1)


@pytest.mark.parametrize(
    "name", ["epoch_milliseconds", "tiny_units", "large_frequency_weights", "probit_far_miss"]
)
def test_hard_cases_under_a_flat_prior(name):
    case = read_hard_cases()[name]
    options = {key: case[key] for key in ("link", "weights", "trials", "offset") if key in case}
    summary = lc.mcmc(
        case["formula"], read_hard_case(name), prior=lc.Flat(), seed=0, **options
    ).summary()
    se = pd.Series(case["se"])
    assert ((summary["mean"] - pd.Series(case["coef"])) / se).abs().max() < 0.5
    assert_allclose(summary["sd"] / se, 1, atol=0.2)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_counts_weights_and_repeated_rows_agree(sampler):
    counts = pd.DataFrame({"x": [0, 1, 3, 4], "y": [1, 4, 5, 9], "n": [8, 9, 7, 11]})
    counts["o"] = [0.5, -1, 0, 1]
    weighted = pd.concat(
        [counts.assign(y=1, w=counts["y"]), counts.assign(y=0, w=counts["n"] - counts["y"])],
        ignore_index=True,
    )
    repeated = weighted.loc[weighted.index.repeat(weighted["w"])]
    options = {"iters": 5000, "sampler": sampler, "offset": "o"}
    expected = lc.mcmc("y ~ x", repeated, offset="o", seed=0).draws
    assert_same_distribution(
        lc.mcmc("y ~ x", counts, trials="n", seed=1, **options).draws, expected
    )
    assert_same_distribution(
        lc.mcmc("y ~ x", weighted, weights="w", seed=2, **options).draws, expected
    )


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_offset_shifts_its_coefficient(sampler):
    X, y = simulate(80, 2)
    options = {
        "prior": lc.Flat(),
        "intercept": False,
        "frequency_weights": np.linspace(0.2, 1.7, 80),
    }
    shifted = lc.mcmc(X, y, 5000, offset=X @ [2, 0], sampler=sampler, seed=1, **options)
    assert_same_distribution(np.add(shifted.draws, [2, 0]), lc.mcmc(X, y, seed=0, **options).draws)


def test_report_lists_prior_dominated_coefficients():
    report = str(lc.mcmc("HG ~ NV + PI + EH", read_data("endometrial.csv"), seed=0))
    assert "Determined by the prior more than by the data: NV." in " ".join(report.split())


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
def test_laplace_finds_the_mode_in_the_tail_of_a_narrow_prior():
    wells, prior = lc.datasets.wells(), lc.StudentT(3, 1e-3, intercept=lc.Normal(0, 10))
    fit, posterior = (
        lc.fit("switch ~ arsenic", wells),
        lc.laplace("switch ~ arsenic", wells, prior=prior),
    )
    assert abs(posterior.coef["arsenic"] - fit.coef["arsenic"]) < fit.se["arsenic"]
