"""Pooling of fits to multiply imputed data."""

from collections.abc import Iterable, Mapping

from logitcore.results.fit import Fit
from logitcore.results.mixed_fit import MixedFit
from logitcore.results.pooled_fit import PooledFit
from logitcore.results.pooled_mixed_fit import PooledMixedFit


def pool_fits(fits: Iterable[Fit]) -> PooledFit:
    """Combine the fits of one model to multiply imputed data, by Rubin's rules.

    Parameters
    ----------
    fits : iterable of Fit
        A fit for each completed data set, and at least two. A dict gives its values.

    Returns
    -------
    PooledFit
        The pooled estimates, with Barnard and Rubin's degrees of freedom.

    Raises
    ------
    ValueError
        If the fits differ in their model, rows or method; if a transform such as a spline took
        different constants from each imputation; or if a fit is separated, aliased or shrunken.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> tables = [wells.replace({"education": {0: value}}) for value in (0, 1, 2)]
    >>> pooled = lc.pool_fits(lc.fit("switch ~ education", table) for table in tables)
    >>> list(pooled.summary().columns)
    ['coef', 'se', 'z', 'df', 'p', 'lower', 'upper', 'fmi']
    """
    if not isinstance(fits, Iterable):
        raise ValueError(f"fits must be an iterable of fits, not a {type(fits).__name__}")
    members = list(fits.values() if isinstance(fits, Mapping) else fits)
    if len(members) < 2:
        raise ValueError(f"fits must hold at least two imputations' fits, not {len(members)}")
    result_class = PooledMixedFit if isinstance(members[0], MixedFit) else PooledFit
    return result_class.from_fits(members)
