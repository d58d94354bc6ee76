"""A fit's regression diagnostics."""

import pandas as pd

from logitcore._utils.validation import check_choice
from logitcore.inference import conditional_rows
from logitcore.inference.row_diagnostics import RESIDUALS
from logitcore.inference.variance_inflation import compute_variance_inflation
from logitcore.results.fit_estimates import FitEstimates


class FitDiagnostics(FitEstimates):
    """The residuals, influence measures and variance inflation factors."""

    def residuals(self, type: str = "deviance") -> "pd.Series[float]":
        """Compute the residuals of a binomial fit, per unit of frequency weight.

        Parameters
        ----------
        type : str, default="deviance"
            One of ``"deviance"``, ``"pearson"``, ``"response"``, ``"standardized_deviance"`` and
            ``"standardized_pearson"``. With ``strata=``, only ``"response"`` is defined.

        Returns
        -------
        Series
            A value per row used.
        """
        check_choice("type", type, RESIDUALS)
        if type.startswith("standardized"):
            self._require_independent_rows(f"type={type!r}")
        fitted = self.get_training_data("residuals()")
        if self.spec.family.is_conditional:
            values = conditional_rows.compute_conditional_residuals(fitted, type)
        else:
            values = fitted.build_row_diagnostics("residuals()").compute_residuals(type)
        return pd.Series(values, index=fitted.model.data.index.view(), name=type)

    def influence(self) -> pd.DataFrame:
        """Compute the influence diagnostics of a binomial fit.

        Returns
        -------
        DataFrame
            The columns ``leverage``, ``cooks_distance`` and ``standardized_residual`` (of the
            deviance), with a row per row used.
        """
        self._require_independent_rows("influence()")
        fitted = self.get_training_data("influence()")
        rows = fitted.build_row_diagnostics("influence()")
        columns = {
            "leverage": rows.leverage,
            "cooks_distance": rows.compute_cooks_distances(),
            "standardized_residual": rows.compute_residuals("standardized_deviance"),
        }
        return pd.DataFrame(columns, index=fitted.model.data.index.view())

    def vif(self) -> "pd.Series[float]":
        """Compute variance inflation factors from the model-based covariance.

        Returns
        -------
        Series
            A value per term, which is the generalised VIF if the term has several columns.
        """
        coefficients = self.get_any_training_data("vif()").model_based_coefficients
        values = compute_variance_inflation(self.spec.term_structure.terms, coefficients)
        return pd.Series(values, name="vif", dtype=float)
