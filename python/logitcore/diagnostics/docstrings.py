"""Docstring sections that the diagnostics share."""

from logitcore._utils.docstrings import fill_docstring

fill_shared_sections = fill_docstring(
    draws="""
    draws : array_like of shape (draw,), (chain, draw) or (chain, draw, parameter)
        Finite MCMC draws, such as `Posterior.draws`. A 1-D array is one chain.""",
    threads="""
    threads : int, optional
        The maximum thread count; by default, the available CPUs. It never changes the result.""",
    warns="""
    Warns
    -----
    ConvergenceWarning
        If the statistic is NaN because a chain, or a segment that it uses, is constant.""",
)
