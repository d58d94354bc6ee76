"""Convergence diagnostics and summaries of MCMC draws held in plain arrays."""

from logitcore.diagnostics.convergence import bgr, ess, geweke, mcse, rhat
from logitcore.diagnostics.run_length import RunLength, raftery_lewis
from logitcore.diagnostics.summaries import hpd, quantiles, quick_check, summarize_draws

__all__ = [
    "RunLength",
    "bgr",
    "ess",
    "geweke",
    "hpd",
    "mcse",
    "quantiles",
    "quick_check",
    "raftery_lewis",
    "rhat",
    "summarize_draws",
]
