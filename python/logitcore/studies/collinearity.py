"""Bolarinwa, Makinde and Fasoranbaku's simulation: ridge estimators under collinearity."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.report import Report, Reportable
from logitcore._utils.task_context import enter_task_context
from logitcore._utils.validation import check_choice, check_count
from logitcore.bayes.run import SamplingOptions, check_seed, sample
from logitcore.bayes.target import Target
from logitcore.errors import wrap_error
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.penalties.ridge import RidgePenalty
from logitcore.model import Model
from logitcore.parallel.scheduler import Scheduler
from logitcore.priors.ridge import RIDGE_RULES, Ridge, Shrinkage
from logitcore.studies.docstrings import fill_study_docstring
lazy from logitcore import plot
lazy from logitcore.plot.style import AxesArgument, Panels

ESTIMATORS = ("ml", *(f"{kind}_{rule}" for kind in ("ridge", "gibbs") for rule in RIDGE_RULES))
_MAX_SAMPLES, _MAX_ITERATIONS = 10**7, 10**5
_MAX_ROWS, _MAX_PREDICTORS = 10**6, 1000

type Setting = tuple[int, int, float]  # p, n, rho


@dataclass(frozen=True, eq=False)
class SimulationJob:
    """The job of a study. A sample depends only on the seed, setting and replication index."""

    coef: Floats | None
    iters: int
    seed: int

    def __call__(self, task: tuple[Setting, int], threads: int) -> list[float]:
        """Return each estimator's mean squared error over the slopes of one sample."""
        (p, n, rho), replication = task
        key = [p, n, *np.array([rho]).view(np.uint32).tolist(), replication]
        seeds = np.random.SeedSequence(self.seed, spawn_key=key)
        slopes = np.full(p, p**-0.5) if self.coef is None else self.coef
        X, y = simulate_sample(n, rho, slopes, np.random.default_rng(seeds))
        errors = []
        with enter_task_context(threads, seeds):
            model = Model.build(X, y, {})
            for estimator in ESTIMATORS:
                try:
                    errors.append(self.compute_mse(estimator, model, slopes))
                except ValueError as error:
                    sample_label = f"replication {replication} of rho={rho}, n={n}, p={p}"
                    context = f"estimator {estimator!r} failed in {sample_label}"
                    raise wrap_error(context, error) from error
        return errors

    def compute_mse(self, estimator: str, model: Model, slopes: Floats) -> float:
        """Return one estimator's MSE.

        The public API is bypassed, because repeating data preparation and convergence checks would
        double the cost.
        """
        kind, _, rule = estimator.partition("_")
        if kind == "gibbs":
            burn = min(self.iters // 2, max(self.iters // 10, 50))
            options = SamplingOptions.check("gibbs", None, 2, self.iters, burn, thin=1, seed=None)
            draws, _ = sample(Target.build(model, Ridge(rule)), options, progress=False)
            # The product of two chains' errors avoids the Monte Carlo variance bias of a square.
            first, second = model.scaling.to_original_scale(draws.mean(axis=1))[:, 1:] - slopes
            return float(np.mean(first * second))
        likelihood = model.likelihood
        if rule:
            estimate = RidgePenalty(Shrinkage.from_ridge(Ridge(rule), model)).maximize(likelihood)
        else:
            estimate = maximize_likelihood(likelihood)
        if estimate.separation is not None or estimate.rank < likelihood.parameter_count:
            return math.inf
        if not estimate.converged:
            raise ValueError("the fit did not converge")
        estimated_slopes = Coefficients.from_estimate(estimate, model.scaling).finite_values[1:]
        return float(np.mean((estimated_slopes - slopes) ** 2))


def simulate_sample(
    n: int, rho: float, slopes: Floats, rng: np.random.Generator
) -> tuple[Floats, Mask]:
    """Draw standard normal predictors with correlation `rho`, until both outcomes occur."""
    while True:
        normals = rng.standard_normal((n, len(slopes) + 1))
        X = math.sqrt(1 - rho) * normals[:, 1:] + math.sqrt(rho) * normals[:, :1]
        y = rng.random(n) < expit((X * slopes).sum(axis=1))
        if y.any() and not y.all():
            return X, y


class CollinearityStudy(Reportable):
    """The result of `collinearity_study`, which prints as a report.

    Attributes
    ----------
    mse : DataFrame
        A row per ``rho``, ``n``, ``p`` and ``estimator``. ``mse`` is the slopes' mean squared
        error, ``mcse`` its Monte Carlo error, and ``samples`` the number of samples in which the
        estimate exists. ``mse_where_ml_exists`` uses only the samples that have a maximum
        likelihood estimate. ``median`` uses all samples, with an infinite error for a missing
        estimate.
    replications : int
        The number of samples per setting.
    seed : int
        The seed that reproduces the run.

    Examples
    --------
    >>> import logitcore as lc
    >>> study = lc.collinearity_study(0.9, 100, 3, replications=5, seed=1)
    >>> list(study.summary())
    ['ml', 'ridge_hk', 'ridge_la', 'ridge_fa', 'gibbs_hk', 'gibbs_la', 'gibbs_fa']
    """

    def __init__(self, settings: Sequence[Setting], errors: Floats, seed: int) -> None:
        # `errors` is shaped (setting, replication, estimator).
        self.seed = seed
        self.replications = errors.shape[1]
        table = pd.concat(map(_summarize_errors, errors), keys=settings, names=["p", "n", "rho"])
        self.mse = table.reorder_levels(["rho", "n", "p", "estimator"]).reset_index()

    def summary(self, value: str = "mse") -> pd.DataFrame:
        """Tabulate one column of `mse` by setting and estimator.

        Parameters
        ----------
        value : {"mse", "mcse", "samples", "median", "mse_where_ml_exists"}, default="mse"
            The column of `mse`.

        Returns
        -------
        DataFrame
            A row per ``(p, n, rho)``, and a column per estimator.
        """
        check_choice("value", value, list(self.mse.columns[4:]))
        table = self.mse.pivot(index=["p", "n", "rho"], columns="estimator", values=value)
        return table[list(ESTIMATORS)]

    def plot(self, ax: AxesArgument = None, **options: Any) -> Panels:
        """Plot each estimator's mean squared error against the correlation or the sample size.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            The axes to draw on. By default a new figure is created.
        **options
            The keywords `against`, `rho`, `n` and `p` of `logitcore.plot.collinearity`.

        Returns
        -------
        Axes or ndarray of Axes
            The axes of the panels.
        """
        return plot.collinearity(self, ax=ax, **options)

    def _report(self) -> Report:
        mse, missing = self.summary(), self.replications - self.summary("samples")["ml"]
        relative_mcse = 100 * self.summary("mcse") / mse
        overall = {
            "settings_won": mse.idxmin(axis=1).value_counts().reindex(mse.columns, fill_value=0),
            "mean_rank": mse.fillna(math.inf).rank(axis=1).mean(),
            "median_mcse_percent": relative_mcse.median(),
            "largest_mcse_percent": relative_mcse.max(),
        }
        header_fields = {
            "Settings": f"{len(mse)}, with {self.replications} replications each",
            "Seed": str(self.seed),
        }
        tables = {
            "Mean squared error of the slopes": mse.assign(no_ml=missing),
            "Over all settings": pd.DataFrame(overall),
        }
        notes = ["summary('mcse') has the Monte Carlo error of each entry."]
        if missing.any():
            notes.append(
                "no_ml counts the samples without a maximum likelihood estimate. The MSE of ml"
                " excludes them, which biases it downwards; the other estimators use all samples."
            )
        return Report("Collinearity study", header_fields, tables, notes)


@fill_study_docstring
def collinearity_study(
    rho: float | Iterable[float] = (0.8, 0.85, 0.9, 0.95, 0.99, 0.999),
    n: int | Iterable[int] = (10, 20, 30, 50, 100, 200, 300, 500),
    p: int | Iterable[int] | None = None,
    coef: ArrayLike | None = None,
    replications: int = 200,
    seed: int | None = None,
    executor: Executor | None = None,
    *,
    iters: int = 300,
    threads: int | None = None,
    progress: bool | None = None,
) -> CollinearityStudy:
    """Simulate the error of maximum likelihood and of ridge estimators under collinearity.

    Each ridge rule is scored as a penalty, and as a prior under Gibbs sampling. A setting is a
    combination of `rho`, `n` and `p`. The default grid takes minutes.

    Parameters
    ----------
    rho : float or iterable of float, default=(0.8, 0.85, 0.9, 0.95, 0.99, 0.999)
        The pairwise correlation of the standard normal predictors, in [0, 1).
    n : int or iterable of int, default=(10, 20, 30, 50, 100, 200, 300, 500)
        The number of rows.
    p : int or iterable of int, optional
        The number of predictors. The default is the length of `coef`, or else 3 and 7.
    coef : array-like, optional
        The true slopes, each ``1 / sqrt(p)`` by default. The true intercept is 0.
    replications : int, default=200
        The number of samples per setting. A sample with one class is redrawn.
    $seed
    $executor
    iters : int, default=300
        The number of iterations in each of the two Gibbs chains.
    threads : int, optional
        The maximum number of threads. The default is the number of available CPUs.
    $progress

    Returns
    -------
    CollinearityStudy
        The mean squared error of the slopes, by setting and estimator.

    See Also
    --------
    Ridge : The ridge penalty and prior, with the rules that choose its constants.

    Notes
    -----
    The squared error of a posterior mean is estimated by ``(m1 - b) * (m2 - b)``, where ``m1`` and
    ``m2`` are the means of two independent chains and ``b`` is the true slope. Monte Carlo
    variance therefore does not inflate it.

    Examples
    --------
    >>> import logitcore as lc
    >>> mse = lc.collinearity_study(0.99, 100, 3, replications=10, seed=1).summary()
    >>> bool(mse["ridge_fa"].item() < mse["ml"].item())
    True
    """
    scheduler = Scheduler.build(executor, threads, progress)
    slopes = None if coef is None else _check_slopes(coef)
    if p is None:
        p = (3, 7) if slopes is None else len(slopes)
    predictor_counts = _build_grid("p", p, lambda x: check_count("p", x, 1, _MAX_PREDICTORS))
    if slopes is not None and predictor_counts != [len(slopes)]:
        raise ValueError(f"coef has {len(slopes)} slopes, but p is {p!r}")
    row_counts = _build_grid("n", n, lambda x: check_count("n", x, 3, _MAX_ROWS))
    correlations = _build_grid("rho", rho, _check_correlation)
    settings = list(product(predictor_counts, row_counts, correlations))
    replications = check_count("replications", replications, 1, _MAX_SAMPLES // len(settings))

    job = SimulationJob(slopes, check_count("iters", iters, 2, _MAX_ITERATIONS), check_seed(seed))
    # This order mixes low-cost and high-cost settings in each batch.
    tasks = [(setting, replication) for replication in range(replications) for setting in settings]
    values = scheduler.run_tasks(job, tasks, is_builtin=True)
    errors = np.reshape(values, (replications, len(settings), -1))
    return CollinearityStudy(settings, errors.swapaxes(0, 1), job.seed)


def _summarize_errors(values: Floats) -> pd.DataFrame:
    """Summarise one setting's errors, shaped (replication, estimator), in a row per estimator."""
    errors = pd.DataFrame(values, columns=pd.Index(ESTIMATORS, name="estimator"))
    finite = errors.where(np.isfinite(values))
    columns = {"mse": finite.mean(), "mcse": finite.sem(), "samples": finite.count()}
    where_ml_exists = errors[finite["ml"].notna()].mean()
    return pd.DataFrame(columns).assign(median=errors.median(), mse_where_ml_exists=where_ml_exists)


def _build_grid[T: float](name: str, value: object, check_value: Callable[[object], T]) -> list[T]:
    """Return the sorted distinct values of a scalar or an iterable."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values:
        raise ValueError(f"{name} is empty")
    return sorted(set(map(check_value, values)))


def _check_correlation(rho: object) -> float:
    if not isinstance(rho, Real) or not 0 <= float(rho) < 1:
        raise ValueError(f"rho must be at least 0 and below 1, not {rho!r}")
    return float(rho)


def _check_slopes(coef: ArrayLike) -> Floats:
    slopes = np.asarray(coef)
    if slopes.dtype.kind not in "iuf" or slopes.ndim != 1 or not np.isfinite(slopes).all():
        raise ValueError(f"coef must have one finite slope per predictor, not {coef!r}")
    return slopes.astype(float)
