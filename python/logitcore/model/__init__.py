"""The native representation of a dataset: a standardised design and its likelihood."""

from logitcore.model.binomial_likelihood import BinomialLikelihood, as_binomial
from logitcore.model.conditional_likelihood import ConditionalLikelihood
from logitcore.model.design import Design
from logitcore.model.families import Family, Logits, make_family, restore_family
from logitcore.model.likelihood import Likelihood
from logitcore.model.links import Link
from logitcore.model.method_traits import MatrixUse, MethodTraits
from logitcore.model.model import Model
from logitcore.model.options import MODEL_INPUT_DOC, MODEL_OPTIONS_DOC, ModelOptions
from logitcore.model.polytomous_likelihood import PolytomousLikelihood
from logitcore.model.scaling import Scaling
from logitcore.model.spec import ModelSpec

__all__ = [
    "MODEL_INPUT_DOC",
    "MODEL_OPTIONS_DOC",
    "BinomialLikelihood",
    "ConditionalLikelihood",
    "Design",
    "Family",
    "Likelihood",
    "Link",
    "Logits",
    "MatrixUse",
    "MethodTraits",
    "Model",
    "ModelOptions",
    "ModelSpec",
    "PolytomousLikelihood",
    "Scaling",
    "as_binomial",
    "make_family",
    "restore_family",
]
