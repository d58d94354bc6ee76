import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import read_data, read_reference

ENTRIES = read_reference("mixed")
POINTS_BY_APPROXIMATION = {"laplace": 1, "quadrature": 25, "integral": None}
CASES = [
    (name, approximation)
    for name, entry in ENTRIES.items()
    for approximation in POINTS_BY_APPROXIMATION
    if approximation in entry["values"]
]
TOLERANCE = {"rtol": 0, "atol": 5e-5}


@pytest.mark.parametrize(("name", "approximation"), CASES)
def test_fit_matches_r(name, approximation):
    entry = ENTRIES[name]
    values, options = entry["values"], dict(entry["options"])
    expected = values.get(f"{approximation}_observed", values[approximation])
    options["quadrature_points"] = POINTS_BY_APPROXIMATION[approximation]
    options["family"] = options.pop("model", "binomial")
    fit = lc.fit(entry["formula"], read_data(entry["data"]), **options)
    # The reference's cumulative model adds the slopes and modes to the thresholds.
    sign = -1 if fit.family == "cumulative" else 1

    assert fit.converged
    assert fit.nobs == values["n"]
    assert_allclose(fit.loglik, expected["loglik"], rtol=0, atol=1e-5)
    for term, value in expected["coef"].items():
        factor = 1 if term == "Intercept" else sign
        assert_allclose(factor * fit.coef.loc[term], value, **TOLERANCE)
        assert_allclose(fit.se.loc[term], expected["se"][term], **TOLERANCE)
    for group, sds in expected["sd"].items():
        assert_allclose(fit.variance_components.sd[group][list(sds)], [*sds.values()], **TOLERANCE)
        modes = fit.random_effects[group].rename(index=str)
        for level, by_term in expected["modes"][group].items():
            assert_allclose(sign * modes.loc[level], [*by_term.values()], **TOLERANCE)
    for group, correlation in expected.get("correlation", {}).items():
        assert_allclose(fit.random_correlations[group].iloc[0, 1], correlation, **TOLERANCE)
    assert np.all(fit.variance_components.sd == 0) == expected.get("singular", False)
