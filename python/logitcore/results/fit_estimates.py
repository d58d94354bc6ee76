"""A fit's coefficients, intervals and rank diagnostics."""

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice
from logitcore.errors import EstimabilityWarning, warn
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.summary import FitSummary
from logitcore.results import fit_report, labels
from logitcore.results.labels import ByCoefficient
from logitcore.results.odds_ratios import PER_DOC, Steps, build_odds_ratio_table
from logitcore.results.result import LEVEL_DOC, Result

_METHOD_DOC = """
method : {"wald", "profile"}, default="wald"
    Wald intervals, or intervals from the profile likelihood, which is penalised if the fit is.
    Profile intervals need the training data and a model-based covariance.
"""


class FitEstimates(Result[FitSummary, FittedModel]):
    """The base class of the parts of `Fit`."""

    @property
    def coef(self) -> ByCoefficient:
        """The coefficients: infinite if separated, and NaN if aliased or of undetermined sign."""
        return labels.label_coefficients(self.spec, self._summary.coefficients.values, "coef")

    @property
    def se(self) -> ByCoefficient:
        """The standard errors, from the covariance `cov`."""
        errors = self._summary.coefficients.standard_errors
        return labels.label_coefficients(self.spec, errors, "se")

    @property
    def pvalues(self) -> ByCoefficient:
        """The two-sided Wald p-values."""
        pvalues = self._summary.coefficients.compute_pvalues()
        return labels.label_coefficients(self.spec, pvalues, "p")

    @property
    def cov(self) -> pd.DataFrame:
        """The inverse of the expected information plus any ridge, or the requested sandwich."""
        coefficients, index = self._summary.coefficients, labels.get_index(self.spec.names)
        has_error = np.isfinite(coefficients.standard_errors)
        factor = np.where(has_error, coefficients.covariance_factor.to_dense("cov").T, np.nan)
        with np.errstate(over="ignore"):  # Squaring an extreme standard error can overflow.
            return pd.DataFrame(factor.T @ factor, index, index.view())

    @fill_docstring(level=LEVEL_DOC, method=_METHOD_DOC)
    def conf_int(self, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        """Compute confidence intervals for the coefficients.

        Parameters
        ----------
        $level
        $method

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``, with a row per coefficient.
        """
        check_choice("method", method, ["wald", "profile"])
        coefficients = self._summary.coefficients
        if method == "wald":
            lower, upper = coefficients.compute_wald_limits(level)
        elif coefficients.is_robust:
            raise ValueError("profile intervals ignore robust errors; use method='wald'")
        else:
            lower, upper = (
                self.get_training_data("method='profile'").compute_profile_limits(level).T
            )
        return labels.build_table(self.spec, lower=lower, upper=upper)

    @fill_docstring(level=LEVEL_DOC)
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients with their Wald tests and intervals.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``coef``, ``se``, ``z``, ``p``, ``lower`` and ``upper``, and ``df`` if the
            tests use the t distribution. For a ridge fit with too many coefficients for a
            covariance, it has only ``coef``.
        """
        if reason := self._summary.coefficients.covariance_factor.unavailable_reason:
            warn(fit_report.describe_missing_covariance(reason), EstimabilityWarning)
        return labels.build_wald_table(self.spec, self._summary.coefficients, level)

    @fill_docstring(per=PER_DOC, level=LEVEL_DOC, method=_METHOD_DOC)
    def odds_ratios(
        self, per: Steps = None, level: float = 0.95, method: str = "wald"
    ) -> pd.DataFrame:
        """Compute odds ratios with confidence intervals. The link must be the logit.

        Parameters
        ----------
        $per
        $level
        $method

        Returns
        -------
        DataFrame
            The columns ``odds_ratio``, ``lower`` and ``upper``. A variable with a power or a
            spline has no single odds ratio, and so no row.

        Examples
        --------
        >>> import logitcore as lc
        >>> wells = lc.datasets.wells()
        >>> fit = lc.fit("switch ~ distance", wells)
        >>> fit.odds_ratios(per={"distance": 100}).loc["distance"].round(2).to_dict()
        {'odds_ratio': 0.54, 'lower': 0.44, 'upper': 0.65}
        """
        values, limits = self._summary.coefficients.values, self.conf_int(level, method)
        return build_odds_ratio_table(self.spec, values, limits, per)

    # Convergence and rank diagnostics

    @property
    def converged(self) -> bool:
        """Whether the values are the maximum or, under separation, its limits."""
        return self._summary.converged

    @property
    def iterations(self) -> int:
        """The number of Newton iterations."""
        return self._summary.iterations

    @property
    def separated(self) -> list[str]:
        """The columns that have no finite estimate because of separation."""
        return self.spec.get_column_names_where(self._summary.coefficients.separated)

    @property
    def aliased(self) -> list[str]:
        """The columns that depend linearly on earlier ones."""
        return self.spec.get_column_names_where(self._summary.coefficients.aliased)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._summary.rank

    @property
    def ridge_constants(self) -> Floats:
        """The ridge constant k per principal axis of the slopes, least well determined first."""
        if (constants := self._summary.statistics.value.ridge_constants) is None:
            raise AttributeError("only a fit with a Ridge penalty has ridge_constants")
        return constants.copy()

    @property
    def steps(self) -> pd.DataFrame:
        """The path of a stepwise search, from its starting model on."""
        if self._summary.history is None:
            raise AttributeError("only a fit from stepwise() has steps")
        return pd.DataFrame(self._summary.history.steps)

    def _require_independent_rows(self, feature: str) -> None:
        if self.spec.random_terms:
            raise ValueError(f"{feature} is not defined for a model with random effects")
