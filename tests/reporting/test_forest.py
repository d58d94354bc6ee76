"""Forest plots show the rows and numbers of `format_table`."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import logitcore as lc


def draw_forest(*results, **options):
    """Return the axes, the row labels and the numbers."""
    ax = lc.plot.forest(*results, odds_ratios=True, ax=Figure().subplots(), **options)
    ax.figure.savefig(io.BytesIO(), dpi=20)
    texts = ([x.get_text() for x in axes.get_yticklabels()] for axes in (ax, *ax.child_axes))
    return ax, *texts


def test_rows_and_numbers_match_the_table(data):
    fit = lc.fit("y ~ ns(age, 2) + C(g) + z", data)
    options = {"labels": {"g": r"$\Group$"}, "per": {"z": 2}, "values": {"age": [50, 70]}}
    ax, labels, numbers = draw_forest(fit, **options)
    assert labels == ["age: 50", "age: 70", *(rf"\$\Group\$: {x}" for x in "abc"), "z, per 2"]
    assert numbers == [cell for cell in fit.format_table(**options)["OR (95% CI)"] if cell]
    np.testing.assert_array_equal([x.get_offsets()[0] for x in ax.collections], [[1, 0], [1, 2]])
    assert len(draw_forest(fit, numbers=False)) == 2


def test_results_with_other_reference_levels_or_interactions_stay_distinct(data):
    terms = "g", "C(g, contr.treatment('c'))", "g * sex"
    _, labels, numbers = draw_forest(*(lc.fit(f"y ~ {x}", data) for x in terms), names="g")
    assert labels == [f"g: {x}{suffix}" for suffix in ("", " (where sex = F)") for x in "abc"]
    assert [index for index, text in enumerate(numbers) if text == "Reference"] == [0, 5, 6]


@pytest.mark.parametrize("name", ["g[T.c]", "Intercept"])
def test_coefficient_name_selects_one_row(data, name):
    fit = lc.fit("y ~ g", data)
    ax, labels, _ = draw_forest(fit, names=name)
    assert len(labels) == 1
    np.testing.assert_allclose(ax.lines[0].get_xdata(), np.exp(fit.conf_int().loc[name]))


def test_equal_labels_keep_their_rows(data):
    _, labels, _ = draw_forest(lc.fit("y ~ age + z", data), labels={"age": "x", "z": "x"})
    assert labels == ["x", "x"]


def test_terms_are_selected_as_the_formula_spelt_them(data):
    fits = {"first": lc.fit("y ~ I(age/10) + z", data), "second": lc.fit("y ~ z", data)}
    ax = lc.plot.forest(fits, names=["I(age/10)"], per={"I(age/10)": 2})
    assert [x.get_text() for x in ax.get_yticklabels()] == ["age / 10, per 2"]
