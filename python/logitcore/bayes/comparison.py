"""Comparison of Bayesian models: Bayes factors and leave-one-out cross-validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.progress import progress_bar
from logitcore._utils.report import Report, Reportable, format_number
from logitcore.errors import ConvergenceWarning, warn
from logitcore.model import ConditionalLikelihood, Model

_JEFFREYS_SCALE = ("barely worth mentioning", "substantial", "strong", "very strong", "decisive")


class LogMarginalLikelihood(float):
    """A float with its Monte Carlo standard error as the attribute `mcse`."""

    mcse: float

    def __new__(cls, value: float, mcse: float = math.nan) -> Self:
        self = super().__new__(cls, value)
        self.mcse = mcse
        return self

    @property
    def value(self) -> float:
        return float(self)

    def __repr__(self) -> str:
        error = "approximate" if math.isnan(self.mcse) else f"Monte Carlo error {self.mcse:.2g}"
        return f"{self.value:.4f} ({error})"


class BayesFactor(Reportable, float):
    """The evidence for one model over another, as a number.

    `log` is its natural logarithm, which cannot overflow, and `log_mcse` that logarithm's Monte
    Carlo standard error.
    """

    log: float
    log_mcse: float

    def __new__(cls, log: float, log_mcse: float = math.nan) -> Self:
        with np.errstate(over="ignore"):
            self = super().__new__(cls, np.exp(log))
        self.log, self.log_mcse = log, log_mcse
        return self

    def __getnewargs__(self) -> tuple[float]:
        return (self.log,)

    @property
    def value(self) -> float:
        return float(self)

    @property
    def reading(self) -> str:
        """The category on Jeffreys' scale, which has one category per half power of ten."""
        category = _JEFFREYS_SCALE[min(int(2 * abs(self.log) / math.log(10)), 4)]
        return f"{category}, in favour of the {'first' if self.log >= 0 else 'second'} model"

    def _report(self) -> Report:
        header_fields = {
            "First over second": format_number(self.value),
            "Logarithm": repr(LogMarginalLikelihood(self.log, self.log_mcse)),
            "On Jeffreys' scale": self.reading,
        }
        return Report("Bayes factor", header_fields)


@dataclass(frozen=True, repr=False, eq=False)
class Loo(Reportable):
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling.

    Attributes
    ----------
    elpd : float
        The expected log predictive density.
    se : float
        The standard error of `elpd` over rows.
    p_loo : float
        The effective number of parameters.
    pointwise, pareto_k : Series
        Each row's contribution to `elpd`, and the shape of its importance weights' tail.
    largest_reliable_k : float
        The Pareto k above which a row's estimate is unreliable, for this number of draws.
    note : str
        With random effects, what the predictions are conditional on.
    unit : {"row", "set"}
        What is left out. With ``strata=``, informative matched sets replace the rows above.
    """

    elpd: float
    se: float
    p_loo: float
    pointwise: "pd.Series[float]"
    pareto_k: "pd.Series[float]"
    largest_reliable_k: float
    note: str = ""
    unit: str = "row"

    def _report(self) -> Report:
        header_fields = {
            "elpd": f"{self.elpd:.2f} (standard error {self.se:.2f})",
            "Effective parameters": f"{self.p_loo:.2f}",
            "Largest Pareto k": f"{self.pareto_k.max():.2f}",
        }
        title = f"Leave-one-{'set-' * (self.unit == 'set')}out cross-validation (PSIS)"
        notes = [*filter(None, [self.note]), *self.collect_warnings()]
        return Report(title, header_fields, notes=notes)

    @property
    def unreliable_count(self) -> int:
        """The number of rows or sets whose Pareto k exceeds `largest_reliable_k`."""
        return int((self.pareto_k > self.largest_reliable_k).sum())

    def collect_warnings(self) -> Iterator[str]:
        if unreliable_count := self.unreliable_count:
            yield (
                f"Pareto k is above {self.largest_reliable_k:.2f} in {unreliable_count} of"
                f" {len(self.pareto_k)} {self.unit}s, whose contribution to elpd is therefore"
                " unreliable."
            )


def compute_loo(model: Model, theta: Floats, ess: Floats) -> Loo:
    """Run PSIS-LOO on the standardised draws `theta`, whose effective sample sizes are `ess`."""
    likelihood, pooled = model.likelihood, theta.reshape(-1, theta.shape[-1])
    relative_ess = compute_relative_ess(ess, len(pooled))
    if isinstance(likelihood, ConditionalLikelihood):
        by_set = likelihood.density.compute_loo(pooled.T, relative_ess, likelihood.threads)
        return summarize_loo(model, by_set, len(pooled))
    design, by_logit = likelihood.design, likelihood.layout.split_by_logit(pooled)
    with progress_bar(None, design.row_count, "Cross-validating") as on_progress:
        predictor_draws = design.build_predictor_draws(likelihood.offset, by_logit, on_progress)
        by_row = likelihood.compute_loo(predictor_draws, relative_ess)
    return summarize_loo(model, by_row, len(pooled))


def compute_relative_ess(ess: Floats, draw_count: int) -> float:
    return float(np.nan_to_num(np.median(ess) / draw_count, nan=1))


def get_unit_weights(model: Model) -> Floats:
    """Return the frequency of each row or informative set that LOO leaves out."""
    if isinstance(model.likelihood, ConditionalLikelihood):
        return np.ones(len(model.likelihood.sets.codes))
    return model.response.frequency_weights


def compute_total_error(values: Floats, weights: Floats) -> float:
    """Return the standard error of the sum of `values`, each repeated by its frequency weight."""
    count = float(weights.sum())
    deviations = values - (weights * values).sum() / count
    return math.sqrt(count * (weights * deviations**2).sum() / max(count - 1, 1))


def summarize_loo(model: Model, by_row: Floats, draw_count: int, note: str = "") -> Loo:
    """Total each row's or set's elpd, lpd and Pareto k, and warn if they are unreliable."""
    response, (elpd, lpd, k) = model.likelihood.response, by_row
    weights = get_unit_weights(model)
    if isinstance(model.likelihood, ConditionalLikelihood):
        pointwise = elpd + model.likelihood.compute_set_log_constants()
        index, unit = model.build_set_index(), "set"
    else:
        pointwise = elpd + response.compute_log_binomial_coefficients()
        index, unit = model.data.index, "row"
    result = Loo(
        elpd=float((weights * pointwise).sum()),
        se=compute_total_error(pointwise, weights),
        p_loo=float((weights * (lpd - elpd)).sum()),
        pointwise=pd.Series(pointwise, index, name="elpd"),
        pareto_k=pd.Series(k, index, name="pareto_k"),
        largest_reliable_k=min(0.7, 1 - 1 / math.log10(max(draw_count, 10))),
        note=note,
        unit=unit,
    )
    for message in result.collect_warnings():
        warn(message, ConvergenceWarning)
    return result
