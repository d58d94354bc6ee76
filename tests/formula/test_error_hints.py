"""Errors that name what the user probably meant."""

import pytest

import logitcore as lc


@pytest.mark.parametrize(
    "term", ["cut(distance, 3)", "pd.cut(distance, [0, 50])", "C(pd.qcut(distance, 4))"]
)
def test_binning_function_is_refused_with_an_alternative(term):
    with pytest.raises(lc.DataError, match=r"cannot call .*cut\(\).*np.digitize"):
        lc.fit(f"switch ~ {term}", lc.datasets.wells())


def test_suggested_bins_are_a_factor():
    fit = lc.fit("switch ~ C(np.digitize(distance, [30, 50]))", lc.datasets.wells())
    assert list(fit.factor_levels.values()) == [[0, 1, 2]]


def test_transformed_variable_is_refused_with_its_terms():
    with pytest.raises(ValueError, match=r"it occurs in np.log\(arsenic\)$"):
        lc.fit(
            "switch ~ distance + np.log(arsenic)",
            lc.datasets.wells(),
            bounds={"arsenic": (0, None)},
        )
