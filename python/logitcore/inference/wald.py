"""Wald tests of linear hypotheses."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_triangular_factor
from logitcore._utils.report import format_list
from logitcore.errors import EstimabilityWarning, warn
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.delta_method import DeltaMethod
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.model import ModelSpec

type Hypothesis = str | Sequence[str] | Mapping[str, float] | ArrayLike

_MIN_PIVOT = 1e-7
_WALD_TITLE = "Wald test"
_TOO_FEW_UNITS_MESSAGE = (
    "Too few clusters or rows inform the robust covariance of these constraints."
)


def run_hypothesis_test(
    spec: ModelSpec, coefficients: Coefficients, hypothesis: Hypothesis, value: ArrayLike
) -> HypothesisTest:
    """Test `hypothesis`; the statistic is NaN, with a warning, unless it is estimable."""
    contrasts, targets = parse_hypothesis(spec, coefficients, hypothesis, value)
    if not np.isfinite(DeltaMethod(spec, coefficients).evaluate_contrasts(contrasts).values).all():
        warn(
            "After aliasing or separation the data give no finite estimate of this hypothesis, so"
            " its Wald test is NaN. drop1() tests whole terms.",
            EstimabilityWarning,
        )
        return HypothesisTest(_WALD_TITLE, math.nan, len(contrasts))
    test = run_contrast_test(coefficients, contrasts, targets)
    if math.isnan(test.p):
        magnitudes = np.abs(contrasts).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
        if not coefficients.is_robust or np.linalg.matrix_rank(contrasts / magnitudes) < test.df:
            raise ValueError("the hypothesis repeats a constraint, or its covariance is singular")
        warn(f"The Wald test is NaN. {_TOO_FEW_UNITS_MESSAGE}", EstimabilityWarning)
    return test


def run_zero_test(coefficients: Coefficients, indices: Sequence[int]) -> HypothesisTest:
    """Test as many of the constraints that the coefficients `indices` are 0 as are testable."""
    contrasts = coefficients.restrict_to_testable(coefficients.build_zero_contrasts(indices))
    return run_contrast_test(coefficients, contrasts)


def run_term_tests(
    coefficients: Coefficients, columns_by_term: Mapping[str, Sequence[int]]
) -> list[HypothesisTest]:
    """Run `run_zero_test` on each term, and warn about the tests that are incomplete."""
    tests = [run_zero_test(coefficients, columns) for columns in columns_by_term.values()]
    results = list(zip(columns_by_term.items(), tests, strict=True))
    if names := [
        name
        for (name, columns), test in results
        if test.df < np.count_nonzero(~coefficients.aliased[list(columns)])
    ]:
        warn(
            f"The Wald test of {format_list(names)} leaves out the constraints that have no finite"
            " estimate or no standard error; its df counts the others.",
            EstimabilityWarning,
        )
    if names := [name for (name, _), test in results if test.df and math.isnan(test.p)]:
        warn(
            f"The Wald test of {format_list(names)} is NaN. {_TOO_FEW_UNITS_MESSAGE}",
            EstimabilityWarning,
        )
    return tests


def run_contrast_test(
    coefficients: Coefficients, contrasts: Floats, targets: Floats | float = 0
) -> HypothesisTest:
    """Test estimable `contrasts`. The statistic is NaN if their covariance is singular."""
    count, errors = len(contrasts), coefficients.compute_errors(contrasts)
    undefined = HypothesisTest(_WALD_TITLE, math.nan, count)
    if not count or not (errors > 0).all():
        return undefined
    r_factor = compute_triangular_factor((contrasts @ coefficients.joint_test_factor).T / errors)
    if len(r_factor) < count or (np.abs(r_factor.diagonal()) < _MIN_PIVOT).any():
        return undefined
    differences = contrasts @ coefficients.finite_values - targets
    chi_square = float(np.square(np.linalg.solve(r_factor.T, differences / errors)).sum())
    if coefficients.has_normal_reference:
        return HypothesisTest(_WALD_TITLE, chi_square, count)
    scale, denominator_df = coefficients.degrees_of_freedom.compute_joint(contrasts)
    return HypothesisTest(_WALD_TITLE, scale * chi_square / count, count, denominator_df)


def parse_hypothesis(
    spec: ModelSpec, coefficients: Coefficients, hypothesis: Hypothesis, value: ArrayLike
) -> tuple[Floats, Floats]:
    parameter_count = len(spec.names)
    if isinstance(hypothesis, Mapping):
        contrasts: Floats = np.zeros((1, parameter_count))
        keys: dict[tuple[int, ...], str] = {}
        for name, weight in hypothesis.items():
            indices = tuple(spec.term_structure.get_indices_by_name(name))
            if (first := keys.setdefault(indices, name)) != name:
                raise ValueError(f"hypothesis has two weights for {first!r}, also spelt {name!r}")
            contrasts[0, list(indices)] = weight
    elif (array := np.atleast_1d(np.asarray(hypothesis))).dtype.kind in "UOT":
        columns = dict.fromkeys(
            j for name in array for j in spec.term_structure.get_indices_by_name(str(name))
        )
        contrasts = coefficients.build_zero_contrasts(list(columns))
    else:
        contrasts = np.atleast_2d(array).astype(float)
    if (
        contrasts.shape[1:] != (parameter_count,)
        or not len(contrasts)
        or not np.isfinite(contrasts).all()
    ):
        raise ValueError(f"hypothesis must be names, or rows of {parameter_count} finite numbers")
    targets = np.asarray(value, dtype=float)
    if targets.shape not in ((), (len(contrasts),)) or not np.isfinite(targets).all():
        raise ValueError(f"value must be a finite number, or {len(contrasts)} of them")
    return contrasts, targets
