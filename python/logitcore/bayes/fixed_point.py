"""Acceleration of the EM algorithm."""

from collections.abc import Callable

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.errors import ConvergenceWarning, warn

MAX_CYCLES = 1000


def find_fixed_point(
    update: Callable[[Floats], Floats],
    objective: Callable[[Floats], float],
    point: Floats,
    tolerance: float,
) -> Floats:
    """Iterate `update`, which never decreases `objective`, until its step is within `tolerance`.

    Near a prior's kink the steps can shrink arbitrarily slowly. So each cycle extrapolates from
    two updates, by Varadhan and Roland's (2008) SQUAREM, as far as that increases the objective.
    """
    for _ in range(MAX_CYCLES):
        first = update(point)
        step = first - point
        if np.abs(step).max() <= tolerance:
            return first
        best = update(first)
        step_change, min_value = best - first - step, objective(best)
        length = np.linalg.norm(step) / max(float(np.linalg.norm(step_change)), tolerance**2)
        while length > 1:
            candidate = update(point + 2 * length * step + length**2 * step_change)
            if objective(candidate) >= min_value:
                best = candidate
                break
            length /= 4
        point = best
    warn(
        f"the search for the posterior mode did not converge in {MAX_CYCLES} EM cycles, so"
        " estimate('0-1') is inexact; the draws of mcmc do not depend on its accuracy",
        ConvergenceWarning,
    )
    return point
