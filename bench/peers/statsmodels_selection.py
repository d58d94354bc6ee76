"""Bidirectional stepwise selection with statsmodels, using warm starts and a cache of fits.

Each column is one term, as it is when `logitcore.stepwise` receives an array.
"""

import warnings

import numpy as np
import statsmodels.api as sm


class SubmodelCache:
    """Fits keyed by a frozenset of column indices. Column 0, the intercept, is in every set."""

    def __init__(self, design, y):
        self.design, self.y, self.results = design, y, {}
        self.all_columns = frozenset({0, *np.flatnonzero(np.ptp(design, axis=0)).tolist()})

    def fit_submodel(self, columns, start_columns=None):
        """Return the fit of `columns`, warm-started from the fit of `start_columns`."""
        if columns not in self.results:
            initial_point = np.zeros(self.design.shape[1])
            if start_columns is not None:
                start_result = self.fit_submodel(start_columns)
                if start_result.mle_retvals["converged"]:
                    initial_point[sorted(start_columns)] = start_result.params
            indices = sorted(columns)
            model = sm.Logit(self.y, self.design[:, indices], check_rank=False)
            self.results[columns] = _maximize_likelihood(model, initial_point[indices])
        return self.results[columns]

    def compute_wald_p_values(self, columns, start_columns=None):
        """Return each term's joint Wald p-value, which for one column is that of its z test."""
        result = self.fit_submodel(columns, start_columns)
        has_covariance = result.normalized_cov_params is not None
        p_values = np.nan_to_num(result.pvalues, nan=1) if has_covariance else np.ones(len(columns))
        return dict(zip(sorted(columns), p_values, strict=True))


def _maximize_likelihood(model, initial_point):
    """Fall back to BFGS if Newton's method, which has no line search, fails under separation."""
    try:
        result = model.fit(initial_point, disp=False)
        if result.llf >= model.loglike(initial_point):
            return result
    except np.linalg.LinAlgError:
        pass
    return model.fit(method="bfgs", maxiter=200, skip_hessian=True, disp=False)


def select_by_criterion(cache, penalty_per_parameter):
    current = cache.all_columns
    while True:
        candidates = [current, *(current ^ {j} for j in sorted(cache.all_columns - {0}))]
        scores = [
            penalty_per_parameter * len(columns) - 2 * cache.fit_submodel(columns, current).llf
            for columns in candidates
        ]
        if (best := candidates[int(np.argmin(scores))]) == current:
            return current
        current = best


def select_by_p_value(cache, alpha=0.05):
    current, visited = cache.all_columns, set()
    while current not in visited:
        visited.add(current)
        p_values = cache.compute_wald_p_values(current)
        removal_p_values = {j: p for j, p in p_values.items() if j and p > alpha}
        if removal_p_values:
            previous, current = current, current - {max(removal_p_values, key=removal_p_values.get)}
            cache.fit_submodel(current, previous)
            continue
        entry_p_values = {
            j: cache.compute_wald_p_values(current | {j}, current)[j]
            for j in cache.all_columns - current
        }
        if entry_p_values and min(entry_p_values.values()) < alpha:
            current |= {min(entry_p_values, key=entry_p_values.get)}
    return current


def select_and_predict(criterion, design, y, test_design):
    """Select by `criterion` ("aic", "bic" or "p"), and return probabilities for `test_design`."""
    cache = SubmodelCache(design, y)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        if criterion == "p":
            selected = select_by_p_value(cache)
        else:
            selected = select_by_criterion(cache, 2 if criterion == "aic" else np.log(len(y)))
        return cache.fit_submodel(selected).predict(test_design[:, sorted(selected)])
