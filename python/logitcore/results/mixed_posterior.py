"""The posterior of a model with random effects."""

from typing import Never, override

import numpy as np
import pandas as pd

from logitcore import diagnostics
from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice
from logitcore.bayes.comparison import Loo, compute_relative_ess, summarize_loo
from logitcore.bayes.export import LabelledArray
from logitcore.bayes.mixed_predictive import MixedPredictor
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.bayes.prior_sampling import sample_mixed_prior
from logitcore.bayes.run import SamplingOptions
from logitcore.bayes.summary import compute_tail_probabilities
from logitcore.bayes.target import Target
from logitcore.formula.names import match_name
from logitcore.mixed import new_rows, tables
from logitcore.priors.covariance import LKJ, SdPrior
from logitcore.results.labels import Predictions
from logitcore.results.lazy_prediction import accept_partitioned_rows
from logitcore.results.posterior import Posterior
from logitcore.results.posterior_predictions import POSTERIOR_PREDICTION_DOC
from logitcore.results.prediction_rows import PredictionRows, check_prediction_options
from logitcore.results.result import LEVEL_DOC

_PREDICTION_DOC = POSTERIOR_PREDICTION_DOC | {"random_effects": new_rows.RANDOM_EFFECTS_DOC}
_LOO_NOTE = (
    "Conditional on the random effects: each row is predicted from the others, including those of"
    " its own groups. It does not measure prediction for a new group."
)


class MixedPosterior(Posterior[MixedPosteriorSummary]):
    """A posterior with random effects, from `mcmc`. Print it for a report.

    `coef`, `summary`, the intervals and `odds_ratios` give the fixed effects, which are conditional
    on the random effects. `draws`, `names` and `prob` also cover the standard deviations and the
    correlations. `margins` are population-averaged, and `loo` is conditional.

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc("switch ~ arsenic + (1 | education)", lc.datasets.wells(), seed=0)
    >>> posterior.names
    ['Intercept', 'arsenic', 'sd(Intercept | education)']
    >>> posterior.variance_components["sd"].round(1).tolist()
    [0.3]
    """

    @property
    @override
    def names(self) -> list[str]:
        """The names of the fixed effects, the standard deviations and the correlations."""
        return self._summary.parameter_names

    @property
    @override
    def draws(self) -> Floats:
        """The draws of `names`, as a read-only array with axes (chain, draw, parameter)."""
        return _view_read_only(self._summary.parameter_draws)

    @property
    def sd_prior(self) -> SdPrior:
        """The prior of the standard deviations."""
        return self._summary.covariance_prior.sd

    @property
    def correlation_prior(self) -> LKJ:
        """The prior of the correlations."""
        return self._summary.covariance_prior.correlation

    @property
    def variance_components(self) -> pd.DataFrame:
        """Each random effect's posterior mean ``sd``, with equal-tailed 95% limits."""
        sds = np.hstack([term.compute_sds() for term in self._summary.terms])
        lower, upper = np.quantile(sds, compute_tail_probabilities(0.95), axis=0)
        return tables.build_component_table(
            self.spec.random_terms, sd=sds.mean(axis=0), lower=lower, upper=upper
        )

    @property
    def random_correlations(self) -> dict[str, pd.DataFrame]:
        """The posterior mean correlation matrix of each group's effects."""
        matrices = [term.compute_correlations().mean(axis=0) for term in self._summary.terms]
        return tables.build_correlation_tables(self.spec.random_terms, matrices)

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """The posterior means by grouping factor, with a row per level and a column per term."""
        means = [term.means for term in self._summary.terms]
        return tables.build_effect_tables(self.spec.random_terms, means)

    @property
    def random_effects_se(self) -> dict[str, pd.DataFrame]:
        """The posterior standard deviations of `random_effects`."""
        sds = [x.std(axis=0).T for x in self._summary.get_effects("random_effects_se")]
        return tables.build_effect_tables(self.spec.random_terms, sds)

    @property
    def intraclass_correlation(self) -> "pd.Series[float]":
        """The posterior median of each random intercept's fraction of the latent variance."""
        return self._build_intercept_series("intraclass_correlation")

    @property
    def median_odds_ratio(self) -> "pd.Series[float]":
        """The posterior median of each random intercept's median odds ratio between two groups."""
        return self._build_intercept_series("median_odds_ratio")

    def get_random_effect_draws(self, group: str) -> Floats:
        """Return the draws of one grouping factor's effects.

        Parameters
        ----------
        group : str
            A key of `random_effects`.

        Returns
        -------
        ndarray
            The draws with axes (chain, draw, level, term), ordered as ``random_effects[group]``.
        """
        terms = self.spec.random_terms
        check_choice("group", group, dict.fromkeys(term.group for term in terms))
        effects = self._summary.get_effects("get_random_effect_draws()")
        parts = [x for term, x in zip(terms, effects, strict=True) if term.group == group]
        draws = np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]
        return _view_read_only(draws.reshape(*self.draws.shape[:2], *draws.shape[1:]).mT)

    @fill_docstring(level=LEVEL_DOC)
    def summarize_covariance(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the standard deviations and correlations of the random effects.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns of `summary`, with a row for each of those `names`.
        """
        summary = self._summary
        columns = diagnostics.summarize_draws(summary.covariance_draws, level, self.spec.threads)
        return pd.DataFrame(columns, summary.sd_names + summary.correlation_names)

    @accept_partitioned_rows
    @fill_docstring(**_PREDICTION_DOC)
    @override
    def predict(
        self,
        new: object = None,
        type: str = "response",
        interval: float | None = None,
        *,
        random_effects: str = "conditional",
        stat: str = "mean",
        offset: object = None,
        unseen: str = "error",
    ) -> Predictions:
        """Summarise the posterior of each row's probabilities or linear predictors.

        Parameters
        ----------
        $new
        $type
        $interval
        $random_effects
        $stat
        $offset
        $unseen

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> wells = lc.datasets.wells()
        >>> posterior = lc.mcmc("switch ~ arsenic + (1 | education)", wells, seed=0)
        >>> posterior.predict({"arsenic": 2}, random_effects="marginal").round(1).tolist()
        [0.6]
        """
        check_choice("random_effects", random_effects, new_rows.RANDOM_EFFECTS_CHOICES)
        if random_effects == "zero":
            return super().predict(new, type, interval, stat=stat, offset=offset, unseen=unseen)
        probabilities = self._list_quantile_probabilities(type, interval, stat, unseen)
        rows, predictor = self._build_predictor(new, offset, unseen, random_effects)
        return self._label_summaries(predictor.summarize(type, probabilities), rows, type, stat)

    @fill_docstring(**_PREDICTION_DOC)
    @override
    def predict_draws(
        self,
        new: object = None,
        *,
        random_effects: str = "conditional",
        offset: object = None,
        unseen: str = "error",
    ) -> Floats:
        """Compute each row's probability under each draw.

        Parameters
        ----------
        $new
        $random_effects
        $offset
        $unseen

        Returns
        -------
        ndarray
            The probabilities with axes (chain, draw, row), and level for a cumulative family.
        """
        check_choice("random_effects", random_effects, new_rows.RANDOM_EFFECTS_CHOICES)
        if random_effects == "zero":
            return super().predict_draws(new, offset=offset, unseen=unseen)
        check_prediction_options("response", None, unseen)
        rows, predictor = self._build_predictor(new, offset, unseen, random_effects)
        return self._arrange_probabilities(rows, predictor.compute_probabilities)

    @override
    def log_marginal_likelihood(self) -> Never:
        """Raise ValueError, as bridge sampling is unreliable with many random effects."""
        raise ValueError(
            "a marginal likelihood is not available with random effects, as bridge sampling is"
            " unreliable in so many dimensions; compare the models with loo()"
        )

    @override
    def loo(self) -> Loo:
        """Run leave-one-out cross-validation, conditional on the random effects.

        A row is predicted from all others, including those of its own groups. Pareto k is often
        high in groups of very few rows.

        Returns
        -------
        Loo
            As for `Posterior.loo`.
        """
        self.check_not_prior("loo()")
        model, summary = self.get_training_data("loo()").model, self._summary
        draw_count = len(summary.pooled_draws)
        relative_ess = compute_relative_ess(summary.basic_diagnostics["ess"], draw_count)
        _, predictor = self._build_predictor(None, None, "error", "conditional", "loo()")
        by_row = predictor.compute_loo(model.likelihood, relative_ess)
        return summarize_loo(model, by_row, draw_count, _LOO_NOTE)

    @override
    def _get_parameter_index(self, name: str) -> int:
        if match := match_name(name, self.names):
            return self.names.index(match)
        return super()._get_parameter_index(name)

    @override
    def _compute_row_log_likelihoods(self, target: Target) -> Floats:
        feature = "log_likelihood=True"
        _, predictor = self._build_predictor(None, None, "error", "conditional", feature)
        return predictor.compute_row_log_likelihoods(target.model.likelihood)

    @override
    def _sample_prior(self, target: Target, options: SamplingOptions) -> MixedPosteriorSummary:
        stores_effects = self._summary.terms[0].effects is not None
        return sample_mixed_prior(target, self._summary.covariance_prior, options, stores_effects)

    @override
    def _build_arviz_variables(self) -> dict[str, LabelledArray]:
        summary, variables = self._summary, super()._build_arviz_variables()
        sds, correlations = np.split(summary.covariance_draws.copy(), [len(summary.sd_names)], 2)
        variables["sd"] = LabelledArray(sds, "sd_name", summary.sd_names)
        if names := summary.correlation_names:
            variables["cor"] = LabelledArray(correlations, "cor_name", names)
        for term, draws in zip(self.spec.random_terms, summary.terms, strict=True):
            if draws.effects is None:
                continue
            # An xarray tree reads a slash in a name as a path separator.
            group = term.group.replace("/", "_")
            for name, effects in zip(term.names, draws.effects.swapaxes(0, 1), strict=True):
                values = effects.copy().reshape(*sds.shape[:2], -1)
                labelled = LabelledArray(values, f"{group}_level", term.grouping.labels)
                variables[f"{name.replace('/', '_')} | {group}"] = labelled
        return variables

    def _build_intercept_series(self, name: str) -> "pd.Series[float]":
        spec, sds = self.spec, np.hstack([term.compute_sds() for term in self._summary.terms])
        return tables.build_intercept_series(spec.random_terms, sds, spec.family.link, name)

    def _build_predictor(
        self,
        new: object,
        offset: object,
        unseen: str,
        random_effects: str,
        feature: str = "a conditional prediction",
    ) -> tuple[PredictionRows, MixedPredictor]:
        rows = self._prepare_prediction_rows(new, offset, unseen)
        is_conditional, terms = random_effects == "conditional", self.spec.random_terms
        if new is None:
            model = self.get_training_data(feature).model
            term_rows = new_rows.get_training_rows(model, is_conditional)
        else:
            term_rows = new_rows.encode_new_rows(terms, new, unseen, is_conditional)
        return rows, MixedPredictor(self._summary, rows.design, rows.offset, term_rows, feature)


def _view_read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view
