"""The Student t prior."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore.model import Model
from logitcore.priors.arguments import Values, check_values, resolve_values
from logitcore.priors.base import PriorBlock
from logitcore.priors.density import Density
from logitcore.priors.location_scale import SHARED_PARAMETERS, LocationScalePrior
from logitcore.priors.registry import register_prior


@dataclass(frozen=True)
class StudentTDensity(Density):
    df: float

    native_name = "student_t"
    is_smooth = True

    @property
    def has_finite_variance(self) -> bool:
        return self.df > 2

    def compute_tail_probability(self, distance: float) -> float:
        return float(2 * special.stdtr(self.df, -distance))

    def draw_scores(self, generator: np.random.Generator, count: int) -> Floats:
        return generator.standard_t(self.df, count)


@register_prior("StudentT", "df", "scale", "location", "intercept", "standardized")
@fill_docstring(shared=SHARED_PARAMETERS)
@dataclass(frozen=True, repr=False, eq=False)
class StudentT(LocationScalePrior):
    """Independent Student t priors on the coefficients.

    Parameters
    ----------
    df : float, array-like or dict
        The degrees of freedom: a number, one value per coefficient, or a dict by the name of a
        coefficient or term that covers every coefficient. ``df=1`` is the Cauchy distribution.
    scale : float, array-like or dict
        The scale, in the same forms.
    $shared
    location : float, array-like or dict, default=0
        The location, in the same forms. A missing entry of a dict is 0.

    Notes
    -----
    With ``z = (b - location) / scale``, the density of a coefficient ``b`` is proportional to
    ``(1 + z**2 / df) ** (-(df + 1) / 2)``. Under separation, a posterior variance may not exist
    if ``df <= 2``, nor a posterior mean if ``df <= 1``.

    Examples
    --------
    >>> import logitcore as lc
    >>> prior = lc.StudentT(4, 2.5, intercept=lc.Normal(0, 10), standardized=True)
    >>> posterior = lc.laplace("heart ~ age", lc.datasets.heart(), prior=prior)
    >>> round(float(posterior.coef["age"]), 3)
    -0.075
    """

    df: Values
    scale: Values
    _: KW_ONLY
    location: Values = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_values("df", self.df, positive=True)
        check_values("scale", self.scale, positive=True)
        check_values("location", self.location)

    def resolve_block(self, model: Model, indices: Sequence[int]) -> PriorBlock:
        location = resolve_values("location", self.location, model, indices, default=0)
        scale = resolve_values("scale", self.scale, model, indices)
        df = resolve_values("df", self.df, model, indices).tolist()
        densities = list(map(StudentTDensity, df))
        return PriorBlock(indices, location, scale, densities, self.standardized)
