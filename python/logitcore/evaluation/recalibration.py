"""Logistic regressions of the outcome on the predicted log odds, with their standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from logitcore._utils.array_types import Floats, Mask
from logitcore.evaluation.design_variance import SampleDesign
from logitcore.evaluation.linearization import SamplingUnits
from logitcore.evaluation.sample import Sample
from logitcore.formula.splines import compute_natural_basis
from logitcore.formula.summaries import compute_quantiles
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.estimate import Estimate
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.model import BinomialLikelihood, Design, Scaling
from logitcore.model.families import make_family
from logitcore.model.response import Response

_FAMILY = make_family("binomial", "logit", parallel=False, levels=(0, 1))
# The quantiles of the knots, in the order in which they are tried. Two knots give a straight line.
_KNOT_QUANTILES = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9), (0.0, 1.0))
_MIN_OUTCOMES_PER_COLUMN = 10  # of the rarer outcome, for a spline
_CURVE_POINT_COUNT = 101
_CURVE_TAIL_FRACTION = 0.005  # The curve omits this fraction of the predictions at each end.
_MIN_RELATIVE_SPREAD = 1e-12  # Log odds that differ by less are equal but for rounding.


class EstimateWithError(NamedTuple):
    value: float = math.nan
    se: float = math.nan


class SmoothCurve(NamedTuple):
    """The observed log odds and its standard error, at a grid of predicted probabilities."""

    predicted: Floats
    log_odds: Floats
    se: Floats
    df: float = math.inf


@dataclass(frozen=True, eq=False)
class Recalibration:
    """A sample's entries, without the correct predictions of exactly 0 or 1."""

    is_event: Mask
    log_odds: Floats
    weights: Floats | None
    units: SamplingUnits | None
    threads: int
    design: SampleDesign | None = None

    @classmethod
    def from_sample(cls, sample: Sample, risks: Floats, threads: int) -> Self:
        weights = sample.weights if sample.weights.size else None
        entries = cls(sample.is_event, logit(risks), weights, sample.units, threads, sample.design)
        return entries.select_entries(risks != sample.is_event)

    def estimate_intercept(self) -> EstimateWithError:
        """Fit an intercept with the log odds as an offset."""
        if not self._is_defined:
            return EstimateWithError()
        return self._read_last_coefficient(self._fit_columns([], offset=self.log_odds), 1.0)

    def estimate_slope(self, computes_error: bool = True) -> EstimateWithError:
        log_odds = self.log_odds
        if not self._is_defined or not self._has_spread:
            return EstimateWithError()
        centre, scale = log_odds.mean(), log_odds.std()
        estimate = self._fit_columns([(log_odds - centre) / scale], np.array([centre, scale]))
        return self._read_last_coefficient(estimate, float(scale), computes_error)

    def fit_smooth_curve(self) -> SmoothCurve:
        """Fit a natural cubic spline, with fewer knots for few events, ties or separation.

        It ignores all predictions of exactly 0 or 1, and is empty if even a line has no finite fit.
        """
        if not (is_finite := np.isfinite(self.log_odds)).all():
            return self.select_entries(is_finite).fit_smooth_curve()
        log_odds, weights = self.log_odds, self.weights
        if self._is_defined and self._has_spread:
            # Quantiles count a weight as copies of its row, which needs a mean of at least 1.
            frequencies = None if weights is None else weights / min(1.0, float(weights.mean()))
            tails = _CURVE_TAIL_FRACTION, 1 - _CURVE_TAIL_FRACTION
            counts = np.bincount(self.is_event, weights if self.units is None else None)
            max_knot_count = max(2, 1 + counts.min() // _MIN_OUTCOMES_PER_COLUMN)
            for probabilities in (x for x in _KNOT_QUANTILES if len(x) <= max_knot_count):
                low, high, *knots = compute_quantiles(
                    log_odds, [*tails, *probabilities], frequencies
                )
                if np.diff(knots).min() <= 1e-6 * np.ptp(knots):
                    continue
                estimate = self._fit_columns(list(compute_natural_basis(log_odds, knots).T))
                if _is_regular(estimate):
                    return self._evaluate_spline(estimate, knots, low, high)
        return SmoothCurve(*np.empty((3, 0)))

    @property
    def _is_defined(self) -> bool:
        has_both_outcomes = self.is_event.any() and not self.is_event.all()
        return bool(has_both_outcomes and np.isfinite(self.log_odds).all())

    @property
    def _has_spread(self) -> bool:
        low, high = float(self.log_odds.min()), float(self.log_odds.max())
        return high - low > _MIN_RELATIVE_SPREAD * max(1, high, -low)

    def select_entries(self, is_used: Mask) -> Self:
        weights, units = None if self.weights is None else self.weights[is_used], self.units
        units = None if units is None else SamplingUnits(units.weights, units.indices[is_used])
        arguments = self.is_event[is_used], self.log_odds[is_used], weights, units
        design = self.design and self.design.select_entries(is_used)
        return type(self)(*arguments, self.threads, design)

    def _fit_columns(
        self, columns: Sequence[Floats], start: Floats | None = None, offset: Floats | None = None
    ) -> Estimate:
        """Fit an intercept and `columns`, whose values must be of order 1."""
        row_count = len(self.is_event)
        max_abs = np.array([1.0, *[max(x.max(), -x.min()) for x in columns]])
        likelihood = BinomialLikelihood(
            Design.gather([np.ones(row_count), *columns], row_count, self.threads),
            max_abs,
            np.finfo(float).eps * max_abs,
            True,
            _FAMILY,
            _FAMILY.build_layout(len(max_abs)),
            Response(self.is_event.astype(float), None, self.weights),
            offset,
        )
        return maximize_likelihood(likelihood, start)

    def _read_last_coefficient(
        self, estimate: Estimate, scale: float, computes_error: bool = True
    ) -> EstimateWithError:
        if not estimate.converged:
            return EstimateWithError()
        if not _is_regular(estimate):  # Under separation the limit is infinite.
            identity = Scaling.from_diagonal(
                np.ones(len(estimate.to_full_basis(estimate.point))), []
            )
            return EstimateWithError(
                Coefficients.from_estimate(estimate, identity).values[-1].item()
            )
        value = float(estimate.to_full_basis(estimate.point)[-1]) / scale
        if not computes_error:
            return EstimateWithError(value)
        return EstimateWithError(
            value, math.sqrt(self._compute_covariance(estimate)[-1, -1]) / scale
        )

    def _evaluate_spline(
        self, estimate: Estimate, knots: Sequence[float], low: float, high: float
    ) -> SmoothCurve:
        predicted = np.linspace(expit(low), expit(high), _CURVE_POINT_COUNT)
        basis = compute_natural_basis(logit(predicted).clip(low, high), knots)
        basis = np.column_stack([np.ones(len(basis)), basis])
        variances = (basis @ self._compute_covariance(estimate) * basis).sum(axis=1)
        log_odds = basis @ estimate.to_full_basis(estimate.point)
        df = math.inf if self.design is None else self.design.count_df()
        return SmoothCurve(predicted, log_odds, np.sqrt(variances.clip(min=0)), df)

    def _compute_covariance(self, estimate: Estimate) -> Floats:
        """Return the inverse information or, under sampling weights or a design, the sandwich."""
        factor = estimate.covariance_factor.to_dense()
        full_factor = estimate.to_full_basis(factor)
        if (units := self.units) is None and self.design is None:
            return np.asarray(full_factor @ full_factor.T)
        likelihood = estimate.likelihood
        risks = expit(likelihood.compute_logits(estimate.point).values[:, 0])
        residuals = likelihood.response.frequency_weights * (self.is_event - risks)
        scores = likelihood.design.multiply(factor).T * residuals
        if self.design is not None:
            return np.asarray(full_factor @ self.design.estimate_covariance(scores) @ full_factor.T)
        assert units is not None
        totals = [np.bincount(units.indices, x, len(units)).astype(float) for x in scores]
        meat = Design.gather(totals, len(units), self.threads).compute_gram()
        return np.asarray(full_factor @ meat @ full_factor.T * len(units) / (len(units) - 1))


def estimate_observed_expected_ratio(sample: Sample, risks: Floats) -> EstimateWithError:
    """Return the ratio of observed to expected events, with the linearised error of its log."""
    weights = sample.weights if sample.weights.size else np.ones(len(risks))
    observed, expected = float(weights[sample.is_event].sum()), float((weights * risks).sum())
    if not expected:
        return EstimateWithError(math.inf)
    influences = sample.is_event / observed - risks / expected
    if sample.design is not None:
        variance = max(sample.design.estimate_covariance((weights * influences)[None]).item(), 0)
    elif sample.units is None:
        variance = float((weights * influences**2).sum()) * sample.nobs / (sample.nobs - 1)
    else:
        variance = sample.units.estimate_variance(weights * influences)
    return EstimateWithError(observed / expected, math.sqrt(variance))


def _is_regular(estimate: Estimate) -> bool:
    is_aliased = estimate.space is not None and estimate.space.aliased.any()
    return estimate.converged and estimate.separation is None and not is_aliased
