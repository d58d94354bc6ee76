"""Fits with the lasso, the elastic net or bounds."""

from collections.abc import Mapping
from numbers import Number
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.progress import progress_bar
from logitcore._utils.validation import check_count, check_fraction, with_formula_keywords
from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference.covariance import check_covariance_kind
from logitcore.inference.regularization import penalties
from logitcore.inference.regularization.bounded_model import BoundedModel
from logitcore.inference.regularization.bounds import BOUNDS_DOC, BoundsArgument
from logitcore.inference.regularization.cross_validation import cross_validate_strengths
from logitcore.inference.regularization.penalties import ElasticNet, SeparablePenalty
from logitcore.inference.regularization.problem import PathProblem
from logitcore.inference.regularization.regularized_model import RegularizedModel
from logitcore.model import (
    MODEL_INPUT_DOC,
    MODEL_OPTIONS_DOC,
    MatrixUse,
    MethodTraits,
    Model,
    ModelOptions,
)
from logitcore.priors import Ridge
from logitcore.results.bounded_fit import BoundedFit
from logitcore.results.fit import Fit
from logitcore.results.fit_report import emit_warnings
from logitcore.results.regularization_path import RegularizationPath, build_regularized_fit
from logitcore.results.regularized_report import describe_failures

_MAX_STRENGTH_COUNT = 100_000


@with_formula_keywords
@fill_docstring(
    model_input=MODEL_INPUT_DOC,
    model_options=MODEL_OPTIONS_DOC,
    l1_ratio=penalties.L1_RATIO_DOC,
    factors=penalties.FACTORS_DOC,
    bounds=BOUNDS_DOC,
)
def fit_path(
    X: object,
    y: object,
    *,
    l1_ratio: float = 1.0,
    strengths: int | ArrayLike = 100,
    min_ratio: float | None = None,
    factors: Mapping[str, float] | None = None,
    bounds: BoundsArgument = None,
    **options: Unpack[ModelOptions],
) -> RegularizationPath:
    """Fit the lasso or the elastic net at a sequence of strengths.

    Parameters
    ----------
    $model_input
    l1_ratio : float, default=1
        $l1_ratio
    strengths : int or array-like, default=100
        The strengths, or their number. Those then descend geometrically from the smallest one at
        which every penalised slope is 0.
    min_ratio : float, optional
        The ratio of the last of those strengths to the first. The default is 1e-4 with more rows
        than columns, and otherwise 0.01. It is up to 100 times smaller if `l1_ratio` is below 0.1.
    $factors
    $bounds
    $model_options

    Returns
    -------
    RegularizationPath
        The coefficients at each strength, with predictions and a plot.

    Examples
    --------
    >>> import logitcore as lc
    >>> path = lc.fit_path("switch ~ arsenic + distance + education", lc.datasets.wells())
    >>> path.summary()["selected_count"].iloc[[0, 1, -1]].tolist()
    [0, 1, 3]
    """
    l1_ratio, count = penalties.check_l1_ratio(l1_ratio), 0
    penalties.check_factors(factors)
    if isinstance(strengths, Number):
        count = check_count("a number of strengths", strengths, maximum=_MAX_STRENGTH_COUNT)
        min_ratio = None if min_ratio is None else check_fraction("min_ratio", min_ratio)
    else:
        values = _read_strengths(strengths, min_ratio)
    model = _build_model(X, y, options, "fit_path()")
    problem = PathProblem.from_penalty(model, l1_ratio, factors, bounds)
    if count:
        values = problem.compute_strengths(count, min_ratio)
    with progress_bar(None, len(values), "Fitting the path") as on_progress:
        solutions = problem.solve(values, problem.path_tolerance, on_progress)
    problem.check_finite_solution(solutions, values)
    for message in describe_failures(values[~solutions.converged], "The solver"):
        warn(message, ConvergenceWarning)
    return RegularizationPath.from_solutions(problem, values, solutions)


def as_separable_penalty(penalty: object) -> SeparablePenalty | None:
    """Return the lasso or elastic net that `penalty` denotes in any model, or None."""
    if isinstance(penalty, Ridge) and penalty.k == "cv":
        return ElasticNet("cv", l1_ratio=0)
    return penalty if isinstance(penalty, SeparablePenalty) else None


def needs_path_solver(penalty: object, bounds: object) -> bool:
    has_bounds = bounds is not None and not (penalty is not None and bounds == {})
    return has_bounds or as_separable_penalty(penalty) is not None


def fit_with_path_solver(
    X: object,
    y: object,
    penalty: object,
    bounds: object,
    cov: str | None,
    cluster: object,
    options: ModelOptions,
) -> Fit:
    """Implement `fit` for the arguments that `needs_path_solver`."""
    if penalty is None:
        model = _build_model(X, y, options, "bounds=", cluster, matrix_use=MatrixUse.ALWAYS)
        check_covariance_kind(cov, model.data)
        bounded = BoundedModel.from_problem(PathProblem.from_bounds(model, bounds), cov)
        emit_warnings(bounded)
        return BoundedFit.from_fitted_model(bounded)
    labels = penalty.fold_labels if isinstance(penalty, SeparablePenalty) else None
    model = _build_model(X, y, options, f"penalty={penalty!r}", folds=labels)
    penalty = _convert_penalty(penalty, model)
    problem = PathProblem.from_penalty(model, float(penalty.l1_ratio), penalty.factors, bounds)
    if not isinstance(penalty.strength, str):
        return build_regularized_fit(
            RegularizedModel.from_problem(problem, float(penalty.strength))
        )
    curve = cross_validate_strengths(problem, penalty)
    strength = curve.find_strength(penalty.rule)
    return build_regularized_fit(RegularizedModel.from_problem(problem, strength, curve))


def _build_model(
    X: object,
    y: object,
    options: ModelOptions,
    feature: str,
    cluster: object = None,
    *,
    folds: object = None,
    matrix_use: MatrixUse = MatrixUse.NEVER,
) -> Model:
    if options.get("strata") is not None:
        raise ValueError(f"{feature} is not defined for conditional logistic regression (strata=)")
    traits = MethodTraits(matrix_use=matrix_use, allows_random_terms=True, orthogonalizes=False)
    model = Model.build(X, y, options, traits, cluster=cluster, folds=folds)
    if model.random_terms:
        raise ValueError(f"{feature} is not defined with random terms; use mcmc() with a prior")
    if model.family.is_ordinal:
        raise model.family.make_unsupported_error(feature)
    return model


def _convert_penalty(penalty: object, model: Model) -> SeparablePenalty:
    if (separable := as_separable_penalty(penalty)) is not None:
        return separable
    # Without parent terms, a ridge's scale needs no orthogonalisation.
    encoder, condition = model.data.encoder, ""
    if isinstance(penalty, Ridge) and not penalty.is_rule:
        model.family.require_binomial(f"penalty={penalty!r}")
        if encoder.has_intercept and not any(term.parents for term in encoder.terms):
            return ElasticNet(float(penalty.k) / model.likelihood.response.observation_count, 0)
        condition = " in a model with interactions or powers, or without an intercept"
    raise ValueError(
        f"bounds= is not defined with penalty={penalty!r}{condition}; use Lasso, ElasticNet or no"
        " penalty"
    )


def _read_strengths(strengths: ArrayLike, min_ratio: float | None) -> Floats:
    if min_ratio is not None:
        raise ValueError("min_ratio= applies only if strengths is a count")
    values = np.asarray(strengths)
    is_valid = values.dtype.kind in "iuf" and values.ndim == 1 and len(values) > 0
    if not (is_valid and ((values >= 0) & (values < np.inf)).all()):
        raise ValueError(
            "strengths must be a count, or a sequence of non-negative, finite numbers, not"
            f" {strengths!r}"
        )
    return values.astype(float)
