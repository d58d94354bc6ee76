"""Values from VGAM, and the cases in which the families coincide."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import read_data, read_reference
from support.polytomous import (
    ALL_SPECS,
    MULTINOMIAL,
    ModelSpec,
    parametrize_specs,
    simulate_ordinal,
)

ENTRIES = read_reference("polytomous")


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_estimates_match_vgam(entry):
    options, values = entry["options"], entry["values"]
    data = read_data(entry["data"])
    fit = lc.fit(
        entry["formula"],
        data,
        family=options["model"],
        parallel=options.get("parallel", True),
        levels=options["levels"],
        weights=options.get("frequency_weights"),
    )
    coef, se = (pd.DataFrame(values[name]).T for name in ("coef", "se"))
    if options["model"] == "cumulative":
        coef.iloc[1:] *= -1
    assert list(fit.coef.index) == list(coef.index)
    assert_allclose(fit.coef, coef, rtol=1e-6, atol=1e-9)
    assert_allclose(fit.se, se, rtol=1e-6)
    assert fit.rank == len(fit.summary()) == values["n_parameters"]
    assert (fit.loglik, fit.aic) == pytest.approx((values["loglik"], values["aic"]), rel=1e-9)
    fitted = values["first_rows"]["fitted"]
    assert list(fit.predict(data).columns) == fit.levels == options["levels"]
    assert_allclose(fit.predict(data)[: len(fitted)], fitted, rtol=1e-6)


@parametrize_specs(ALL_SPECS)
def test_two_levels_match_binary_fit(spec):
    X, y = simulate_ordinal(level_count=2)
    fit, is_cumulative = spec.fit(X, y), spec.family == "cumulative"
    # A cumulative model predicts the lower level, with negated slopes.
    binary = lc.fit(X, y, link=spec.link, event=0 if is_cumulative else 1)
    signs = [1, -1, -1, -1] if is_cumulative else 1
    assert_allclose(fit.coef.iloc[:, 0], signs * binary.coef, rtol=1e-7)
    assert_allclose(fit.se.iloc[:, 0], binary.se, rtol=1e-7)
    assert (fit.aic, fit.bic, fit.df_resid) == pytest.approx(
        (binary.aic, binary.bic, binary.df_resid)
    )
    assert_allclose(fit.drop1(), binary.drop1(), rtol=1e-6)
    event = int(binary.event)
    assert_allclose(fit.margins().xs(event, level="level"), binary.margins(), rtol=1e-5)
    assert_allclose(fit.predict()[event], binary.predict(), rtol=1e-7)


def test_nonparallel_adjacent_model_matches_multinomial():
    X, y = simulate_ordinal()
    adjacent, multinomial = ModelSpec("adjacent").fit(X, y), MULTINOMIAL.fit(X, y)
    assert adjacent.loglik == pytest.approx(multinomial.loglik)
    assert_allclose(adjacent.coef.cumsum(axis=1), multinomial.coef, rtol=1e-7)
    assert_allclose(adjacent.predict(interval=0.9), multinomial.predict(interval=0.9), rtol=1e-7)


@pytest.mark.parametrize("family", ["cumulative", "adjacent"])
def test_parallel_test_matches_vgam_likelihood_ratio(family):
    nonparallel_entry, parallel_entry = (
        ENTRIES[f"housing_{family}_{slopes}"] for slopes in ("free", "parallel")
    )
    statistic = 2 * (nonparallel_entry["values"]["loglik"] - parallel_entry["values"]["loglik"])
    options = {
        "family": family,
        "levels": nonparallel_entry["options"]["levels"],
        "weights": "Freq",
    }
    data = read_data("housing.csv")
    fits = [
        lc.fit(nonparallel_entry["formula"], data, parallel=p, **options) for p in (False, True)
    ]
    for test in (fits[0].parallel_test(), fits[1].parallel_test(), fits[0].lr_test(fits[1])):
        assert (test.statistic, test.df) == pytest.approx((statistic, 6))
    with pytest.raises(ValueError, match="not nested"):
        fits[1].lr_test(fits[0])


@parametrize_specs(ALL_SPECS)
def test_null_deviance_and_pseudo_r2_match_definitions(spec):
    X, y = simulate_ordinal()
    fit, level_counts = spec.fit(X, y), np.bincount(y)
    null_loglik = level_counts @ np.log(level_counts / len(y))
    assert fit.null_deviance == pytest.approx(-2 * null_loglik)
    assert fit.pseudo_r2()["mcfadden"] == pytest.approx(1 - fit.loglik / null_loglik)
    assert fit.lr_test().df == fit.wald_test().df == fit.rank - 3
