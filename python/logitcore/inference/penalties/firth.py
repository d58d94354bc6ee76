"""Firth's penalty: half the log determinant of the expected information."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.memory import check_memory
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate, Penalty
from logitcore.inference.penalties.firth_modes import SubspaceSearch, find_highest_mode, make_search
from logitcore.model import Likelihood, Model, Scaling, as_binomial

_FEATURE = "penalty='firth'"
_MATRIX_COUNT = 8  # at most, of the size of the covariance factor


class FirthPenalty(Penalty):
    usage = "'firth'"
    method_name = "Firth's penalised likelihood"

    @classmethod
    def from_argument(cls, argument: object, model: Model) -> Self | None:
        if not (isinstance(argument, str) and argument == "firth"):
            return None
        if model.data.has_sampling_weights:
            raise ValueError(
                f"{_FEATURE} is not defined with {model.data.sampling_keyword}, because its bias"
                " correction assumes the model-based variance; use a Ridge(...)"
            )
        return cls()

    def maximize(self, likelihood: Likelihood) -> Estimate:
        size = likelihood.parameter_count
        check_memory(
            _MATRIX_COUNT * size * (size - likelihood.native.exclusive_parameter_count),
            f"{_FEATURE} with {size:,} coefficients",
            "merge levels, drop terms, or use a Ridge(...)",
        )
        working, space, mode = find_highest_mode(as_binomial(likelihood, _FEATURE))
        return Estimate(
            working,
            mode.point,
            CovarianceFactor.from_parts(*mode.covariance_parts),
            mode.value,
            mode.is_reliable,
            mode.iterations,
            space,
            penalty=self,
        )

    def maximize_without(self, estimate: Estimate, indices: Sequence[int]) -> float | None:
        """Fit the intercept alone, whose objective is concave for a logit without an offset."""
        likelihood = as_binomial(estimate.likelihood, _FEATURE)
        is_null_model = likelihood.has_intercept and len(indices) == estimate.rank - 1
        if not (is_null_model and likelihood.family.is_canonical and likelihood.offset is None):
            return None
        search = make_search(likelihood, np.eye(estimate.rank, 1))
        mode = search.find_local_mode(np.zeros(estimate.rank))
        return mode.value if mode.is_reliable else None

    def to_native(self, likelihood: Likelihood) -> _core.Prior:
        return _core.Jeffreys(likelihood.native)

    def evaluate(self, estimate: Estimate, scaling: Scaling) -> float:
        """Use the information on the original scale, as other packages do."""
        shared, sds = estimate.rescale_covariance(scaling).parts
        if estimate.space is not None:
            is_identified = ~estimate.space.aliased
            shared, sds = shared[is_identified], None if sds is None else sds[is_identified]
        if sds is None:
            return -float(np.linalg.slogdet(shared)[1])
        # The factor is block triangular.
        return -float(np.linalg.slogdet(shared[sds == 0])[1] + np.log(np.abs(sds[sds != 0])).sum())

    def get_note(self, has_sampling_weights: bool) -> str:
        return "Under Firth's penalty, prefer conf_int(method='profile') and drop1()."

    def make_global_search(self, estimate: Estimate, constraints: Floats) -> SubspaceSearch | None:
        likelihood = as_binomial(estimate.likelihood, _FEATURE)
        factor = estimate.covariance_factor.to_dense()
        if not make_search(likelihood).may_have_other_modes(estimate.point, factor):
            return None
        axes = np.linalg.qr(constraints.T, mode="complete")[0]
        return SubspaceSearch(make_search(likelihood, axes[:, len(constraints) :]))
