"""The conditional likelihood by methods that share no code with logitcore."""

import numpy as np
from scipy import optimize, special


def compute_log_likelihood(eta, y, strata):
    """Gail's recursion on the log scale. `eta` has rows on its last axis, and `y` is 0/1."""
    total = eta @ y
    for label in np.unique(strata):
        rows = np.flatnonzero(strata == label)
        sums = np.full((int(y[rows].sum()) + 1, *eta.shape[:-1]), -np.inf)
        sums[0] = 0
        for row in rows:
            sums[1:] = np.logaddexp(sums[1:], sums[:-1] + eta[..., row])
        total = total - sums[-1]
    return total


def compute_derivatives(X, eta, y, strata):
    """Return the score and the information, by the recursion for the moments of X'y."""
    score, information = X.T @ y, np.zeros((X.shape[1],) * 2)
    for label in np.unique(strata):
        rows = np.flatnonzero(strata == label)
        size = int(y[rows].sum()) + 1
        sums, means = np.full(size, -np.inf), np.zeros((size, X.shape[1]))
        sums[0], covariances = 0, np.zeros((size, *information.shape))
        for count, row in enumerate(rows, 1):
            new, old = slice(1, min(count + 1, size)), slice(0, min(count, size - 1))
            log_odds = (sums[old] + eta[row] - sums[new])[:, None]
            p, q = special.expit(log_odds), special.expit(-log_odds)
            gaps = means[old] + X[row] - means[new]
            covariances[new] = (
                p[..., None] * covariances[old]
                + q[..., None] * covariances[new]
                + (p * q * gaps)[:, None] * gaps[..., None]
            )
            means[new] += p * gaps
            sums[new] = np.logaddexp(sums[new], sums[old] + eta[row])
        score, information = score - means[-1], information + covariances[-1]
    return score, information


def list_pair_differences(X, y, strata):
    cases, controls = np.nonzero((strata[:, None] == strata) & (y[:, None] > y))
    return X[cases] - X[controls]


def find_infinite_signs(X, y, strata):
    """Return 0 for a finite coefficient, its sign if infinite, and NaN if that is undetermined."""
    differences = list_pair_differences(X, y, strata)

    def can_move(direction):
        result = optimize.linprog(-direction, -differences, 0 * differences[:, 0], bounds=(-1, 1))
        return result.fun < -1e-7

    moves = np.array([[can_move(sign * unit) for sign in (1, -1)] for unit in np.eye(X.shape[1])])
    return np.where(moves.all(axis=1), np.nan, 1.0 * moves[:, 0] - moves[:, 1])


def simulate_sets(sizes, coefficients, rng):
    """Return X, y and shuffled strata, with an intercept and a mean of X for each set."""
    strata = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(strata), len(coefficients)))
    eta = X @ coefficients + rng.normal(size=len(sizes))[strata]
    X += 3 * rng.normal(size=(len(sizes), len(coefficients)))[strata]
    return X, 1.0 * (rng.logistic(size=len(strata)) < eta), strata
