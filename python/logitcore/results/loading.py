"""Loading of saved results."""

from typing import Any

from logitcore._utils.lazy_value import Lazy
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.bayes.summary import ModelAverageSummary
from logitcore.inference.pooling import PooledSummary
from logitcore.inference.regularization.summaries import (
    BoundedSummary,
    PathSummary,
    RegularizedSummary,
)
from logitcore.inference.summary import FitSummary
from logitcore.mixed.pooling import PooledMixedSummary
from logitcore.mixed.summary import MixedFitSummary
from logitcore.results.bounded_fit import BoundedFit
from logitcore.results.fit import Fit
from logitcore.results.mixed_fit import MixedFit
from logitcore.results.mixed_posterior import MixedPosterior
from logitcore.results.model_average import ModelAverage
from logitcore.results.pooled_fit import PooledFit
from logitcore.results.pooled_mixed_fit import PooledMixedFit
from logitcore.results.posterior import Posterior
from logitcore.results.regularization_path import RegularizationPath
from logitcore.results.regularized_fit import RegularizedFit
from logitcore.storage import archive, saved_results


def load(path: archive.PathLike) -> Any:
    """Load a result that its ``save`` method wrote, in this or an earlier release.

    The whole file is validated first. Neither loading nor predicting runs code from it.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    Fit, Posterior, ModelAverage or RegularizationPath
        The result, without its training data. Methods that need those raise ValueError.

    Raises
    ------
    DataError
        If the file is truncated, edited, from a later release, or not a saved result.

    Examples
    --------
    >>> import tempfile
    >>> import logitcore as lc
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lc.fit("switch ~ arsenic", lc.datasets.wells()).save(f"{directory}/wells.lc")
    ...     lc.load(f"{directory}/wells.lc").names
    ['Intercept', 'arsenic']
    """
    summary, report = archive.read_archive(path, saved_results.parse_file_record)
    match summary:
        case MixedFitSummary():
            return MixedFit(summary, Lazy.from_value(report))
        case PathSummary():
            return RegularizationPath(summary, Lazy.from_value(report))
        case RegularizedSummary():
            return RegularizedFit(summary, Lazy.from_value(report))
        case BoundedSummary():
            return BoundedFit(summary, Lazy.from_value(report))
        case PooledMixedSummary():
            return PooledMixedFit(summary, Lazy.from_value(report))
        case PooledSummary():
            return PooledFit(summary, Lazy.from_value(report))
        case FitSummary():
            return Fit(summary, Lazy.from_value(report))
        case MixedPosteriorSummary():
            return MixedPosterior(summary, Lazy.from_value(report))
        case ModelAverageSummary():
            return ModelAverage(summary, Lazy.from_value(report))
    return Posterior(summary, Lazy.from_value(report))
