"""Reading tables and vectors: column types, missing rows, weights and the outcome."""

from logitcore.data.polytomous_outcome import PolytomousCoding

__all__ = ["PolytomousCoding"]
