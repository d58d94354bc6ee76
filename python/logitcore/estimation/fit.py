"""Maximum likelihood."""

from typing import Unpack

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_count, with_formula_keywords
from logitcore.estimation.partitioned_fit import fit_partitioned_table
from logitcore.estimation.regularization import fit_with_path_solver, needs_path_solver
from logitcore.inference.covariance import check_covariance_kind, estimate_covariance
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.penalties import resolve_penalty
from logitcore.inference.regularization.bounds import BOUNDS_DOC, BoundsArgument
from logitcore.inference.regularization.penalties import ElasticNet, Lasso
from logitcore.mixed.fitted_model import FittedMixedModel
from logitcore.mixed.search import NODE_COUNTS
from logitcore.model import (
    MODEL_INPUT_DOC,
    MODEL_OPTIONS_DOC,
    MatrixUse,
    MethodTraits,
    Model,
    ModelOptions,
)
from logitcore.partitions import is_partitioned
from logitcore.priors import Ridge
from logitcore.results.fit import Fit
from logitcore.results.fit_report import emit_warnings
from logitcore.results.mixed_fit import MixedFit


@with_formula_keywords
@fill_docstring(model_input=MODEL_INPUT_DOC, model_options=MODEL_OPTIONS_DOC, bounds=BOUNDS_DOC)
def fit(
    X: object,
    y: object,
    *,
    penalty: str | Ridge | Lasso | ElasticNet | None = None,
    bounds: BoundsArgument = None,
    cov: str | None = None,
    cluster: object = None,
    quadrature_points: int | None = None,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Fit a logistic regression by maximum likelihood.

    The optimiser is Newton's method, which under the logit link equals IWLS and Fisher scoring.

    Parameters
    ----------
    $model_input
    penalty : "firth", Ridge, Lasso or ElasticNet, optional
        Firth's penalty reduces the small-sample bias and keeps every estimate finite under
        separation. A `Ridge` also shrinks collinear slopes. Both need the binomial family. `Lasso`
        and `ElasticNet` also select terms, and take a multinomial outcome too.
    $bounds
    cov : {"HC0", "HC1", "HC2", "HC3", "CR2"}, optional
        A sandwich estimator of the covariance. With `cluster` the default is ``"CR2"``, with
        Satterthwaite's degrees of freedom, and ``"HC0"`` and ``"HC1"`` are the alternatives.
        Otherwise the default is the inverse of the expected information or, with
        ``sampling_weights``, the design-based covariance. HC2 and HC3 need the binomial family.
    cluster : array-like or str, optional
        Each row's cluster label, for cluster-robust standard errors.
    quadrature_points : int, optional
        The number of adaptive Gauss-Hermite points for a formula's random term, such as
        ``(1 | g)``. The default is enough to converge if there is one term with one covariate, and
        otherwise 1, which is the Laplace approximation.
    $model_options

    Returns
    -------
    Fit
        The estimates, with tests, diagnostics and predictions. With random terms it is a
        `MixedFit`.

    Raises
    ------
    DataError
        If the data are invalid. The message names the column and the cause.

    Warns
    -----
    MissingDataWarning
        If rows with missing values are dropped.
    SeparationWarning
        If an estimate is infinite because of complete or quasi-complete separation.
    AliasWarning
        If a column depends linearly on earlier ones.

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.fit("switch ~ arsenic + distance", lc.datasets.wells())
    >>> fit.odds_ratios(per={"distance": 100}).round(2)
               odds_ratio  lower  upper
    Intercept        1.00   0.86   1.17
    arsenic          1.59   1.46   1.72
    distance         0.41   0.33   0.50
    """
    if penalty is not None and (cov is not None or cluster is not None):
        raise ValueError("robust errors (cov= or cluster=) are not defined for a penalised fit")
    if is_partitioned(y if isinstance(X, str) else X):
        return build_fit(
            fit_partitioned_table(X, y, penalty, bounds, cov, cluster, quadrature_points, options)
        )
    if needs_path_solver(penalty, bounds):
        if quadrature_points is not None:
            raise ValueError(
                "quadrature_points needs random terms, which take no penalty or bounds"
            )
        return fit_with_path_solver(X, y, penalty, bounds, cov, cluster, options)
    if options.get("strata") is not None:
        _check_conditional_options(penalty, cov)
    is_sparse_solver = penalty is None or isinstance(penalty, Ridge)
    matrix_use = MatrixUse.CHECKED if is_sparse_solver else MatrixUse.ALWAYS
    traits = MethodTraits(matrix_use=matrix_use, allows_random_terms=True, allows_strata=True)
    model = Model.build(X, y, options, traits, cluster=cluster)
    if model.random_terms:
        _refuse_with_random_terms(penalty=penalty, cov=cov, cluster=cluster)
        return _fit_mixed_model(model, quadrature_points)
    if quadrature_points is not None:
        raise ValueError("quadrature_points needs a formula with a random term, such as (1 | g)")
    if penalty is None:
        model.check_dense_size("an unpenalised fit", eliminates=True)
    check_covariance_kind(cov, model.data)
    maximize = maximize_likelihood if penalty is None else resolve_penalty(penalty, model).maximize
    estimate = maximize(model.likelihood)
    return build_fit(FittedModel(model, estimate, estimate_covariance(estimate, model.data, cov)))


def _refuse_with_random_terms(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{name}= cannot be combined with random terms")


def _fit_mixed_model(model: Model, node_count: int | None) -> MixedFit:
    model.check_dense_size("a fit with random terms", eliminates=False)
    if node_count is not None:
        node_count = check_count("quadrature_points", node_count, maximum=NODE_COUNTS[-1])
    return MixedFit.from_mixed_model(FittedMixedModel.fit(model, node_count))


def _check_conditional_options(penalty: object, cov: str | None) -> None:
    if penalty is not None:
        raise ValueError(
            "penalty= is not supported with strata=, as the penalties assume independent rows;"
            " for finite or shrunken estimates use mcmc or laplace, whose prior= has that effect"
        )
    if cov is not None:
        raise ValueError(
            "cov= is not supported with strata=, as its estimators need a term per row"
        )


def build_fit(fitted: FittedModel) -> Fit:
    emit_warnings(fitted)
    return Fit.from_fitted_model(fitted)
