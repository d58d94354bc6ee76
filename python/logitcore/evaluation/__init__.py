"""How well scores and predicted probabilities match binary outcomes."""

from logitcore.evaluation.calibration_curve import Calibration, HosmerLemeshow, calibration
from logitcore.evaluation.classification import Confusion, confusion
from logitcore.evaluation.contingency import TwoByTwo, two_by_two
from logitcore.evaluation.decision_curve import compute_decision_curve
from logitcore.evaluation.delong import AucComparison, AucInterval, auc_interval, compare_auc
from logitcore.evaluation.mantel_haenszel import MantelHaenszel
from logitcore.evaluation.roc_curve import Roc, auc, roc

__all__ = [
    "AucComparison",
    "AucInterval",
    "Calibration",
    "Confusion",
    "HosmerLemeshow",
    "MantelHaenszel",
    "Roc",
    "TwoByTwo",
    "auc",
    "auc_interval",
    "calibration",
    "compare_auc",
    "compute_decision_curve",
    "confusion",
    "roc",
    "two_by_two",
]
