"""A fit's likelihood and information criteria."""

import pandas as pd

from logitcore.inference.summary import FitCriteria
from logitcore.results.fit_estimates import FitEstimates


class FitLikelihood(FitEstimates):
    """The measures of goodness of fit."""

    @property
    def loglik(self) -> float:
        """The log likelihood, with the binomial coefficients and without any penalty."""
        return self._summary.statistics.value.loglik

    @property
    def penalized_loglik(self) -> float:
        """The log likelihood minus the ridge penalty, or plus Firth's on the original scale."""
        if (value := self._summary.statistics.value.penalized_loglik) is None:
            raise AttributeError("only a penalised fit has a penalized_loglik")
        return value

    @property
    def deviance(self) -> float:
        """Twice the log likelihood ratio of the saturated model to this one."""
        return self._summary.statistics.value.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with the intercept and offset alone."""
        return self._summary.null_deviance.value

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom."""
        return self._get_criteria().df_resid

    @property
    def design_df(self) -> int:
        """A survey's number of sampling units minus its number of strata, over the rows used."""
        if (df := self._get_criteria().design_df) is None:
            raise AttributeError("only a fit with survey= and standard errors has design_df")
        return df

    @property
    def aic(self) -> float:
        """Akaike's information criterion, ``2 * effective_df - 2 * loglik``."""
        return self._get_criteria().aic

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, whose sample size is the sum of the row weights."""
        return self._get_criteria().bic

    def pseudo_r2(self) -> "pd.Series[float]":
        """Compute the pseudo R² statistics.

        Returns
        -------
        Series
            The values ``mcfadden``, ``cox_snell``, ``nagelkerke``, ``tjur`` and ``pearson`` (the
            squared correlation). The last two are NaN for a polytomous family.
        """
        return pd.Series(self._summary.pseudo_r2.value)

    @property
    def effective_df(self) -> float:
        """The number of parameters that AIC and BIC count.

        It is the rank; under a ridge, the trace of the hat matrix; and with sampling weights, the
        sum of the design effects.
        """
        return self._get_criteria().effective_df

    def _get_criteria(self) -> FitCriteria:
        self._summary.coefficients.covariance_factor.check_available()
        return self._summary.criteria.value
