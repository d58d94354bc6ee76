"""Componentwise Metropolis in NumPy, on the standardised design and under the default prior."""

import numpy as np


def sample_published(design, y, prior_sd, initial_point, sweep_count, eps, rng):
    """Tissing's algorithm, which recomputes the log posterior for each proposal."""

    def compute_log_posterior(theta):
        eta = design @ theta
        return y @ eta - np.log1p(np.exp(eta)).sum() - 0.5 * ((theta / prior_sd) ** 2).sum()

    theta, draws = initial_point.copy(), np.empty((sweep_count, len(initial_point)))
    current_value = compute_log_posterior(theta)
    for sweep_index in range(sweep_count):
        for j in range(len(theta)):
            proposal = theta.copy()
            proposal[j] += rng.uniform(-eps, eps)
            proposed_value = compute_log_posterior(proposal)
            if np.log(rng.random()) < proposed_value - current_value:
                theta, current_value = proposal, proposed_value
        draws[sweep_index] = theta
    return draws


def allocate_workspace(design, y, initial_point):
    """Return signed and padded columns, the signed linear predictor `z`, and scratch buffers.

    The caller unpacks the tuple into local variables, which are the fastest to look up.
    """
    group_size = 16 if len(y) > 2000 else 1
    columns = np.pad(design.T * (1 - 2 * y), [(0, 0), (0, -len(y) % group_size)]).copy()
    z = initial_point @ columns
    proposed_z, factors, ones = np.empty_like(z), np.empty_like(z), np.ones_like(z)
    grouped_factors, products = factors.reshape(group_size, -1), np.empty(len(z) // group_size)
    sum_values = np.ones_like(products).dot
    buffers = proposed_z, factors, ones, grouped_factors, products
    return group_size, list(columns), z, *buffers, sum_values


def sample_tuned(design, y, prior_sd, initial_point, sweep_count, eps, rng):
    """Cache the linear predictor, allocate no temporaries, and pregenerate the random numbers.

    Above 2000 rows, take one logarithm per product of 16 likelihood factors.
    """
    group_size, columns, z, proposed_z, factors, ones, grouped_factors, products, sum_values = (
        allocate_workspace(design, y, initial_point)
    )
    multiply, add, exp, log, log1p = np.multiply, np.add, np.exp, np.log, np.log1p
    reduce_product, parameter_count = np.multiply.reduce, len(initial_point)

    steps = rng.uniform(-eps, eps, (sweep_count, parameter_count)).tolist()
    thresholds = rng.standard_exponential((sweep_count, parameter_count)).tolist()
    theta, precisions, draws = initial_point.tolist(), (prior_sd**-2.0).tolist(), []
    loss = np.log1p(np.exp(z)).sum()
    for sweep_steps, sweep_thresholds in zip(steps, thresholds, strict=True):
        for j, step in enumerate(sweep_steps):
            multiply(columns[j], step, proposed_z)
            add(proposed_z, z, proposed_z)
            exp(proposed_z, factors)
            if group_size == 1:
                proposed_loss = float(sum_values(log1p(factors, factors)))
            else:
                add(factors, ones, factors)
                reduce_product(grouped_factors, 0, None, products)
                proposed_loss = float(sum_values(log(products, products)))
            penalty_change = precisions[j] * step * (theta[j] + step / 2)
            if proposed_loss - loss + penalty_change < sweep_thresholds[j]:
                theta[j] += step
                z, proposed_z, loss = proposed_z, z, proposed_loss
        draws.append(theta.copy())
    return np.array(draws)
