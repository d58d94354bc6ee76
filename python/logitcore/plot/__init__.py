"""Plots of results, on matplotlib. Each takes `ax=`, returns the axes and never calls `show`."""

from logitcore.plot.chains import autocorrelation, bgr, density, running_mean, trace
from logitcore.plot.coefficients import forest, inclusion, stepwise_path
from logitcore.plot.effects import effect, risk
from logitcore.plot.groups import random_effects
from logitcore.plot.performance import calibration, decision_curve, roc
from logitcore.plot.predictive import predictive_check
from logitcore.plot.regression_diagnostics import influence, residuals
from logitcore.plot.regularization import cv_curve, regularization_path
from logitcore.plot.studies import collinearity, sample_size

__all__ = [
    "autocorrelation",
    "bgr",
    "calibration",
    "collinearity",
    "cv_curve",
    "decision_curve",
    "density",
    "effect",
    "forest",
    "inclusion",
    "influence",
    "predictive_check",
    "random_effects",
    "regularization_path",
    "residuals",
    "risk",
    "roc",
    "running_mean",
    "sample_size",
    "stepwise_path",
    "trace",
]
