"""Values from the R packages emmeans and marginaleffects."""

import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import read_data, read_reference

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")

ENTRIES = read_reference("contrasts")
SCALES = {"risk_difference": "difference", "risk_ratio": "ratio", "odds_ratio": "odds_ratio"}


def assert_row_matches(row, expected):
    error = expected.get("se", expected.get("log_se"))
    actual = row[["estimate", "se", "lower", "upper"]]
    assert_allclose(actual, [expected["estimate"], error, *expected["ci"]], rtol=1e-6, atol=1e-8)


def check_standardized(fit, estimand, expected, data):
    variable, pair = estimand["variable"], [estimand["from"], estimand["to"]]
    ((by, subgroup),) = estimand.get("subgroup", {None: slice(None)}).items()
    risks = fit.estimate_risks(variable, pair, by=by, data=data).loc[subgroup]
    assert_row_matches(risks.loc[pair[0]], expected["risk_from"])
    assert_row_matches(risks.loc[pair[1]], expected["risk_to"])
    for key, scale in SCALES.items():
        table = fit.estimate_effect(variable, pair, scale=scale, by=by, data=data).loc[subgroup]
        assert_row_matches(table.loc[pair[1]], expected[key])


@pytest.mark.parametrize("is_loaded", [False, True], ids=["fitted", "loaded"])
@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_estimands_match_reference(entry, is_loaded, storage, tmp_path):
    data = read_data(entry["data"].replace("wells_numeric", "wells"))
    if "association" in data:
        data["association"] = (data["association"] == "yes").astype(int)
    fit, population = lc.fit(entry["formula"], data), None
    if is_loaded:
        population = data[fit.predict().notna()]
        fit.save(tmp_path / "fit")
        fit = lc.load(tmp_path / "fit")
    for name, estimand in entry["options"]["estimands"].items():
        expected, at = entry["values"]["estimands"][name], estimand.get("at")
        if estimand["type"] == "standardised":
            check_standardized(fit, estimand, expected, population)
            continue
        if estimand["type"] == "reri":
            table = fit.estimate_reri(estimand["exposures"], at=at)
        else:
            variable, value = estimand["variable"], estimand["to"]
            table = fit.estimate_contrast(variable, value, reference=estimand["from"], at=at)
        assert len(table) == 1
        assert_row_matches(table.iloc[0], expected)
