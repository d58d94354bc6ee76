"""Posteriors of an intercept and a slope, by quadrature that shares no code with logitcore."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special, stats

import logitcore as lc


def _compute_cloglog_log_probabilities(eta):
    rate = np.exp(np.clip(eta, -700, 500))
    return np.log(-np.expm1(-rate)) + np.minimum(eta + 700, 0), -rate


# The logarithms of the probabilities of success and of failure.
LOG_PROBABILITIES = {
    "logit": lambda eta: (special.log_expit(eta), special.log_expit(-eta)),
    "probit": lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta)),
    "cloglog": _compute_cloglog_log_probabilities,
}


def sum_log_likelihood(eta, successes, trials, link="logit"):
    """Return the sum over the last axis, without the binomial coefficients."""
    log_success, log_failure = LOG_PROBABILITIES[link](eta)
    return log_success @ successes + log_failure @ (np.asarray(trials) - successes)


def make_normal_prior(intercept_sd, slope_sd):
    return lambda intercept, slope: (
        stats.norm.logpdf(intercept, 0, intercept_sd) + stats.norm.logpdf(slope, 0, slope_sd)
    )


def make_student_prior(df, intercept_scale, slope_scale):
    return lambda intercept, slope: (
        stats.t.logpdf(intercept, df, 0, intercept_scale)
        + stats.t.logpdf(slope, df, 0, slope_scale)
    )


@dataclass(frozen=True)
class Problem:
    """Counts at a few values of x. The default prior's density assumes that x is 0/1."""

    x: list
    successes: list
    trials: list
    prior: object = None
    log_prior: Callable = field(default=make_normal_prior(10, 2.5))
    link: str = "logit"
    reach: float = 60  # The grid's half-width.
    fineness: float = 1  # The scale of its sinh transform: cells widen beyond this distance.

    def sample(self, **options):
        x = np.array(self.x, dtype=float)[:, None]
        options = {"prior": self.prior, "link": self.link, "threads": 1} | options
        return lc.mcmc(x, self.successes, trials=self.trials, **options)

    @cached_property
    def _grid(self):
        """The cells' edges on either axis, and the logarithm of each cell's mass."""
        nodes = np.linspace(-1, 1, 1203) * np.arcsinh(self.reach / self.fineness)
        edges, centres = self.fineness * np.sinh(nodes[::2]), self.fineness * np.sinh(nodes[1::2])
        log_widths = np.log(self.fineness * np.cosh(nodes[1::2]) * (nodes[2] - nodes[0]))
        intercept, slope = centres[:, None], centres
        eta = intercept[..., None] + np.multiply.outer(slope, self.x)
        log_mass = sum_log_likelihood(eta, np.array(self.successes), self.trials, self.link)
        return edges, log_mass + self.log_prior(intercept, slope) + log_widths + log_widths[:, None]

    def log_evidence(self):
        return (
            special.logsumexp(self._grid[1])
            + np.log(special.comb(self.trials, self.successes)).sum()
        )

    def cuts(self, probabilities):
        """Return cell edges near these quantiles and their CDF, each (probability, parameter)."""
        edges, log_mass = self._grid
        mass = special.softmax(log_mass)
        cdf = np.column_stack([mass.sum(axis=1), mass.sum(axis=0)]).cumsum(axis=0)
        cells = np.abs(cdf - np.reshape(probabilities, (-1, 1, 1))).argmin(axis=1)
        return edges[cells + 1], np.take_along_axis(cdf, cells, axis=0)

    def compute_largest_z(self, draws, probabilities=(0.025, 0.25, 0.5, 0.75, 0.975)):
        """Return the largest error of the draws' CDF near these quantiles, in standard errors."""
        quantiles, expected = self.cuts(probabilities)
        indicators = [1.0 * (draws < quantile) for quantile in quantiles]
        errors = np.array([x.mean(axis=(0, 1)) for x in indicators]) - expected
        return np.abs(errors / list(map(lc.mcse, indicators))).max()
