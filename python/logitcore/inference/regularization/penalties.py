"""The public descriptions of the lasso and the elastic net."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Number, Real
from typing import TYPE_CHECKING, Any, Self

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice, check_count

FACTORS_DOC = """
factors : dict, optional
    A penalty factor by term name, which multiplies the term's penalty. The default is 1, and 0
    leaves the term unpenalised.
"""
L1_RATIO_DOC = "The L1 part of the penalty, from 0 (ridge) to 1 (lasso): glmnet's alpha."

_fill_shared_parameters = fill_docstring(
    strength="""
    strength : float or "cv", default="cv"
        The weight of the penalty against the mean log loss: glmnet's lambda. ``"cv"`` chooses it
        among 100 values by cross-validation.
    """,
    factors=FACTORS_DOC,
    cross_validation="""
    folds : int, str or array-like, default=10
        The number of folds, which are random and stratified by the outcome; or each row's fold
        label, which keeps a group of rows together.
    rule : {"min", "1se"}, default="min"
        Whether to choose the strength with the lowest held-out log loss, or the largest one whose
        loss is within one standard error of that.
    seed : int, default=0
        Seeds the random folds.
    """,
    l1_ratio=L1_RATIO_DOC,
)


@dataclass(frozen=True, repr=False)
class SeparablePenalty:
    """The arguments that the lasso and the elastic net share."""

    strength: float | str = "cv"
    _: KW_ONLY
    factors: Mapping[str, float] | None = None
    folds: object = 10
    rule: str = "min"
    seed: int = 0

    if TYPE_CHECKING:

        @property
        def l1_ratio(self) -> float: ...

    def __post_init__(self) -> None:
        if isinstance(self.strength, str):
            check_choice("a strength that is not a number", self.strength, ["cv"])
        else:
            check_nonnegative("strength", self.strength)
        check_l1_ratio(self.l1_ratio)
        check_factors(self.factors)
        if self.folds is None or isinstance(self.folds, Number):
            check_count("folds", self.folds, minimum=2)
        check_choice("rule", self.rule, ["min", "1se"])
        check_count("seed", self.seed, minimum=0)

    @property
    def fold_labels(self) -> object:
        """The column name or the vector of the folds, or None if there are none to read."""
        return self.folds if self.strength == "cv" and not isinstance(self.folds, Number) else None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, as scikit-learn's estimators do.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, as no argument has parameters of its own.

        Returns
        -------
        dict
            The values by name.
        """
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __sklearn_clone__(self) -> Self:
        return self  # A penalty is immutable.

    def __repr__(self) -> str:
        arguments = [repr(self.strength) if self.strength == "cv" else f"{self.strength:g}"]
        for field in sorted(fields(self)[1:], key=lambda field: field.kw_only is True):
            value = getattr(self, field.name)
            if not isinstance(value, Number | str | Mapping | None):
                arguments.append(f"{field.name}=<labels>")
            elif value != field.default or not field.kw_only:
                arguments.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"


@_fill_shared_parameters
@dataclass(frozen=True, repr=False)
class Lasso(SeparablePenalty):
    """The L1 penalty for `fit`, which shrinks the slopes and sets some to exactly 0.

    Parameters
    ----------
    $strength
    $factors
    $cross_validation

    Notes
    -----
    The fit minimises the mean log loss plus `strength` times the sum of the absolute standardised
    slopes. Every level of a factor has its own penalised effect, so the reference level does not
    affect the fit. The intercept is not penalised.

    Examples
    --------
    >>> import logitcore as lc
    >>> formula = "switch ~ arsenic + distance + association"
    >>> lc.fit(formula, lc.datasets.wells(), penalty=lc.Lasso(0.02)).selected
    ['arsenic', 'distance']
    """

    l1_ratio = 1.0


@_fill_shared_parameters
@dataclass(frozen=True, repr=False)
class ElasticNet(SeparablePenalty):
    """A mixture of the lasso and the ridge for `fit`, which keeps correlated columns together.

    Parameters
    ----------
    $strength
    l1_ratio : float, default=0.5
        $l1_ratio
    $factors
    $cross_validation

    Notes
    -----
    A standardised slope b has the penalty ``strength * (l1_ratio * abs(b) + (1 - l1_ratio) * b**2
    / 2)``. See `Lasso` for the rest.

    Examples
    --------
    >>> import logitcore as lc
    >>> penalty = lc.ElasticNet(0.02, l1_ratio=0.5)
    >>> fit = lc.fit("switch ~ arsenic + distance", lc.datasets.wells(), penalty=penalty)
    >>> round(float(fit.coef["arsenic"]), 2)
    0.37
    """

    l1_ratio: float = 0.5


def check_nonnegative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a non-negative, finite number, not {value!r}")
    return float(value)


def check_l1_ratio(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"l1_ratio must be a number from 0 to 1, not {value!r}")
    return float(value)


def check_factors(factors: object) -> None:
    if not isinstance(factors, Mapping | None):
        raise ValueError(f"factors must be a dict from term names to numbers, not {factors!r}")
    for name, value in (factors or {}).items():
        check_nonnegative(f"factors[{name!r}]", value)
