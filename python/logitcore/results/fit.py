"""The result of maximum likelihood, penalised or not."""

from dataclasses import replace
from functools import partial
from typing import Self

from logitcore._utils.lazy_value import Lazy
from logitcore._utils.validation import check_fraction
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.summary import FitSummary
from logitcore.results import fit_report
from logitcore.results.fit_diagnostics import FitDiagnostics
from logitcore.results.fit_effects import FitEffects
from logitcore.results.fit_likelihood import FitLikelihood
from logitcore.results.fit_prediction import FitPrediction
from logitcore.results.fit_tests import FitTests
from logitcore.results.reporting.methods import Reporting


class Fit(
    FitLikelihood,
    FitTests,
    FitDiagnostics,
    FitPrediction,
    FitEffects,
    Reporting[FitSummary, FittedModel],
):
    """A maximum likelihood fit, from `fit` or `stepwise`. Print it for a report.

    Estimates are on the scale of the original columns. For a polytomous family, `coef`, `se` and
    `pvalues` are DataFrames with a column per logit.

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.fit("switch ~ arsenic + distance", lc.datasets.wells())
    >>> fit.summary()[["coef", "se"]].round(3)
                coef     se
    Intercept  0.003  0.079
    arsenic    0.461  0.041
    distance  -0.009  0.001
    """

    @classmethod
    def from_fitted_model(cls, fitted: FittedModel) -> Self:
        """Build the result of `fitted`. This method is internal."""
        summary = fitted.summarize()
        return cls(summary, Lazy(partial(fit_report.build_report, summary, fitted)), fitted)

    def with_prevalence(self, p: float) -> Self:
        """Adjust the intercept of a case-control fit to the population's prevalence.

        Parameters
        ----------
        p : float
            The event's prevalence in the population.

        Returns
        -------
        Fit
            A copy whose predictions and margins refer to the population. Its likelihood and
            standard errors are the sample's.
        """
        self.spec.family.require_binomial("with_prevalence()")
        self._require_independent_rows("with_prevalence()")
        if self.link != "logit" or not self.spec.encoder.has_intercept:
            raise ValueError("with_prevalence() needs the logit link and an intercept")
        fitted = self.get_any_training_data("with_prevalence()")
        return self.from_fitted_model(replace(fitted, prevalence=check_fraction("p", p)))
