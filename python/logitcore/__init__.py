"""Logistic regression, frequentist and Bayesian, on a C++ core."""

from logitcore import _bootstrap, _core, datasets  # noqa: F401
from logitcore.data.survey_design import SurveyDesign
from logitcore.diagnostics import bgr, ess, geweke, hpd, mcse, raftery_lewis, rhat
from logitcore.errors import (
    AliasWarning,
    BiasWarning,
    ConvergenceWarning,
    CrossingWarning,
    DataError,
    EstimabilityWarning,
    MissingDataWarning,
    PriorWarning,
    SeparationWarning,
)
from logitcore.estimation.fit import fit
from logitcore.estimation.mcmc import laplace, mcmc
from logitcore.estimation.pooling import pool_fits
from logitcore.estimation.regularization import fit_path
from logitcore.estimation.rjmcmc import rjmcmc
from logitcore.estimation.stepwise import stepwise
from logitcore.evaluation import (
    auc,
    auc_interval,
    calibration,
    compare_auc,
    compute_decision_curve,
    confusion,
    roc,
    two_by_two,
)
from logitcore.inference.regularization.penalties import ElasticNet, Lasso
from logitcore.priors import (
    LKJ,
    BetaBinomial,
    Exponential,
    Flat,
    HalfNormal,
    Jeffreys,
    Normal,
    Ridge,
    StudentT,
)
from logitcore.results import (
    BoundedFit,
    Fit,
    MixedFit,
    MixedPosterior,
    ModelAverage,
    PooledFit,
    Posterior,
    RegularizationPath,
    RegularizedFit,
)
from logitcore.results.bayes_factor import bayes_factor
from logitcore.results.loading import load
from logitcore.results.loo_comparison import compare_loo
from logitcore.studies import (
    bootstrap_validate,
    collinearity_study,
    cross_validate,
    sample_size_study,
)
lazy import logitcore.plot as plot

__version__ = "0.2.0"
simd: str = _core.SIMD
"""The instruction set in use: "baseline", "avx2" or "avx512"."""

__all__ = [
    "LKJ",
    "AliasWarning",
    "BetaBinomial",
    "BiasWarning",
    "BoundedFit",
    "ConvergenceWarning",
    "CrossingWarning",
    "DataError",
    "ElasticNet",
    "EstimabilityWarning",
    "Exponential",
    "Fit",
    "Flat",
    "HalfNormal",
    "Jeffreys",
    "Lasso",
    "MissingDataWarning",
    "MixedFit",
    "MixedPosterior",
    "ModelAverage",
    "Normal",
    "PooledFit",
    "Posterior",
    "PriorWarning",
    "RegularizationPath",
    "RegularizedFit",
    "Ridge",
    "SeparationWarning",
    "StudentT",
    "SurveyDesign",
    "auc",
    "auc_interval",
    "bayes_factor",
    "bgr",
    "bootstrap_validate",
    "calibration",
    "collinearity_study",
    "compare_auc",
    "compare_loo",
    "compute_decision_curve",
    "confusion",
    "cross_validate",
    "datasets",
    "ess",
    "fit",
    "fit_path",
    "geweke",
    "hpd",
    "laplace",
    "load",
    "mcmc",
    "mcse",
    "plot",
    "pool_fits",
    "raftery_lewis",
    "rhat",
    "rjmcmc",
    "roc",
    "sample_size_study",
    "simd",
    "stepwise",
    "two_by_two",
]
