"""From a formula or a table of predictors to a model's columns, and an encoder for new rows."""

from logitcore.formula.dataset import Dataset
from logitcore.formula.effects import Derivative, DiscreteChanges
from logitcore.formula.encoder import Encoder
from logitcore.formula.layout import Term
from logitcore.formula.preparation import prepare_dataset

__all__ = ["Dataset", "Derivative", "DiscreteChanges", "Encoder", "Term", "prepare_dataset"]
