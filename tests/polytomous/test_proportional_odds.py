"""The test of parallel slopes, and non-parallel fits whose cumulative probabilities cross."""

import numpy as np
import pytest
from scipy import stats

import logitcore as lc
from support.polytomous import (
    CUMULATIVE,
    CUMULATIVE_SPECS,
    ModelSpec,
    add_intercept,
    compute_jacobian,
    parametrize_specs,
    simulate_ordinal,
)


def simulate_rare_level(rng):
    X = rng.normal(size=(300, 3))
    return X, np.digitize(X.sum(axis=1) / 2 + rng.logistic(size=300), [-1, 0, 0.15, 1])


@parametrize_specs([*CUMULATIVE_SPECS, ModelSpec("adjacent", True)])
def test_score_statistic_matches_definition(spec):
    X, y = simulate_ordinal()
    fit, free_spec, design = (
        spec.fit(X, y),
        ModelSpec(spec.family, False, spec.link),
        add_intercept(X),
    )
    theta = fit.coef.to_numpy().T.ravel()
    p = free_spec.compute_probabilities(theta, design)
    steps = np.full(len(theta), 1e-6)
    scores = (
        compute_jacobian(lambda point: free_spec.compute_probabilities(point, design), theta, steps)
        / p[..., None]
    )
    score = scores[range(len(y)), y].sum(axis=0)
    information = np.einsum("ik,ika,ikb->ab", p, scores, scores)
    test = fit.parallel_test("score")
    assert test.statistic == pytest.approx(score @ np.linalg.solve(information, score), rel=1e-5)
    assert test.df == 6


def test_default_test_controls_type_i_error_with_rare_level():
    rng = np.random.default_rng(0)
    fits = [CUMULATIVE.fit(*simulate_rare_level(rng)) for _ in range(200)]
    max_rejection_count = stats.binom.isf(1e-4, len(fits), 0.05)
    assert sum(fit.parallel_test().p < 0.05 for fit in fits) <= max_rejection_count
    assert sum(fit.parallel_test("lr").p < 0.05 for fit in fits) > max_rejection_count


@pytest.mark.filterwarnings("ignore::logitcore.AliasWarning", "ignore::logitcore.SeparationWarning")
def test_aliased_columns_and_separated_rows_do_not_change_score_statistic():
    X, y = simulate_ordinal()
    is_separated = (y == 3) & (X.index < 40)
    test = CUMULATIVE.fit(
        X.assign(twice=2 * X["age"], separated=1 * is_separated), y
    ).parallel_test("score")
    expected = CUMULATIVE.fit(X[~is_separated], y[~is_separated]).parallel_test("score")
    assert (test.statistic, test.df) == pytest.approx((expected.statistic, expected.df))


def test_crossing_cumulative_probabilities_are_reported():
    X, y = simulate_rare_level(np.random.default_rng(1))
    nonparallel_fit = ModelSpec("cumulative").fit(X, y)
    with pytest.warns(lc.CrossingWarning):
        crossing_count = nonparallel_fit.predict()[0].isna().sum()
    assert f"cross in {crossing_count} of the 300 rows" in repr(nonparallel_fit)
    for call in (nonparallel_fit.margins, lambda: nonparallel_fit.lr_test(CUMULATIVE.fit(X, y))):
        with pytest.warns(lc.CrossingWarning, match="inflates the likelihood"):
            call()
