"""Birth-death reversible jump in NumPy, with births from the prior and prior inclusion 1/2."""

import numpy as np

from peers.numpy_walk import allocate_workspace


def sample_tuned(design, y, prior_sd, initial_point, sweep_count, eps, rng):
    """Optimised as `numpy_walk.sample_tuned` is. Each column after the intercept is a term."""
    group_size, columns, z, proposed_z, factors, ones, grouped_factors, products, sum_values = (
        allocate_workspace(design, y, initial_point)
    )
    multiply, add, exp, log, log1p = np.multiply, np.add, np.exp, np.log, np.log1p
    reduce_product, parameter_count = np.multiply.reduce, len(initial_point)

    jump_mask = rng.random((sweep_count, parameter_count)) < 0.5
    jump_mask[:, 0] = False
    walk_steps = rng.uniform(-eps, eps, jump_mask.shape)
    steps = np.where(jump_mask, prior_sd * rng.standard_normal(jump_mask.shape), walk_steps)
    thresholds = rng.standard_exponential(jump_mask.shape)
    theta, precisions, draws = initial_point.tolist(), (prior_sd**-2.0).tolist(), []
    loss = np.log1p(np.exp(z)).sum()
    with np.errstate(over="ignore"):
        for sweep in zip(jump_mask.tolist(), steps.tolist(), thresholds.tolist(), strict=True):
            for j, (is_jump, step, threshold) in enumerate(zip(*sweep, strict=True)):
                if is_jump:
                    step = -theta[j] or step
                elif theta[j]:
                    threshold -= precisions[j] * step * (theta[j] + step / 2)
                else:
                    continue
                multiply(columns[j], step, proposed_z)
                add(proposed_z, z, proposed_z)
                exp(proposed_z, factors)
                if group_size == 1:
                    proposed_loss = float(sum_values(log1p(factors, factors)))
                else:
                    add(factors, ones, factors)
                    reduce_product(grouped_factors, 0, None, products)
                    proposed_loss = float(sum_values(log(products, products)))
                if proposed_loss - loss < threshold:
                    theta[j] += step
                    z, proposed_z, loss = proposed_z, z, proposed_loss
            draws.append(theta.copy())
    return np.array(draws)
