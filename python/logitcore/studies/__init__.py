"""Validating and comparing methods: by resampling, across sample sizes and under collinearity."""

from logitcore.studies.bootstrap import BootstrapValidation, bootstrap_validate
from logitcore.studies.collinearity import CollinearityStudy, collinearity_study
from logitcore.studies.cross_validation import CrossValidation, cross_validate
from logitcore.studies.sample_size import SampleSizeStudy, sample_size_study

__all__ = [
    "BootstrapValidation",
    "CollinearityStudy",
    "CrossValidation",
    "SampleSizeStudy",
    "bootstrap_validate",
    "collinearity_study",
    "cross_validate",
    "sample_size_study",
]
