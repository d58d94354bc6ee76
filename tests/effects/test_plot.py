"""`plot.effect` by subgroup, over a range, and as odds ratios."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import logitcore as lc


def draw_effect(*arguments, **keywords):
    return lc.plot.effect(*arguments, ax=Figure().subplots(), **keywords)


def list_legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_risks_by_subgroup_over_a_range(table):
    fit = lc.fit("y ~ log(x) * g + z", table)
    ax = draw_effect(fit, "x", table, by="g", range=(1, 2), at={"z": 0})
    assert list_legend(ax) == ["g = a", "g = b", "g = c"]
    for line, level in zip(ax.lines, "abc", strict=True):
        x, y = line.get_data()
        assert (x[0], x[-1]) == (1, 2)
        assert_allclose(y, fit.predict({"x": x, "g": level, "z": 0}))
    assert len(draw_effect(fit, "x", table, by="z").lines) == 3
    assert list_legend(draw_effect(fit, "g", table, by="z", at={"z": [0, 2]})) == ["z = 0", "z = 2"]


def test_offset_term_is_fixed_like_a_variable(table):
    fit = lc.fit("y ~ z + offset(log(x))", table)
    z, y = draw_effect(fit, "z", table, at={"x": 2}).lines[0].get_data()
    assert_allclose(y, fit.predict({"z": z, "x": 2}))


@pytest.mark.parametrize(
    "options", [{}, {"strata": "clinic"}, {"penalty": lc.Lasso(1e-3)}], ids=str
)
def test_odds_ratios_against_a_reference(table, options):
    fit = lc.fit("y ~ log(x) * t + z", table, **options)
    ax = draw_effect(fit, "x", table, reference=2, by="t")
    assert (ax.get_yscale(), ax.get_xlabel()) == ("log", "x")
    for t, line in enumerate(ax.lines[:2]):
        x, y = line.get_data()
        assert_allclose(y, (x / 2) ** (fit.coef["log(x)"] + t * fit.coef["log(x):t"]))
    assert draw_effect(fit, "x", table, reference=2, at={"t": 1}).get_xlabel() == "x\nat t = 1"


def test_odds_ratios_of_a_factor_by_logit(table):
    fit = lc.fit("rating ~ g", table, family="multinomial")
    ax = draw_effect(fit, "g", table, reference="a")
    assert list_legend(ax) == ["1 against 0", "2 against 0"]
    assert_allclose(ax.lines[1].get_ydata(), [1, *np.exp(fit.coef[2][1:])])


@pytest.mark.parametrize(
    ("variable", "keywords", "message"),
    [
        ("z", {"by": "z"}, "must differ"),
        ("z", {"by": "w"}, "by must be a variable"),
        ("z", {"by": "clinic"}, "18 levels"),
        ("z", {"range": (2, 1)}, "ascending"),
        ("g", {"range": (1, 2)}, "numeric variable"),
        ("z", {"at": {"g": ["a", "b"]}}, "pass by='g'"),
    ],
)
def test_invalid_arguments_are_named(table, variable, keywords, message):
    with pytest.raises(ValueError, match=message):
        draw_effect(lc.fit("y ~ z + g + C(clinic)", table), variable, table, **keywords)


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning")
def test_an_infinite_odds_ratio_is_marked_at_the_edge(table):
    table = table.assign(y=table["y"].where(table["g"] != "c", 1))
    fit = lc.fit("y ~ g", table)
    with pytest.warns(lc.EstimabilityWarning):
        ax = lc.plot.effect(fit, "g", table, reference="a")
    assert [x.get_xdata().tolist() for x in ax.lines if x.get_marker() == "^"] == [[2]]


def test_legend_names_the_outcome_beside_a_subgroup(table):
    fit = lc.fit("rating ~ z + g", table, family="multinomial")
    legend = lc.plot.effect(fit, "z", table, by="g").get_legend()
    assert legend.get_texts()[0].get_text() == "g = a, rating = 0"
