"""Results share no mutable state with their callers, and release their memory promptly."""

import copy
import gc
import weakref

import pytest

import logitcore as lc

FORMULA = "switch ~ arsenic + distance"


@pytest.fixture
def wells():
    return lc.datasets.wells()[::10].copy()


def test_renaming_output_index_does_not_rename_input(wells):
    fit = lc.fit(FORMULA, wells)
    for output in (fit.predict(wells), fit.predict(), fit.residuals(), fit.influence()):
        output.index.name = "renamed"
    assert wells.index.name is None
    assert fit.residuals().index.name is None


def test_copied_draws_are_read_only(wells):
    average = copy.deepcopy(lc.rjmcmc(FORMULA, wells, seed=0))
    assert not average.draws.flags.writeable
    assert not average.indicators.flags.writeable


@pytest.mark.parametrize("direction", ["both", "exhaustive"])
def test_design_is_released_without_garbage_collection(wells, direction):
    gc.disable()
    try:
        fit = lc.stepwise(FORMULA, wells, direction=direction, keep="arsenic")
        repr(fit), fit.conf_int(method="profile"), fit.margins()
        design = weakref.ref(fit.get_training_data("a test").model.likelihood.design.native)
        del fit
        assert design() is None
    finally:
        gc.enable()
