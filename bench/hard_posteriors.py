"""The posteriors of the ablation benchmark, with exact probabilities where they are known."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from scipy import special, stats

import logitcore as lc
import tables
from tables import load_loans, simulate_binary, simulate_ordinal, simulate_sparse

# The exact values come from the tests' quadrature, which shares no code with logitcore.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.enumeration import integrate, integrate_on_grid, make_sinh_axis
from support.quadrature import Problem, student


@dataclass(frozen=True)
class Case:
    """`sample(**options)` returns a result, and `compute_error(result)` a probability's error."""

    sample: Callable
    compute_error: Callable | None = None

    def with_options(self, **options):
        return Case(partial(self.sample, **options), self.compute_error)


def make_slope_case(x, successes, trials, prior, log_prior, *grid):
    """Compare a slope's distribution function with quadrature on `grid`, at three quantiles."""
    problem = Problem(x, successes, trials, prior, log_prior, "logit", *grid)
    compute_quantiles = cache(partial(problem.cuts, [0.1, 0.5, 0.9]))

    def compute_error(result):
        quantiles, expected = compute_quantiles()
        fractions = (result.draws[..., 1:] < quantiles[:, 1]).mean(axis=(0, 1))
        return np.abs(fractions - expected[:, 1]).max()

    return Case(problem.sample, compute_error)


def make_student_case(x, successes, trials, df, scale, *grid):
    prior = lc.Normal(0, scale) if np.isinf(df) else lc.StudentT(df, scale)
    log_prior = student(df, *np.broadcast_to(scale, 2))
    return make_slope_case(x, successes, trials, prior, log_prior, *grid)


def make_jeffreys_case(outlier):
    x, trials = np.array([-1, 0, 1, outlier]), np.array([30, 30, 30, 1])

    def compute_log_prior(intercept, slope):
        eta = intercept[..., None] + np.multiply.outer(slope, x)
        weights = trials * special.expit(eta) * special.expit(-eta)
        return np.log(((weights @ np.subtract.outer(x, x) ** 2) * weights).sum(axis=-1)) / 2

    successes = [12, 15, 18, 0]
    return make_slope_case(x, successes, trials, lc.Jeffreys(), compute_log_prior, 3, 1 / outlier)


def simulate(row_count, column_count, intercept=-0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, column_count))
    return X, intercept + X[:, 0] - X[:, 1] + rng.logistic(size=row_count) > 0


def simulate_skewed(row_count):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((row_count, 8))
    X[:, :2] = np.exp(1.5 * X[:, :2])
    return X, 0.2 * X[:, 0] + X[:, 2] - 3 + rng.logistic(size=row_count) > 0


def simulate_rare_indicators(row_count):
    X, y = simulate(row_count, 8, intercept=-2)
    X[:, 5:] = np.random.default_rng(1).random((row_count, 3)) < np.array([4, 10, 30]) / row_count
    return X, y


def simulate_rare_amount(row_count):
    """The last column is positive in 40 rows, and only its two smallest values are events."""
    X, y = simulate(row_count, 6, intercept=-3)
    X[:, 5] = 0
    X[:40, 5], y[:40] = np.random.default_rng(0).lognormal(6, 2, 40), False
    y[X[:40, 5].argsort()[:2]] = True
    return X, y


def simulate_separated(row_count, column_count):
    X, _ = simulate(row_count, column_count)
    return X, X[:, 0] > X[:, 1]


def make_narrow_prior(df, scale):
    return lc.StudentT(df, scale, intercept=lc.Normal(0, 10))


def build_mcmc_cases():
    def make_case(X, y, compute_error=None, **options):
        return Case(partial(lc.mcmc, X, y, **options), compute_error)

    def make_table_case(table):
        return make_case(table.X, table.y)

    def compute_symmetry_error(result):
        return abs((result.draws[..., 1] > result.draws[..., 2]).mean() - 0.5)

    separated = [-2, -1, 1, 2], [0, 0, 3, 3], [3, 3, 3, 3]
    outlier = [-1, 0, 1, 1e4], [14, 15, 17, 1], [30, 30, 30, 1]
    separated_normal = make_student_case(*separated, np.inf, 5, 60)
    cauchy = lc.StudentT(1, 2.5)
    X, y = simulate(300, 2)
    tall, wide = simulate_binary(3000, 17, indicator_count=9), simulate_binary(500, 100)
    ordinal = simulate_ordinal(40, 3, 8)
    levels = np.arange(120) % 8
    has_events = (np.random.default_rng(0).random(120) < 0.4) & (levels < 4)
    skewed, loans = simulate(500, 30, 0, seed=1), load_loans(2000)
    return {
        "nearly Gaussian, 3000 x 18": make_case(tall.X, tall.y),
        "mild skew, 500 x 31": make_case(*skewed),
        "mild skew, independence": make_case(*skewed, sampler="independence"),
        "few events, 500 x 6": make_case(*simulate(500, 5, -4, seed=1)),
        "one event": make_student_case([0, 1], [0, 1], [150, 50], np.inf, 5, 60),
        "skewed columns, 1000 x 9": make_case(*simulate_skewed(1000)),
        "rare amount, 1000 x 7": make_case(*simulate_rare_amount(1000)),
        "outlier": make_student_case(*outlier, np.inf, 5, 3, 1e-4),
        "rare indicators, 1000 x 9": make_case(*simulate_rare_indicators(1000)),
        "loans, 2000 rows": make_case(loans.predictors, loans.y),
        "wide, 500 x 101": make_case(wide.X, wide.y),
        "separation, no burn-in": separated_normal.with_options(burn=0),
        "separation, wide normal": make_student_case(*separated, np.inf, 1000, 6e3),
        "separation, 60 x 5": make_case(*simulate_separated(60, 4), prior=lc.Normal(0, 100)),
        "separation, Cauchy": make_student_case(*separated, 1, 2.5, 1e7),
        "separation, Cauchy, 100 x 13": make_case(
            *simulate_separated(100, 12), prior=cauchy, iters=1200
        ),
        "empty levels, Cauchy": make_case(np.eye(8)[levels, 1:], has_events, prior=cauchy),
        "contradicted t": make_student_case(
            [0, 1], [300, 539], [1000, 1000], 7, [5, 1e-4], 3, 1e-4
        ),
        "contradicted t, equal columns": make_case(
            X[:, [0, 0, 1]], y, compute_symmetry_error, prior=make_narrow_prior(2, 1e-3), iters=1200
        ),
        "eventless group, Cauchy, hmc": make_student_case(
            [0, 1], [10, 0], [40, 10], 1, 2.5, 1e6
        ).with_options(sampler="hmc"),
        "nearly Gaussian, 30,000 x 21": make_table_case(simulate_binary(30_000, 20)),
        "nearly Gaussian, 100,000 x 31": make_table_case(simulate_binary(100_000, 30)),
        "few events, 30,000 x 21": make_case(*simulate(30_000, 20, -4)),
        "skewed, 100,000 x 21": make_table_case(tables.simulate_skewed(100_000, 20)),
        "skewed, 300,000 x 31": make_table_case(tables.simulate_skewed(300_000, 30)),
        "Jeffreys, outlier": make_jeffreys_case(1e5),
        "cumulative, 40 rows, 8 levels": make_case(ordinal.X, ordinal.y, family="cumulative"),
    }


def make_inclusion_case(X, y, columns, expected, **options):
    def compute_error(result):
        return np.abs(result.inclusion.iloc[columns] - expected).max()

    return Case(partial(lc.rjmcmc, X, y, **options), compute_error)


def make_group_case(row_count, column_count, *sizes):
    """Each group of columns has a small sum, which alone predicts the outcome."""
    rng = np.random.default_rng(0)
    X, signals = (
        rng.normal(size=(row_count, column_count)),
        rng.normal(size=(len(sizes), row_count)),
    )
    groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    for group, signal in zip(groups, signals, strict=True):
        X[:, group[0]] = X[:, group[1:]].sum(axis=1) + 0.1 * signal
    y = 2 * signals.sum(axis=0) + rng.logistic(size=row_count) > 0
    options = {"iters": 600, "inclusion": 1 / column_count, "prior": lc.Normal(0, 20)}
    return make_inclusion_case(X, y, np.concatenate(groups), 1, **options)


def make_even_odds_case(X, y, axes, prior, log_prior, **options):
    """The prior inclusion probability gives the only term a posterior probability of 1/2."""
    design = np.c_[np.ones(len(y)), X]
    with_term, _ = integrate_on_grid(design, y, axes, log_prior)
    without_term, _ = integrate_on_grid(design[:, :1], y, axes[:1], lambda b: log_prior(b)[:, :1])
    inclusion = special.expit(without_term - with_term)
    return make_inclusion_case(X, y, [0], 0.5, inclusion=inclusion, prior=prior, **options)


def make_competing_groups_case():
    """One predictor is a collinear pair, and the other a collinear triple or its noisy proxy."""
    rng = np.random.default_rng(15)
    X, (signal, noise) = rng.normal(size=(400, 20)), rng.normal(size=(2, 400))
    X[:, 0] = X[:, 1] + X[:, 2] + 0.1 * signal
    X[:, 3] = signal + 0.5 * noise
    X[:, 6] = X[:, 7] + 0.1 * rng.normal(size=400)
    y = 2 * signal + 7 * (X[:, 6] - X[:, 7]) + rng.logistic(size=400) > 0
    models = [[*first, *pair] for first in ([3], [0, 1, 2], [0, 1, 2, 3]) for pair in ([], [6, 7])]
    log_posteriors = [
        integrate(np.c_[np.ones(400), X[:, model]], stats.norm(0, 20).logpdf, y, node_count=3)[0]
        + len(model) * special.logit(0.003)
        for model in models
    ]
    expected = special.softmax(log_posteriors)[2:].sum()
    return make_inclusion_case(X, y, [0], expected, inclusion=0.003, prior=lc.Normal(0, 20))


def simulate_correlated_blocks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 20))
    X[:, :12] = X[:, :3].repeat(4, axis=1) + 0.1 * rng.normal(size=(400, 12))
    return X, X[:, [0, 4, 8]] @ [1, -1, 0.6] + rng.logistic(size=400) > 0


def build_rjmcmc_cases():
    def make_case(X, y, **options):
        return Case(partial(lc.rjmcmc, X, y, **options))

    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(200, 1)), rng.logistic(size=200)
    intercepts = np.linspace(-1, 1, 21)
    wide = simulate_sparse(200, 1000, [1.5, -1.2, 0.8, 0.6])
    small = simulate_binary(114, 17, indicator_count=9)
    X, y = simulate(1000, 3)
    factors = {f"g{k}": rng.choice(list(ascii_lowercase), 1000) for k in range(4)}
    factor_table = factors | {"y": y, "a": X[:, 0], "b": X[:, 1] + 6 * X[:, 2]}
    tall = simulate_binary(100_000, 30)
    return {
        "rjmcmc, 100,000 x 30": make_case(tall.X, tall.y, iters=800, chains=2),
        "rjmcmc, 200 x 1000": make_case(wide.X, wide.y, iters=1000, inclusion=0.004),
        "rjmcmc, large factors": make_case("y ~ .", factor_table, iters=1000),
        "rjmcmc, 114 x 18": make_case(small.X, small.y),
        "rjmcmc, no information": make_inclusion_case(
            X, y, [0, 1, 2], 0.5, thin=2, prior=lc.Normal(0, 1e-6, intercept=lc.Normal(0, 10))
        ),
        "rjmcmc, separation": make_case(*simulate_separated(60, 6), prior=lc.StudentT(1, 2.5)),
        "rjmcmc, correlated blocks": make_case(*simulate_correlated_blocks(), inclusion=0.01),
        "rjmcmc, outlier": make_even_odds_case(
            np.vstack([[1e6], x[1:]]),
            np.r_[True, 0.4 * x[1:, 0] + noise[1:] > 0],
            [intercepts, make_sinh_axis(1e-7, 2, 400)],
            lc.Normal(0, 1),
            stats.norm(0, 1).logpdf,
        ),
        "rjmcmc, contradicted t": make_even_odds_case(
            x,
            0.7 * x[:, 0] + noise > 0,
            [intercepts, make_sinh_axis(0.005, 4, 301)],
            make_narrow_prior(3, 0.005),
            stats.t([np.inf, 3], 0, [10, 0.005]).logpdf,
        ),
        "rjmcmc, collinear groups": make_group_case(800, 300, 2, 3, 4),
        "rjmcmc, 12 collinear columns": make_group_case(1000, 40, 12),
        "rjmcmc, competing groups": make_competing_groups_case(),
    }
