"""The result of maximum likelihood with random effects."""

from collections.abc import Sequence
from functools import partial
from typing import Self, cast, override

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.mixed import comparison, new_rows, tables
from logitcore.mixed.delta_method import MixedDeltaMethod
from logitcore.mixed.fitted_model import FittedMixedModel
from logitcore.mixed.prediction import MixedPrediction
from logitcore.mixed.summary import MixedFitSummary, TermEstimate
from logitcore.results import mixed_report
from logitcore.results.fit import Fit
from logitcore.results.fit_tests import FitTests
from logitcore.results.mixed_prediction import MixedFitPrediction, get_maximum
from logitcore.results.prediction_rows import (
    PredictionRows,
)
from logitcore.results.result import LEVEL_DOC


class MixedFit(MixedFitPrediction):
    """A fit with random effects. Print it for a report.

    `coef`, `se`, `summary` and `odds_ratios` give the fixed effects, which are conditional on the
    random effects, with errors from the full Hessian. `residuals` are conditional on the modes.
    `margins` are population-averaged. The null model keeps the random terms.

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.fit("switch ~ arsenic + (1 | education)", lc.datasets.wells())
    >>> fit.variance_components.loc["education"].round(2).to_dict("index")
    {'Intercept': {'sd': 0.26, 'lower': 0.15, 'upper': 0.45}}
    """

    _summary: MixedFitSummary

    @classmethod
    def from_mixed_model(cls, fitted: FittedMixedModel) -> Self:
        """Build the result of `fitted`, and emit its warnings. This method is internal."""
        mixed_report.emit_warnings(fitted)
        summary = fitted.summarize()
        return cls(summary, Lazy(partial(mixed_report.build_report, summary, fitted)), fitted)

    @property
    def quadrature_points(self) -> int:
        """The number of quadrature points per group; 1 is the Laplace approximation."""
        return self._summary.quadrature_points

    @property
    def variance_components(self) -> pd.DataFrame:
        """Each random effect's ``sd``, with the ``lower`` and ``upper`` 95% profile limits."""
        return self._build_component_table(self._summary.sd_limits.value)

    @fill_docstring(level=LEVEL_DOC)
    def profile_variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """Compute `variance_components` at another level.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns ``sd``, ``lower`` and ``upper``, indexed by group and term.
        """
        fitted = self._get_mixed_model("profile_variance_components()")
        return self._build_component_table(fitted.compute_sd_limits(level))

    @property
    def random_correlations(self) -> dict[str, pd.DataFrame]:
        """The correlation matrix of each group's effects. It is NaN where a variance is 0."""
        matrices = [term.correlations for term in self._terms]
        return tables.build_correlation_tables(self.spec.random_terms, matrices)

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """The conditional modes by grouping factor, with a row per level and a column per term."""
        return tables.build_effect_tables(self.spec.random_terms, [x.modes for x in self._terms])

    @property
    def random_effects_se(self) -> dict[str, pd.DataFrame]:
        """The conditional standard deviations of `random_effects`, given the estimates."""
        errors = [term.mode_errors for term in self._terms]
        return tables.build_effect_tables(self.spec.random_terms, errors)

    @property
    def intraclass_correlation(self) -> "pd.Series[float]":
        """Each random intercept's fraction of the variance on the latent scale."""
        return self._build_intercept_series("intraclass_correlation")

    @property
    def median_odds_ratio(self) -> "pd.Series[float]":
        """For each random intercept, the median odds ratio between two groups, higher to lower."""
        return self._build_intercept_series("median_odds_ratio")

    @override
    def drop1(self) -> pd.DataFrame:
        """Run a likelihood-ratio test of each fixed term that can be dropped, and each variance.

        A variance is tested with its correlations, against the boundary mixture of chi-squares.

        Returns
        -------
        DataFrame
            The columns ``df``, ``statistic`` and ``p``. A variance's row has a label such as
            ``sd(Intercept | g)``.
        """
        tests = dict(comparison.generate_variance_tests(self._get_mixed_model("drop1()")))
        table = super().drop1()
        rows = [[test.df, test.statistic, test.p] for test in tests.values()]
        variances = pd.DataFrame(rows, list(tests), table.columns)
        return pd.concat([table, variances]) if len(table) else variances

    @override
    def lr_test(self, smaller: FitTests | None = None) -> HypothesisTest:
        """Run a likelihood-ratio test against a nested model, with or without random terms.

        If one variance is tested, the p-value comes from the boundary mixture of chi-squares. With
        several it is conservative. `smaller` is refitted if its approximation differs.

        Parameters
        ----------
        smaller : Fit, optional
            An unpenalised fit of a nested model to the same rows. The default is the model with
            the intercept, the offset and the random terms.

        Returns
        -------
        HypothesisTest
            The ``statistic``, its ``df`` and ``p``.
        """
        if not isinstance(smaller, Fit):
            return super().lr_test(smaller)
        inner = smaller.get_training_data("lr_test(smaller)")
        if inner.robust or inner.estimate.penalty:
            raise ValueError("smaller must be fitted without a penalty or robust errors")
        return comparison.compare_nested(self._get_mixed_model("lr_test(smaller)"), inner)

    @property
    def _terms(self) -> Sequence[TermEstimate]:
        return self._summary.terms.value

    @override
    def _build_prediction(
        self, rows: PredictionRows, term_rows: Sequence[new_rows.TermRows], needs_maximum: bool
    ) -> MixedPrediction:
        maximum = get_maximum(self) if needs_maximum else None
        coefficients = self._summary.coefficients
        return MixedPrediction(
            self.spec, coefficients, rows.design, rows.offset, self._terms, term_rows, maximum
        )

    @override
    def _build_estimator(self) -> MixedDeltaMethod:
        return MixedDeltaMethod(self.spec, self._summary.coefficients, self._terms)

    def _get_mixed_model(self, feature: str) -> FittedMixedModel:
        return cast("FittedMixedModel", self.get_training_data(feature))

    def _build_component_table(self, limits: Floats) -> pd.DataFrame:
        sds, (lower, upper) = np.concatenate([term.sds for term in self._terms]), limits.T
        return tables.build_component_table(
            self.spec.random_terms, sd=sds, lower=lower, upper=upper
        )

    def _build_intercept_series(self, name: str) -> "pd.Series[float]":
        spec, sds = self.spec, np.concatenate([term.sds for term in self._terms])
        return tables.build_intercept_series(spec.random_terms, sds, spec.family.link, name)
