"""The result of pooling the fits to multiply imputed data."""

from collections.abc import Mapping, Sequence
from functools import partial, wraps
from typing import Any, Never, Self, override

import numpy as np
import pandas as pd

from logitcore._utils.distributions import compute_t_quantiles, compute_t_tail
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.report import Report
from logitcore.inference import pooling_checks
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.penalties.firth import FirthPenalty
from logitcore.inference.pooling import PooledSummary, pool_estimates
from logitcore.inference.summary import FitSummary
from logitcore.model import Model
from logitcore.out_of_core.model import PartitionedData
from logitcore.results import labels, pooled_report
from logitcore.results.constrained_fit import ConstrainedFit
from logitcore.results.fit import Fit
from logitcore.results.reporting.estimators import TableEstimator
from logitcore.results.result import LEVEL_DOC


class PooledFit(Fit):
    """Fits to multiply imputed data, combined by Rubin's rules. `pool_fits` returns it.

    It has the estimates, Wald tests, effects and predictions of a `Fit`. A test of several
    coefficients is the D1 test, and an average over the fitted rows is computed in each imputation
    and then pooled. It has no likelihood or residuals.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> tables = [wells.replace({"education": {0: value}}) for value in (0, 1, 2)]
    >>> pooled = lc.pool_fits(lc.fit("switch ~ education", table) for table in tables)
    >>> pooled.imputation_count
    3
    """

    _summary: PooledSummary

    def __init__(
        self, summary: PooledSummary, report: Lazy[Report], fits: Sequence[Fit] = ()
    ) -> None:
        super().__init__(summary, report)
        self._fits = tuple(fits)

    @classmethod
    def from_fits(cls, fits: Sequence[Fit]) -> Self:
        """Validate and pool `fits`. This method is internal."""
        summaries = [cls._read_summary(fit, f"fits[{k}]") for k, fit in enumerate(fits)]
        first = summaries[0]
        training_data = [x._partitioned_data or x._training_data for x in fits]  # noqa: SLF001
        for k in range(1, len(fits)):
            pooling_checks.check_same_model(first, summaries[k], f"fits[{k}]")
            if (reference := training_data[0]) and (fitted := training_data[k]):
                _check_same_rows(reference, fitted, f"fits[{k}]")
        criteria = [summary.criteria.value for summary in summaries]
        summary = PooledSummary.from_imputations(
            pooling_checks.build_pooled_spec([x.spec for x in summaries]),
            [x.coefficients for x in summaries],
            min(x.df_resid for x in criteria),
            criteria[0].design_df,
        )
        report = Lazy(partial(pooled_report.build_report, summary, summaries))
        return cls(cls._extend_summary(summary, summaries), report, fits)

    @property
    def imputation_count(self) -> int:
        """The number of fits that were pooled."""
        return len(self._summary.imputations)

    @property
    @override
    def df_resid(self) -> float:
        """The residual degrees of freedom of one fit."""
        return self._summary.df_resid

    @property
    @override
    def design_df(self) -> int:
        """The design degrees of freedom of one fit to a survey."""
        if self._summary.design_df is None:
            raise AttributeError("only fits with survey= have design_df")
        return self._summary.design_df

    @property
    @override
    def iterations(self) -> int:
        """Not defined: each imputation's fit has its own."""
        raise AttributeError("a pooled fit has no iterations; use each imputation's fit")

    @fill_docstring(level=LEVEL_DOC)
    @override
    def conf_int(self, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        """Compute t intervals on Barnard and Rubin's degrees of freedom.

        Parameters
        ----------
        $level
        method : {"wald"}, default="wald"
            A pooled fit has no profile likelihood.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``, with a row per coefficient.
        """
        if method == "profile":
            self._check_likelihood_ratio("method='profile'")
        return super().conf_int(level, method)

    @fill_docstring(level=LEVEL_DOC)
    @override
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the pooled coefficients with their t tests and intervals.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns of `Fit.summary`, with Barnard and Rubin's ``df``, and ``fmi``, the fraction
            of missing information.
        """
        return pooled_report.build_coefficient_table(self._summary, level)

    def summarize_variance(self) -> pd.DataFrame:
        """Decompose each coefficient's variance.

        Returns
        -------
        DataFrame
            The ``within``, ``between`` and ``total`` variances; ``riv``, the relative increase in
            variance; ``lambda``, the fraction of the variance that is due to imputation; and
            ``fmi``, the fraction of missing information.
        """
        return labels.build_table(self.spec, **self._summary.coefficients.decompose_variance())

    @override
    @wraps(Fit.margins)
    def margins(self, level: float = 0.95) -> pd.DataFrame:
        tables = [fit.margins(level) for fit in self.get_fits("margins()")]
        return self._pool_tables(tables, level, column="effect")

    @override
    @wraps(Fit.estimate_risks)
    def estimate_risks(self, *arguments: Any, level: float = 0.95, **keywords: Any) -> pd.DataFrame:
        if self._uses_pooled_coefficients(keywords):
            return super().estimate_risks(*arguments, level=level, **keywords)
        fits = self.get_fits("estimate_risks() without data=, or with random terms,")
        tables = [fit.estimate_risks(*arguments, level=level, **keywords) for fit in fits]
        table = self._pool_tables(tables, level)
        return table.assign(lower=table["lower"].clip(0, 1), upper=table["upper"].clip(0, 1))

    @override
    @wraps(Fit.estimate_effect)
    def estimate_effect(
        self, *arguments: Any, level: float = 0.95, **keywords: Any
    ) -> pd.DataFrame:
        if self._uses_pooled_coefficients(keywords):
            return super().estimate_effect(*arguments, level=level, **keywords)
        fits = self.get_fits("estimate_effect() without data=, or with random terms,")
        tables = [fit.estimate_effect(*arguments, level=level, **keywords) for fit in fits]
        is_ratio = keywords.get("scale", "difference") != "difference"
        return self._pool_tables(tables, level, is_ratio=is_ratio)

    def get_fits(self, feature: str) -> tuple[Fit, ...]:
        """Raise ValueError naming `feature` if the result was loaded. This method is internal."""
        if not self._fits:
            super().get_training_data(feature)
        return self._fits

    @override
    def get_training_data(self, feature: str) -> Never:
        raise ValueError(
            f"{feature} is not defined for a pooled fit, whose rows differ by imputation; use each"
            " imputation's fit"
        )

    @override
    def _list_training_data(self) -> list[FittedModel]:
        members = [x for fit in self._fits for x in fit._list_training_data()]  # noqa: SLF001
        return members if len(members) == len(self._fits) else []

    @override
    def _check_crude_estimates(self, estimator: TableEstimator) -> None:
        for fit in self._fits:  # Its error tells a loaded fit from a partitioned one.
            fit.get_training_data("crude=True")
        super()._check_crude_estimates(estimator)

    @staticmethod
    def _extend_summary(summary: PooledSummary, summaries: Sequence[FitSummary]) -> PooledSummary:
        """Add what a subclass needs from the imputations' `summaries`."""
        return summary

    @staticmethod
    def _read_summary(fit: object, label: str) -> FitSummary:
        if not isinstance(fit, Fit) or isinstance(fit, PooledFit):
            raise ValueError(
                f"{label} must be a result of fit() or stepwise(), not a {type(fit).__name__}"
            )
        summary = fit._summary  # noqa: SLF001
        penalty = summary.settings.get("penalty", "none")
        if isinstance(fit, ConstrainedFit) or penalty not in ("none", FirthPenalty.method_name):
            raise ValueError(
                f"{label} has bounds or a shrinkage penalty, but Rubin's rules need estimates that"
                ' are approximately unbiased and normal; only penalty="firth" can be pooled'
            )
        pooling_checks.check_poolable(summary, label)
        return summary

    def _uses_pooled_coefficients(self, keywords: Mapping[str, object]) -> bool:
        """Whether a risk is the same function of the coefficients in every imputation."""
        return keywords.get("data") is not None and not self.spec.random_terms

    def _pool_tables(
        self,
        tables: Sequence[pd.DataFrame],
        level: float,
        column: str = "estimate",
        is_ratio: bool = False,
    ) -> pd.DataFrame:
        """Pool the estimates in `column` of each imputation's table, and a ratio's logarithm."""
        if not all(table.index.equals(tables[0].index) for table in tables):
            raise ValueError(
                "the imputations differ in the values that they compare or group by; bin an imputed"
                " variable before passing it as by="
            )
        estimates, errors = (np.array([x[name] for x in tables]) for name in (column, "se"))
        complete_df = self._summary.coefficients.compute_minimum_complete_df()
        with np.errstate(divide="ignore", invalid="ignore"):
            estimates = np.log(estimates) if is_ratio else estimates
            estimate, se, df = pool_estimates(estimates, errors, complete_df)
            p = compute_t_tail(estimate / se, df)
        half_widths = compute_t_quantiles(level, df) * se
        values = {
            column: estimate,
            "lower": estimate - half_widths,
            "upper": estimate + half_widths,
        }
        if is_ratio:
            values = {name: np.exp(logarithms) for name, logarithms in values.items()}
        return tables[0].assign(**values, se=se, p=p, df=df)

    @override
    def _get_model(self) -> Model | None:
        """Return one imputation's model, for the types and ranges of the variables."""
        return self._fits[0]._get_model() if self._fits else None  # noqa: SLF001

    @override
    def _check_likelihood_ratio(self, feature: str) -> None:
        raise ValueError(
            f"a pooled fit has no likelihood for {feature}; its tests and intervals are Wald's"
        )


def _check_same_rows(first: FittedModel, other: FittedModel, label: str) -> None:
    if isinstance(first, PartitionedData) or isinstance(other, PartitionedData):
        pooling_checks.check_same_retained_rows(
            _get_retained_rows(first), _get_retained_rows(other), label
        )
    else:
        pooling_checks.check_same_rows(first.model, other.model, label)


def _get_retained_rows(fitted: FittedModel) -> pooling_checks.RetainedRows:
    model, totals = fitted.model, fitted.totals
    indices = np.arange(model.spec.nobs)
    is_whole_table = len(indices) == fitted.spec.nobs
    if isinstance(fitted, PartitionedData) and not is_whole_table:
        indices = indices[fitted.partitioned_model.scan.is_sampled]
    outcome_totals = np.array(
        totals.event_count if model.family.is_binomial else totals.level_counts, float
    )
    return pooling_checks.RetainedRows(model, indices, outcome_totals, is_whole_table)
