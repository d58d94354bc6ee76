"""Docstring sections that the evaluation functions and their results share."""

from logitcore._utils.docstrings import fill_docstring

fill_shared_sections = fill_docstring(
    y="""
    y : array_like of shape (row,)
        The outcome, coded as for `fit`. Rows with a missing value in any argument are dropped,
        with a `MissingDataWarning`.""",
    score="""
    score : array_like of shape (row,)
        Finite scores. A higher score means that the event is more probable.""",
    level="""
    level : float, default 0.95
        The confidence level.""",
    weights_and_event="""
    weights : array_like of shape (row,), optional
        Integer frequency weights, equivalent to repeating rows. Pass at most one kind of weight.
    frequency_weights : array_like of shape (row,), optional
        Non-negative frequency weights, which may be fractional.
    sampling_weights : array_like of shape (row,), optional
        Survey or inverse-probability weights, which are scaled to mean 1. Standard errors and tests
        are then design-based, with each row a sampling unit.
    event : hashable, optional
        The label of the event in `y`. It is required unless the labels are a conventional pair,
        such as 0/1, False/True or no/yes.""",
    threads="""
    threads : int, optional
        The maximum thread count; by default, the available CPUs. It never changes the result.""",
    metadata="""
    event : str
        The label of the event.
    nobs : float
        The number of rows used, or the sum of their frequency weights.
    has_sampling_weights : bool
        Whether the rows have sampling weights.""",
)
