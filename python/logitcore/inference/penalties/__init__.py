"""The penalties of `fit`."""

from logitcore.inference.estimate import Penalty
from logitcore.inference.penalties.firth import FirthPenalty
from logitcore.inference.penalties.ridge import RidgePenalty
from logitcore.model import Model

_PENALTY_CLASSES: tuple[type[Penalty], ...] = (FirthPenalty, RidgePenalty)


def resolve_penalty(argument: object, model: Model) -> Penalty:
    """Return the penalty that `penalty=argument` denotes for `model`."""
    for penalty_class in _PENALTY_CLASSES:
        if penalty := penalty_class.from_argument(argument, model):
            return penalty
    choices = " or ".join(penalty_class.usage for penalty_class in _PENALTY_CLASSES)
    raise ValueError(f"penalty must be {choices}, Lasso(...) or ElasticNet(...), not {argument!r}")
