"""The comparison of two posteriors by their marginal likelihoods."""

import math

from logitcore.bayes.comparison import BayesFactor
from logitcore.model.comparability import check_same_rows
from logitcore.results.posterior import Posterior


def bayes_factor(a: Posterior, b: Posterior) -> BayesFactor:
    """Compute the Bayes factor of one model over another.

    Parameters
    ----------
    a, b : Posterior
        Results of `mcmc` or `laplace` on the same rows, under proper priors.

    Returns
    -------
    float
        The ratio of the marginal likelihoods of `a` and `b`. Its attributes are ``log``,
        ``log_mcse`` and ``reading``, the category on Jeffreys' scale.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> larger, smaller = (lc.laplace(x, wells) for x in ["switch ~ arsenic", "switch ~ 1"])
    >>> lc.bayes_factor(larger, smaller).reading
    'decisive, in favour of the first model'
    """
    if not isinstance(a, Posterior) or not isinstance(b, Posterior):
        raise ValueError("a and b must be results of mcmc or laplace")
    first_model, second_model = (x.get_training_data("bayes_factor()").model for x in (a, b))
    check_same_rows(first_model, second_model)
    first, second = a.log_marginal_likelihood(), b.log_marginal_likelihood()
    return BayesFactor(first - second, math.hypot(first.mcse, second.mcse))
