"""The outcome counts in the header of a report."""

import logitcore as lc


def test_counts_under_sampling_weights_are_rounded_and_labelled():
    wells = lc.datasets.wells()
    fit = lc.fit("switch ~ distance", wells, sampling_weights=wells["arsenic"])
    count = wells["arsenic"][wells["switch"] == "yes"].sum() / wells["arsenic"].mean()
    assert f"yes ({count:.1f} of 3020), weighted" in str(fit)
