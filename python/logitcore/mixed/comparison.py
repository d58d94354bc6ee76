"""Likelihood-ratio tests of random terms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from logitcore.formula.layout import INTERCEPT
from logitcore.formula.random_terms import RandomTermRows
from logitcore.inference import likelihood_ratio
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.mixed.fitted_model import FittedMixedModel
from logitcore.model.random_terms import RandomTerm, has_same_groups

_MAX_ZERO_STATISTIC = 1e-7


@dataclass(frozen=True, repr=False)
class BoundaryTest(HypothesisTest):
    """A test that sets one variance to 0."""

    @property
    def p(self) -> float:
        """The p-value from an equal mixture of chi-squares on `df` and `df` - 1."""
        if self.statistic < _MAX_ZERO_STATISTIC:
            return 1.0
        smaller_tail = special.chdtrc(self.df - 1, self.statistic) if self.df > 1 else 0
        return float(smaller_tail + super().p) / 2


def _make_variance_test(deviance_change: float, df: int, variance_count: int) -> HypothesisTest:
    """Return the test of a hypothesis that sets `variance_count` variances to 0."""
    test = likelihood_ratio.make_test(deviance_change, df)
    if variance_count == 1:
        return BoundaryTest(f"{test.title}, with the boundary mixture", test.statistic, df)
    if variance_count > 1:
        return replace(test, title=f"{test.title}, conservative at the boundary")
    return test


def compare_with_fixed_effects(fitted: FittedMixedModel) -> HypothesisTest:
    """Test all random terms together."""
    deviance_change = 2 * (fitted.log_likelihood - fitted.fixed_only_value)
    variance_count = _count_variances(fitted.model.random_terms)
    return _make_variance_test(deviance_change, fitted.covariance_parameter_count, variance_count)


def compare_nested(larger: FittedMixedModel, smaller: FittedModel) -> HypothesisTest:
    """Raise ValueError unless `smaller` is nested. It is refitted if its approximation differs."""
    likelihood_ratio.check_nested(larger.model, smaller.model)
    value, df = smaller.log_likelihood, larger.estimate.rank - smaller.estimate.rank
    terms = smaller.model.random_terms
    if isinstance(smaller, FittedMixedModel):
        _check_nested_terms(larger, smaller)
        df -= smaller.covariance_parameter_count
        if smaller.requested_node_count != larger.requested_node_count:
            value = larger.refit(maximize_likelihood(smaller.model.likelihood), terms)
    variance_count = _count_variances(larger.model.random_terms) - _count_variances(terms)
    df += larger.covariance_parameter_count
    return _make_variance_test(2 * (larger.log_likelihood - value), df, variance_count)


def generate_variance_tests(fitted: FittedMixedModel) -> Iterator[tuple[str, HypothesisTest]]:
    """Test each variance with its correlations, except that of an intercept with slopes."""
    model = fitted.model
    fixed, frequencies = (
        maximize_likelihood(model.likelihood),
        model.likelihood.response.frequencies,
    )
    for index, rows in enumerate(model.data.random_terms):
        names = rows.encoder.names
        for column, name in enumerate(names):
            terms = [term for k, term in enumerate(model.random_terms) if k != index]
            if len(names) > 1:
                if name == INTERCEPT:
                    continue
                terms.append(RandomTerm.standardize(_drop_covariate(rows, column), frequencies))
            deviance_change = 2 * (fitted.log_likelihood - fitted.refit(fixed, terms))
            yield (
                f"sd({name} | {rows.encoder.group})",
                _make_variance_test(deviance_change, len(names), 1),
            )


def _drop_covariate(rows: RandomTermRows, index: int) -> RandomTermRows:
    columns = rows.encoder.columns
    encoder = replace(rows.encoder, columns=columns[:index] + columns[index + 1 :])
    return replace(rows, encoder=encoder, covariates=np.delete(rows.covariates, index, axis=1))


def _count_variances(terms: Sequence[RandomTerm]) -> int:
    return sum(len(term.encoder.names) for term in terms)


def _check_nested_terms(larger: FittedMixedModel, smaller: FittedMixedModel) -> None:
    def contains(outer: RandomTerm, inner: RandomTerm) -> bool:
        """Whether the groups agree, and a generic combination of covariates is in the span."""
        probe = inner.covariates @ np.sqrt(np.arange(2, 2 + inner.covariates.shape[1]))
        residuals = probe - outer.covariates @ np.linalg.lstsq(outer.covariates, probe)[0]
        return has_same_groups(outer, inner) and math.sqrt(np.mean(residuals**2)) < 1e-6

    for term in smaller.model.random_terms:
        if not any(contains(outer, term) for outer in larger.model.random_terms):
            raise ValueError(
                f"the smaller model's random term for {term.encoder.group!r} is not nested in one"
                " of this model's"
            )
