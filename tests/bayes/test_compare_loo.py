"""`compare_loo`, against ArviZ and against expanded rows."""

import arviz
import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support.saved_results import load_wells

WELLS = load_wells()
FORMULAS = {"null": "switch ~ 1", "arsenic": "switch ~ arsenic", "distance": "switch ~ distance"}


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": np.arange(len(WELLS)) % 3 + 1}, {"strata": np.arange(len(WELLS)) // 5}],
    ids=["plain", "weighted", "matched"],
)
def test_table_matches_arviz(options):
    formulas = list(FORMULAS.items())["strata" in options :]
    posteriors = {k: lc.mcmc(x, WELLS, 1000, seed=0, **options) for k, x in formulas}
    table = lc.compare_loo(posteriors)
    # `predictive` repeats each row by its weight.
    trees = {k: x.to_arviz(True, predictive=True) for k, x in posteriors.items()}
    expected = arviz.compare(trees, round_to="none")
    assert list(table.index) == list(expected.index)
    assert_allclose(table[["elpd", "p_loo"]], expected[["elpd", "p"]].astype(float), atol=0.02)
    assert_allclose(-table["elpd_diff"], expected["elpd_diff"].abs(), atol=0.02)
    # ArviZ divides the variance by n, and logitcore by n - 1.
    assert_allclose(table[["se", "se_diff"]], expected[["se", "dse"]].astype(float), rtol=0.02)


def test_weights_equal_repeated_rows_for_the_same_draws():
    weights = np.arange(len(WELLS)) % 4 + 1
    posteriors = [lc.laplace(x, WELLS, weights=weights) for x in FORMULAS.values()]
    table = lc.compare_loo(posteriors)
    best = posteriors[table.index[0]].loo().pointwise
    for index, row in table.iterrows():
        differences = (posteriors[index].loo().pointwise - best).repeat(weights)
        assert row["elpd_diff"] == pytest.approx(differences.sum())
        assert row["se_diff"] == pytest.approx(differences.std() * np.sqrt(weights.sum()))


def test_incomparable_arguments_are_refused():
    posterior, formula = lc.laplace("switch ~ arsenic", WELLS), "switch ~ arsenic"
    for other, message in [
        (lc.laplace(formula, WELLS[1:]), "compare 'a' with 'b'.*different rows"),
        (lc.laplace(formula, WELLS[::-1]), "different rows|differ in their outcomes"),
        (lc.laplace(formula, WELLS, weights=[2] * len(WELLS)), "weights"),
        (lc.laplace(formula, WELLS, strata="group"), "strata="),
        (lc.mcmc(formula, WELLS, prior_only=True), "not a prior"),
        (lc.fit(formula, WELLS), "not Fit"),
        (posterior.copy_without_training_data(), "requires the training data"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.compare_loo({"a": posterior, "b": other})
    labelled = WELLS.set_axis(WELLS.index + 1)
    with pytest.raises(lc.DataError, match="different order"):
        lc.compare_loo([lc.laplace(formula, table) for table in (labelled, labelled[::-1])])
    for argument in posterior, {"a": posterior}:
        with pytest.raises(ValueError, match="at least two"):
            lc.compare_loo(argument)
