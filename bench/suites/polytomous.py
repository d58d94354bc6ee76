"""Multinomial and ordinal regression: `fit` with standard errors, and the default sampler."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

import logitcore as lc
from harness import Comparison, compare_times, pin_to_one_core
from peers import jax_samplers
from peers.polytomous_densities import DENSITY_BUILDERS
from subprocess_peer import make_python_peer
from suites.sampler import compute_ess_rate, measure_ess_rate
from tables import LOAN_FACTORS, load_loans, simulate_ordinal

NUTPIE = make_python_peer("nutpie", "nutpie_sampler.py")


def fit_logitcore(table, family):
    result = lc.fit(table.predictors, table.y, family=family, threads=1)
    return result.coef, result.se


def compare_fits(table):
    def fit_statsmodels():
        result = OrderedModel(table.y, table.X, distr="logit").fit(method="bfgs", disp=False)
        return result.params, result.bse

    def fit_scikit_learn():  # scikit-learn does not compute standard errors.
        model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-6)
        return model.fit(table.X, table.y).coef_

    slopes = fit_logitcore(table, "cumulative")[0].to_numpy()[1:, 0]
    np.testing.assert_allclose(fit_statsmodels()[0][: len(slopes)], slopes, atol=1e-3)
    slopes, baseline_slopes = fit_logitcore(table, "multinomial")[0][1:], fit_scikit_learn()
    np.testing.assert_allclose((baseline_slopes[1:] - baseline_slopes[0]).T, slopes, atol=1e-4)
    for family, baselines in {
        "cumulative": {"statsmodels": fit_statsmodels},
        "multinomial": {"scikit-learn": fit_scikit_learn},
    }.items():
        call = partial(fit_logitcore, table, family)
        yield compare_times(f"{family} fit, {table.name}", call, baselines)


def compare_samplers(table, family, iteration_count=1000):
    run_mcmc = partial(lc.mcmc, table.X, table.y, family=family, threads=1, progress=False)
    design, prior_sd = table.build_standardized_design()
    log_density, parameter_count = DENSITY_BUILDERS[family](design, table.y, prior_sd)
    run_nuts = partial(
        jax_samplers.sample_nuts, log_density, np.zeros(parameter_count), iteration_count
    )
    with pin_to_one_core():
        ess_rate = measure_ess_rate(lambda seed: run_mcmc(seed=seed).draws, seed=0)
        baseline_rates = {
            "NumPyro": compute_ess_rate(*run_nuts()),
            "NumPyro, dense": compute_ess_rate(*run_nuts(dense_mass=True)),
        }
    if NUTPIE.is_available:
        outputs = NUTPIE.run_script(
            family, design=design, y=table.y, prior_sd=prior_sd, iteration_count=iteration_count
        )
        baseline_rates["nutpie"] = compute_ess_rate(outputs["draws"], outputs["seconds"].item())
    fastest_name = max(baseline_rates, key=baseline_rates.get)
    label = f"{family} mcmc, {table.name}"
    return Comparison(label, ess_rate, fastest_name, baseline_rates[fastest_name], "ESS/s")


SHAPES = {"tall": (20_000, 10, 5), "small": (300, 10, 5), "levels": (20_000, 10, 20)}


def compare_all_fits():
    for shape in SHAPES.values():
        yield from compare_fits(simulate_ordinal(*shape))
    yield from compare_fits(load_loans(factor_names=LOAN_FACTORS[:2], is_ordinal=True))


def compare_simulated_samplers(shape, family):
    yield compare_samplers(simulate_ordinal(*shape), family)


ROWS = {"fits": compare_all_fits} | {
    f"{family}-{name}": partial(compare_simulated_samplers, shape, family)
    for name, shape in SHAPES.items()
    for family in DENSITY_BUILDERS
}


def run_suite(row_names=ROWS):
    for name in row_names:
        yield from ROWS[name]()
