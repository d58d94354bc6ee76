"""Priors, one per module, and their conversion to native priors."""

from logitcore.priors.base import Prior, ResolvedPrior
from logitcore.priors.by_term import PriorArgument, PriorByTerm
from logitcore.priors.covariance import LKJ, Exponential, HalfNormal
from logitcore.priors.flat import Flat
from logitcore.priors.inclusion import BetaBinomial, Inclusion, ModelPrior
from logitcore.priors.jeffreys import Jeffreys
from logitcore.priors.normal import DEFAULT, Normal
from logitcore.priors.ridge import Ridge
from logitcore.priors.student_t import StudentT

__all__ = [
    "DEFAULT",
    "LKJ",
    "BetaBinomial",
    "Exponential",
    "Flat",
    "HalfNormal",
    "Inclusion",
    "Jeffreys",
    "ModelPrior",
    "Normal",
    "Prior",
    "PriorArgument",
    "PriorByTerm",
    "ResolvedPrior",
    "Ridge",
    "StudentT",
]
