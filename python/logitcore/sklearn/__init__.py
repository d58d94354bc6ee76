"""A scikit-learn classifier over the model functions."""

from logitcore._utils.optional_imports import import_extra

import_extra("sklearn", extra="sklearn")

from logitcore.sklearn.classifier import LogitClassifier  # noqa: E402

__all__ = ["LogitClassifier"]
