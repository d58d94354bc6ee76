"""Taylor linearisation for a stratified cluster sample. See docs/robust-errors.md."""

import math
from dataclasses import replace

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_range_basis
from logitcore._utils.memory import check_memory
from logitcore.data.factorization import remove_unused_codes
from logitcore.data.sampling_units import SamplingUnits, find_group_strata
from logitcore.data.values import take
from logitcore.formula import Dataset
from logitcore.inference.covariance.estimator import CovarianceEstimator, RobustCovariance
from logitcore.inference.covariance.heteroskedastic import find_single_row_basis
from logitcore.inference.degrees_of_freedom import ClusteredFit, ConstantDf
from logitcore.inference.estimate import Estimate

# Centring subtracts two sums. Eigenvalues below this fraction of their trace are rounding error.
_RANK_TOLERANCE = 1e-14


class SurveyEstimator(CovarianceEstimator):
    kinds = ()
    condition = "with survey="

    def applies_to(self, data: Dataset, kind: str | None) -> bool:
        return data.survey is not None

    def estimate(self, estimate: Estimate, data: Dataset, kind: str | None) -> RobustCovariance:
        units = data.survey
        assert units is not None
        df = units.compute_test_df(estimate.rank)
        model_factor = estimate.covariance_factor.to_dense("survey=")
        factor, basis = _linearize_scores(estimate, model_factor, units)
        label = f"design-based (linearisation, {max(df, 0)} df)"
        if df > 0:
            return RobustCovariance(None, label, factor, basis, ConstantDf(df))
        warning = (
            f"The design has {units.design_df} df, which leaves none for a model with"
            f" {estimate.rank} coefficients, so p-values and intervals are NaN."
        )
        if units.design_df:
            warning += ' Drop terms, or test on the design df with SurveyDesign(df="design").'
        return RobustCovariance(None, label, factor, basis, ConstantDf(math.nan), warning)


def _linearize_scores(
    estimate: Estimate, model_factor: Floats, units: SamplingUnits
) -> tuple[Floats, Floats]:
    """Return the whitened covariance factor, and the directions that one unit determines.

    A stratum of m units with score totals u adds its scale times sum(u u') - sum(u) sum(u)' / m.
    """
    if not model_factor.size:  # Under complete separation no direction has a finite variance.
        return np.empty((0, 0)), np.empty((0, 0))
    separation = estimate.separation
    rows = None if separation is None else estimate.likelihood.select_limit_rows(separation.signs)
    likelihood, strata = estimate.restrict_likelihood_to_limit(), take(units.strata, rows)
    weights, scales = likelihood.response.frequency_weights, units.compute_variance_scales()
    if not scales.all():  # A unit that was sampled with certainty has no variance to estimate.
        response = replace(likelihood.response, weights=weights * (scales > 0)[strata])
        random_part = replace(likelihood, response=response)
    else:
        random_part = likelihood

    # The totals are by cluster or, if each row is a unit, by stratum.
    groups = remove_unused_codes(strata if units.clusters is None else take(units.clusters, rows))
    group_strata = find_group_strata(groups, strata)
    check_memory(3 * len(group_strata) * estimate.rank, "the scores of survey=", "drop terms")
    clustered = ClusteredFit(random_part, estimate.point, model_factor, groups)
    totals, projector = _core.compute_cluster_scores(*clustered.to_native())
    totals = totals * np.sqrt(scales)[group_strata]

    if units.clusters is None:
        products = likelihood.sum_score_products(estimate.point, weights**2 * scales[strata])
        products = model_factor.T @ products @ model_factor
        basis = find_single_row_basis(estimate, model_factor)
    else:
        products, basis = totals @ totals.T, compute_range_basis(projector)
    stratum_totals = np.array([np.bincount(group_strata, x, len(scales)) for x in totals])
    covariance = products - (stratum_totals / units.unit_counts) @ stratum_totals.T
    variances, axes = np.linalg.eigh(covariance)
    variances[variances < _RANK_TOLERANCE * products.trace()] = 0
    return axes * np.sqrt(variances), basis
