"""The properties of an estimation method that determine how its model is built."""

from dataclasses import dataclass
from enum import Enum, auto

from logitcore.formula import Dataset


class MatrixUse(Enum):
    """Whether a method forms a square matrix of all coefficients, which limits their number."""

    ALWAYS = auto()
    CHECKED = auto()  # The method runs `Model.check_dense_size` before it forms one.
    NEVER = auto()


@dataclass(frozen=True, kw_only=True)
class MethodTraits:
    matrix_use: MatrixUse = MatrixUse.ALWAYS
    allows_random_terms: bool = False
    allows_strata: bool = False
    # If false, each stored slope is a multiple of the original one, and the method must release
    # `Dataset.factor_values`.
    orthogonalizes: bool = True

    def check_supported(self, data: Dataset) -> None:
        """Raise ValueError if `data` has random terms or strata that the method does not allow."""
        if data.random_terms and not self.allows_random_terms:
            raise ValueError(
                "only fit(), mcmc() and their cross-validation support random terms; the other"
                " model functions assume independent rows"
            )
        if data.strata is not None and not data.random_terms and not self.allows_strata:
            raise ValueError(
                "strata= needs fit, stepwise, mcmc or laplace: this function assumes independent"
                " rows with absolute probabilities, which a conditional model does not have"
            )


DEFAULT_TRAITS = MethodTraits()
