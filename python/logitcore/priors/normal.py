"""The normal prior, and the default prior."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.report import format_list
from logitcore.model import Model
from logitcore.priors.arguments import Values, check_values, resolve_values
from logitcore.priors.base import PriorBlock
from logitcore.priors.location_scale import SHARED_PARAMETERS, LocationScalePrior
from logitcore.priors.registry import register_prior

DEFAULT_SLOPE_SD, DEFAULT_INTERCEPT_SD = 2.5, 10.0


@register_prior("Normal", "mean", "sd", "cov", "intercept", "standardized")
@fill_docstring(shared=SHARED_PARAMETERS)
@dataclass(frozen=True, repr=False, eq=False)
class Normal(LocationScalePrior):
    """Normal prior on the coefficients, independent or multivariate.

    Parameters
    ----------
    mean : float, array-like or dict, default=0
        The prior mean: a number, one value per coefficient, or a dict by the name of a coefficient
        or term. A coefficient's entry overrides its term's, and a missing entry is 0.
    sd : float, array-like or dict, optional
        The prior standard deviation, in the same forms. A dict must cover every coefficient.
    $shared
    cov : array-like or DataFrame, optional
        A positive definite covariance matrix. A DataFrame is matched by coefficient name. Exactly
        one of `sd` and `cov` is required.

    Notes
    -----
    The default prior is ``Normal(0, 2.5, intercept=Normal(0, 10), standardized=True)``.

    Examples
    --------
    >>> import logitcore as lc
    >>> prior = lc.Normal({"age": 0.1}, 0.05, intercept=lc.Normal(0, 10))
    >>> posterior = lc.laplace("heart ~ age", lc.datasets.heart(), prior=prior)
    >>> round(float(posterior.coef["age"]), 3)
    0.029
    """

    mean: Values = 0
    sd: Values | None = None
    _: KW_ONLY
    cov: ArrayLike | pd.DataFrame | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sd is None) == (self.cov is None):
            raise ValueError("Normal needs either sd or cov, and not both")
        check_values("mean", self.mean)
        if self.sd is None:
            check_values("cov", self.cov)
        else:
            check_values("sd", self.sd, positive=True)

    @property
    def is_independent(self) -> bool:
        is_diagonal = self.cov is None or np.count_nonzero(self.cov) <= len(np.atleast_1d(self.cov))
        return bool(is_diagonal) and super().is_independent

    def resolve_block(self, model: Model, indices: Sequence[int]) -> PriorBlock:
        mean = resolve_values("mean", self.mean, model, indices, default=0)
        if self.sd is None:
            sd, whitening = _factorize_covariance(self.cov, [model.names[j] for j in indices])
        else:
            sd, whitening = resolve_values("sd", self.sd, model, indices), None
        return PriorBlock(indices, mean, sd, standardized=self.standardized, whitening=whitening)


def _factorize_covariance(cov: object, names: list[str]) -> tuple[Floats, Floats]:
    """Return the standard deviations and the inverse Cholesky factor of the correlations."""
    if isinstance(cov, pd.DataFrame):
        if not set(cov.index) == set(cov.columns) == set(names):
            raise ValueError(f"the prior's cov must be labelled {format_list(names)}")
        cov = cov.loc[names, names]
    matrix = np.asarray(cov, dtype=float)
    if matrix.shape != (len(names), len(names)):
        raise ValueError(
            f"the prior's cov has shape {matrix.shape}, but it needs a row and a column for each"
            f" of {len(names)} coefficients: {format_list(names)}"
        )
    if (matrix.diagonal() > 0).all():
        sd = np.sqrt(matrix.diagonal())
        correlation = matrix / sd / sd[:, None]
        if np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-15:
            return sd, np.tril(np.linalg.inv(np.linalg.cholesky(correlation)))
    raise ValueError("the prior's cov must be symmetric and positive definite")


DEFAULT = Normal(0, DEFAULT_SLOPE_SD, intercept=Normal(0, DEFAULT_INTERCEPT_SD), standardized=True)
