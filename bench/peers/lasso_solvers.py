"""Times the Python peers of the lasso. Runs under the peer interpreter, from Python 3.12."""

import time
import warnings

import numpy as np
from scipy import sparse

from subprocess_peer import run_peer_main

TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
# An objective counts as equal within this relative error.
OBJECTIVE_TOLERANCE = 1e-7
MAX_SECONDS = 5


def time_call(call):
    start = time.process_time()
    return call(), time.process_time() - start


def time_adelie(task, X, y, strengths, folds):
    import adelie

    if sparse.issparse(X):
        X = adelie.matrix.sparse(X)
    options = {"early_exit": False, "progress_bar": False, "n_threads": 1}

    def fit_path(weights=None):
        family = adelie.glm.binomial(y, weights=weights)
        return adelie.grpnet(X, family, lmda_path=strengths, **options)

    # cv_grpnet takes neither folds nor strengths, and likewise holds out rows by their weights.
    def fit_folds():
        return [
            fit_path((folds != k) / np.sum(folds != k)) for k in np.unique(folds)
        ] and fit_path()

    state, seconds = time_call(fit_folds if task == "cv" else fit_path)
    return {"coef": np.column_stack([state.intercepts, state.betas.toarray()]), "seconds": seconds}


def make_estimator(package, strength, row_count, tolerance):
    if package == "skglm":
        from skglm import SparseLogisticRegression

        return SparseLogisticRegression(alpha=strength, tol=tolerance, max_iter=100)
    if package == "glum":
        from glum import GeneralizedLinearRegressor

        return GeneralizedLinearRegressor(
            family="binomial", alpha=strength, l1_ratio=1, gradient_tol=tolerance
        )
    from sklearn.linear_model import LogisticRegression

    # liblinear penalises the intercept, unless its column is large.
    options = {"solver": "liblinear", "intercept_scaling": 100, "tol": tolerance}
    return LogisticRegression(C=1 / (strength * row_count), l1_ratio=1, **options)


def time_estimator(package, X, y, strength, objective):
    """Time the loosest tolerance that reaches `objective`, or else the last one that was tried."""
    warnings.simplefilter("ignore")
    if package == "skglm":  # Only a real fit compiles all of its code.
        make_estimator(package, strength, len(y), 1e-3).fit(X, y)
    for tolerance in TOLERANCES:
        model = make_estimator(package, strength, len(y), tolerance)
        _, seconds = time_call(lambda model=model: model.fit(X, y))
        slopes = np.ravel(model.coef_)
        loss = np.logaddexp(0, (1 - 2 * y) * (X @ slopes + model.intercept_)).mean()
        excess = (loss + strength * np.abs(slopes).sum()) / objective - 1
        if excess <= OBJECTIVE_TOLERANCE or seconds > MAX_SECONDS:
            break
    return {"coef": np.append(model.intercept_, slopes)[None], "seconds": seconds}


def time_peer(package, task, y, strengths, folds, objective, X=None, **arrays):
    if X is None:
        indices, offsets = (arrays[name].astype(np.int32) for name in ("indices", "offsets"))
        X = sparse.csc_matrix((arrays["values"], indices, offsets), (len(y), len(offsets) - 1))
    elif package != "sklearn":
        X = np.asfortranarray(X)
    if package == "adelie":
        return time_adelie(task, X, y, strengths, folds)
    return time_estimator(package, X, y, float(strengths[0]), objective)


if __name__ == "__main__":
    run_peer_main(time_peer)
