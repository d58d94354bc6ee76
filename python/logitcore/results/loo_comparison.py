"""The comparison of several posteriors by leave-one-out cross-validation."""

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

from logitcore.bayes.comparison import compute_total_error, get_unit_weights
from logitcore.errors import DataError
from logitcore.model.comparability import check_same_rows
from logitcore.results.posterior import Posterior


def compare_loo[Name: Hashable](
    posteriors: Mapping[Name, Posterior] | Sequence[Posterior],
) -> pd.DataFrame:
    """Rank posteriors by their leave-one-out elpd, with the errors of the differences.

    Parameters
    ----------
    posteriors : dict or sequence of Posterior
        At least two results of `mcmc`, `laplace` or `rjmcmc` on the same rows, by name.

    Returns
    -------
    DataFrame
        A row per model, the best first. The columns are ``elpd``, its ``se``, the difference from
        the best model ``elpd_diff``, its paired standard error ``se_diff``, ``p_loo``, and
        ``unreliable``, the number of rows or matched sets whose Pareto k is too high.

    Raises
    ------
    DataError
        If the models differ in their rows, outcomes, trials, weights or matched sets.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> terms = {"smaller": "arsenic", "larger": "arsenic + distance"}
    >>> posteriors = {k: lc.mcmc(f"switch ~ {x}", wells, seed=0) for k, x in terms.items()}
    >>> lc.compare_loo(posteriors)[["elpd_diff", "se_diff"]].round()
             elpd_diff  se_diff
    model
    larger         0.0      0.0
    smaller      -38.0      9.0
    """
    if not isinstance(posteriors, Mapping | list | tuple) or len(posteriors) < 2:
        raise ValueError("posteriors must be a dict or a list of at least two posteriors")
    pairs = posteriors.items() if isinstance(posteriors, Mapping) else enumerate(posteriors)
    by_name: dict[Hashable, Posterior] = dict(pairs)
    for name, posterior in by_name.items():
        if not isinstance(posterior, Posterior) or posterior.prior_only:
            kind = "a prior" if isinstance(posterior, Posterior) else type(posterior).__name__
            raise ValueError(
                f"posteriors[{name!r}] must be a posterior from mcmc, laplace or rjmcmc, not {kind}"
            )
    (first_name, model), *others = [
        (name, x.get_training_data("compare_loo()").model) for name, x in by_name.items()
    ]
    for name, other in others:
        try:
            check_same_rows(model, other)
        except DataError as error:
            raise DataError(f"cannot compare {first_name!r} with {name!r}: {error}") from None

    results = {name: posterior.loo() for name, posterior in by_name.items()}
    names = sorted(results, key=lambda name: -results[name].elpd)
    best, weights = results[names[0]], get_unit_weights(model)
    rows = [
        {
            "elpd": loo.elpd,
            "se": loo.se,
            "elpd_diff": loo.elpd - best.elpd,
            "se_diff": compute_total_error(
                loo.pointwise.to_numpy() - best.pointwise.to_numpy(), weights
            ),
            "p_loo": loo.p_loo,
            "unreliable": loo.unreliable_count,
        }
        for loo in map(results.__getitem__, names)
    ]
    return pd.DataFrame(rows, pd.Index(names, name="model", tupleize_cols=False))
