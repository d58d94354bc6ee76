"""Stepwise selection, against brute-force searches that refit every candidate."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.inference.submodels import Submodels
from logitcore.model import Model

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning"
)

FORMULA = "y ~ age + I(age**2) + dose * male + site * noise"


def make_options(seed, row_count):
    rng = np.random.default_rng(seed)
    return [
        {},
        {"weights": rng.integers(1, 30, row_count)},
        {"offset": rng.normal(size=row_count)},
        {"link": "probit"},
        {"link": "cloglog"},
    ][seed % 5]


def make_subset_fitter(X, y, options):
    table = X.assign(y=y)
    return cache(lambda terms: lc.fit(" + ".join(["y ~ 1", *sorted(terms)]), table, **options))


def get_selection_path(fit, initial_terms):
    return list(
        itertools.accumulate(
            fit.steps["move"][1:],
            lambda terms, move: terms ^ {move[2:]},
            initial=frozenset(initial_terms),
        )
    )


@pytest.mark.parametrize("seed", range(25))
def test_each_step_minimises_criterion(make_degenerate_table, seed):
    X, y = make_degenerate_table(seed)
    options, criterion = make_options(seed, len(y)), ["aic", "bic"][seed % 2]
    fit_subset = make_subset_fitter(X, y, options)

    def compute_criterion(terms):
        return getattr(fit_subset(frozenset(terms)), criterion)

    for direction in ("both", "backward", "forward"):
        fit = lc.stepwise(X, y, criterion, direction=direction, **options)
        path = get_selection_path(fit, [] if direction == "forward" else X)
        assert_allclose(fit.steps[criterion], list(map(compute_criterion, path)), atol=1e-6)
        for terms, next_terms in zip(path, [*path[1:], path[-1]], strict=True):
            moves = {"both": X, "backward": terms, "forward": set(X) - terms}[direction]
            best = min(
                [compute_criterion(terms), *(compute_criterion(terms ^ {name}) for name in moves)]
            )
            assert compute_criterion(next_terms) == pytest.approx(best, abs=1e-6)
        assert set(fit.terms) == path[-1]

    subsets = (s for k in range(X.shape[1] + 1) for s in itertools.combinations(X, k))
    fit = lc.stepwise(X, y, criterion, direction="exhaustive", **options)
    assert getattr(fit, criterion) == pytest.approx(min(map(compute_criterion, subsets)), abs=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_p_criterion_drops_largest_and_adds_smallest_p_value(make_degenerate_table, seed):
    X, y = make_degenerate_table(seed)
    options = make_options(seed, len(y))
    fit_subset = make_subset_fitter(X, y, options)

    def compute_p_value(terms, name):
        return fit_subset(terms | {name}).pvalues.fillna(1)[name]

    fit = lc.stepwise(X, y, "p", alpha=0.1, **options)
    path = get_selection_path(fit, X)
    assert len(set(path)) == len(path)
    for i, (terms, next_terms) in enumerate(zip(path, [*path[1:], path[-1]], strict=True)):
        unvisited_p_values = {
            name: compute_p_value(terms, name) for name in X if terms ^ {name} not in path[:i]
        }
        max_p_value = max(
            [0] + [value for name, value in unvisited_p_values.items() if name in terms]
        )
        min_p_value = min(
            [1] + [value for name, value in unvisited_p_values.items() if name not in terms]
        )
        if next_terms == terms:
            assert max_p_value <= 0.1 <= min_p_value
        else:
            expected = max_p_value if max_p_value > 0.1 else min_p_value
            assert unvisited_p_values[min(terms ^ next_terms)] == pytest.approx(expected, rel=1e-5)
            assert fit.steps["p"][i + 1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_neighbour_objective_does_not_exceed_upper_bound(make_degenerate_table, seed):
    X, y = make_degenerate_table(seed)
    model = Model.build(X, y, make_options(seed, len(y)))
    submodels = Submodels(model)
    current = submodels.fit_one(frozenset(range(0, X.shape[1], 1 + seed % 2)))
    candidates = submodels.list_neighbours(current, range(X.shape[1]))
    for candidate, fitted in zip(candidates, submodels.fit(candidates), strict=True):
        assert fitted.value <= candidate.upper_bound + 1e-8


@pytest.mark.parametrize("criterion", ["aic", "bic", "p"])
@pytest.mark.parametrize("direction", ["both", "backward", "forward"])
def test_selection_respects_hierarchy_and_keep_argument(cohort, criterion, direction):
    fit = lc.stepwise(
        FORMULA, cohort, criterion, direction=direction, keep=["I(age ** 2)", "dose:male"]
    )
    assert {"age", "I(age ** 2)", "dose", "male", "dose:male"} <= set(fit.terms)
    assert "site:noise" not in fit.terms
    refit = lc.fit("y ~ " + " + ".join(fit.terms), cohort)
    assert_allclose(fit.summary(), refit.summary(), rtol=1e-6)
    assert_allclose(fit.predict(cohort), refit.predict(cohort))
    assert_allclose(fit.margins(), refit.margins(), rtol=1e-6)


def test_exhaustive_search_respects_hierarchy(cohort):
    parents = {
        "I(age ** 2)": {"age"},
        "dose:male": {"dose", "male"},
        "site:noise": {"site", "noise"},
    }
    terms = lc.fit(FORMULA, cohort).terms
    subsets = [set(s) for k in range(1, 9) for s in itertools.combinations(terms, k)]
    scores = [
        lc.fit("y ~ " + " + ".join(sorted(subset, key=terms.index)), cohort).bic
        for subset in subsets
        if all(parents.get(name, set()) <= subset for name in subset)
    ]
    assert lc.stepwise(FORMULA, cohort, "bic", direction="exhaustive").bic == pytest.approx(
        min(scores)
    )


def test_all_candidates_use_same_complete_rows(cohort):
    cohort.loc[:49, "noise"] = np.nan
    with pytest.warns(lc.MissingDataWarning):
        fit = lc.stepwise("y ~ site + noise", cohort, "bic", keep="site")
    assert (fit.terms, fit.nobs) == (["site"], 450)
    assert fit.predict(cohort.drop(columns="noise")).notna().all()
    assert "optimistic" in str(fit)


def test_selection_is_independent_of_thread_count():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 12))
    y = X[:, :3].sum(axis=1) > 3 * rng.normal(size=len(X))
    serial, threaded = (lc.stepwise(X, y, link="probit", threads=threads) for threads in (1, 2))
    pd.testing.assert_frame_equal(serial.steps, threaded.steps, check_exact=True)
    assert serial.predict(X).equals(threaded.predict(X))


def test_selection_can_return_empty_model(cohort):
    fit = lc.stepwise("y ~ noise", cohort, "bic")
    assert fit.predict(cohort).to_numpy() == pytest.approx(cohort["y"].mean())
    empty_fit = lc.stepwise("y ~ 0 + noise", cohort, "bic")
    assert (empty_fit.names, set(empty_fit.predict(cohort))) == ([], {0.5})
    assert "Steps" in str(empty_fit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"criterion": "AIC"}, "criterion must be"),
        ({"criterion": "p", "direction": "exhaustive"}, "needs AIC or BIC"),
        ({"direction": "exhaustive"}, "at most 25 terms"),
        ({"keep": "x99"}, "no term 'x99'"),
        ({"alpha": 5}, "alpha"),
    ],
)
def test_invalid_arguments_raise_value_error(arguments, message):
    X = np.random.default_rng(0).normal(size=(50, 30))
    with pytest.raises(ValueError, match=message):
        lc.stepwise(X, X[:, 0] > 0, **arguments)
