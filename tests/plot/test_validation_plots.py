"""The plots of decision curves and of smooth calibration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc

WELLS = lc.datasets.wells()[::5]
FORMULA = "switch ~ arsenic + distance"


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_decision_curve_takes_each_kind_of_source():
    weights = 1 + np.arange(len(WELLS)) % 3
    fit = lc.fit(FORMULA, WELLS, weights=weights)
    y, p = WELLS["switch"], fit.predict()
    curve = lc.compute_decision_curve(y, p, weights=weights)
    plot = lc.plot.decision_curve
    for ax in (plot(fit), plot(curve), plot(y, p, weights=weights)):
        assert get_legend_labels(ax) == ["Model", "Treat all", "Treat none"]
        assert_allclose(ax.lines[0].get_xydata(), curve["net_benefit"].reset_index())
        assert_allclose(ax.lines[1].get_ydata(), curve["treat_all"])
    study = lc.cross_validate(FORMULA, WELLS, ["ml", "firth"], seed=1)
    assert get_legend_labels(plot(study, thresholds=[0.4, 0.5]))[:2] == ["ml", "firth"]
    with pytest.raises(ValueError, match="compute_decision_curve"):
        plot(WELLS)


def test_samples_with_different_event_rates_each_have_a_reference_line():
    fits = {"a": lc.fit(FORMULA, WELLS[:200]), "b": lc.fit(FORMULA, WELLS[200:])}
    labels = get_legend_labels(lc.plot.decision_curve(fits))
    assert labels == ["a", "b", "Treat all: a", "Treat all: b", "Treat none"]


def test_smooth_calibration_draws_the_curve_and_its_band():
    result = lc.calibration(WELLS["switch"], lc.fit(FORMULA, WELLS).predict())
    curve, ax = (
        result.compute_smooth_curve(0.8),
        lc.plot.calibration(result, smooth=True, level=0.8),
    )
    assert_allclose(ax.lines[1].get_xydata(), curve[["predicted", "observed"]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [curve["lower"].min(), curve["upper"].max()])
