"""Likelihood-ratio tests between nested models."""

import numpy as np

from logitcore import _core
from logitcore.inference.estimate import Estimate
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.submodels import Submodel, Submodels
from logitcore.model import ConditionalLikelihood, Design, Model
from logitcore.model.comparability import check_same_rows

# A coarsely rounded column is scaled down to this error, so that it hides no other.
_MAX_PROBE_ERROR = 1e-9


def make_penalized_test(deviance_change: float, df: int) -> HypothesisTest:
    return HypothesisTest("Penalised likelihood-ratio test", deviance_change, df)


def make_test(deviance_change: float, df: int) -> HypothesisTest:
    return HypothesisTest("Likelihood-ratio test", max(deviance_change, 0.0) if df else 0.0, df)


def run_drop_tests(model: Model, estimate: Estimate, terms: list[int]) -> list[HypothesisTest]:
    """Test each of `terms` against the model without it. `estimate` is the full model's."""
    submodels = Submodels(model)
    is_regular = estimate.converged and estimate.space is None and estimate.separation is None
    full = Submodel(
        model.term_structure.all_terms,
        list(range(model.likelihood.parameter_count)),
        estimate.value,
        estimate.rank,
        estimate.point if is_regular else None,
    )
    return [
        make_test(2 * (full.value - smaller.value), full.rank - smaller.rank)
        for smaller in submodels.fit(submodels.list_neighbours(full, terms))
    ]


def check_nested(larger: Model, smaller: Model) -> None:
    """Raise ValueError unless `smaller` is nested in `larger`."""
    check_same_rows(larger, smaller)
    outer, inner = larger.likelihood, smaller.likelihood
    if not outer.family.contains(inner.family):
        raise ValueError(f"a {inner.family} model is not nested in a {outer.family} model")
    zeros = np.zeros(outer.design.row_count)
    offset_change = np.subtract(*(zeros if x.offset is None else x.offset for x in (inner, outer)))
    # A generic combination of columns is in a span only if each of them is.
    errors = inner.design_rounding_errors
    weights = np.random.default_rng(0).uniform(0.5, 1, len(errors))
    weights *= _MAX_PROBE_ERROR / np.maximum(errors, _MAX_PROBE_ERROR)
    probes = [inner.design.matvec(weights), offset_change]
    max_abs = [np.abs(probe).max() for probe in probes]
    design = Design.concatenate([outer.design, Design.gather(probes, len(zeros), outer.threads)])
    design_max_abs = np.append(outer.design_max_abs, max_abs)
    if isinstance(outer, ConditionalLikelihood):
        design, design_max_abs = outer.align_reference_rows(design)
    aliased = _core.find_aliased_columns(
        design.native,
        design_max_abs,
        np.append(outer.design_rounding_errors, [weights @ errors, 1e-12 * max_abs[1]]),
        outer.has_intercept,
        outer.threads,
    )
    if sum(j >= outer.design.column_count for j in aliased) < len(probes):
        raise ValueError("the smaller model is not nested in this one")
