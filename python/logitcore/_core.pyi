from collections.abc import Callable, Sequence
from enum import Enum
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logitcore._utils.array_types import Floats, Indices, Integers, Mask

SIMD: str

# Designs. Their matrices are column-major and padded with rows of zeros.

# A CSR matrix's width, offsets, indices and values; and that table with its codes and values.
type TableArrays = tuple[int, Integers, Integers, Floats]
type BlockArrays = tuple[TableArrays, Integers | None, Floats | None]

def standardize(
    columns: Floats,
    rows: int,
    weights: Floats | None,
    centre: bool,
    threads: int,
    /,
    gap_factors: Floats | None = None,
) -> Floats: ...
def code_text(
    offsets: Integers, text: NDArray[np.uint8], is_missing: Mask | None, /
) -> tuple[Integers, list[int] | None]: ...

class Design:
    row_count: int
    column_count: int
    entry_count: float
    is_dense: bool
    def __init__(self, blocks: list[Floats | BlockArrays], row_count: int, /) -> None: ...
    @staticmethod
    def from_padded(matrix: Floats, row_count: int, /) -> Design: ...
    @staticmethod
    def concatenate(parts: Sequence[Design], /) -> Design: ...
    def find_dense_columns(self) -> Mask: ...
    def select_columns(self, indices: ArrayLike, /) -> Design: ...
    def gather_rows(self, rows: Indices | None, /) -> Design: ...
    def copy_padded(self, rows: Indices | None, threads: int, /) -> Floats: ...
    def copy_to_sparse(self, rows: Indices | None, /) -> TableArrays: ...
    def standardize_blocks(
        self,
        gap_factors: Floats,
        anchors: Indices,
        anchor_design: Design,
        weights: Floats | None,
        centre: bool,
        /,
    ) -> tuple[Design, Floats]: ...
    def multiply(self, coefficients: Floats, threads: int, /) -> Floats: ...
    def multiply_magnitudes(self, coefficients: Floats, threads: int, /) -> Floats: ...
    def compute_row_variances(self, factor: Floats, threads: int, /) -> Floats: ...
    def transpose_multiply(self, vectors: Floats, threads: int, /) -> Floats: ...
    def compute_gram(self, weights: Floats, threads: int, /) -> Floats: ...

# Likelihoods and priors.

class Link:
    description: str
    offset_tilt: float
    def forward(self, probability: float, /) -> float: ...
    def inverse(self, eta: Floats, derivative: int, /) -> Floats: ...

LINKS: dict[str, Link]

class Information(Enum):
    observed = 0
    expected = 1

# By strength: log likelihoods, selected term counts, iteration counts, and whether it converged.
type PathStatistics = tuple[list[float], list[int], list[int], list[bool]]

class PathProblem:
    def __init__(
        self,
        design: Design,
        term_indices: Indices,
        has_intercept: bool,
        offset: Floats | None,
        link: Link,
        weights: Floats,
        levels: Floats,
        level_count: int,
        l1_ratio: float,
        coordinates: Floats,
        constraints: TableArrays,
        /,
    ) -> None: ...
    def solve(
        self,
        strengths: Sequence[float],
        tolerance: float,
        threads: int,
        on_progress: Callable[[int], None] | None,
        /,
    ) -> tuple[float, TableArrays, PathStatistics]: ...
    def cross_validate(
        self,
        strengths: Sequence[float],
        tolerance: float,
        max_loss_ratio: float,
        held_out: list[tuple[Indices, Floats]],
        gap_factors: Floats,
        has_sampling_weights: bool,
        threads: int,
        on_progress: Callable[[int], None] | None,
        /,
    ) -> list[PathStatistics]: ...

class Density:
    def differentiate(
        self, theta: Floats, information: Information, threads: int, /
    ) -> tuple[float, Floats, Floats]: ...

class DensitySource(Protocol):
    parameter_count: int
    row_count: int
    observation_count: float
    design_max_abs: float
    def evaluate(self, points: Floats, /) -> Floats: ...
    def differentiate(self, point: Floats, /) -> tuple[float, Floats, Floats]: ...
    def bound_eta_change(self, step: Floats, point: Floats, /) -> tuple[float, float]: ...

class CallbackDensity(Density):
    def __init__(self, source: DensitySource, /) -> None: ...

def bound_eta_change(density: Density, step: Floats, point: Floats, /) -> tuple[float, float]: ...

class Likelihood(Density):
    exclusive_parameter_count: int
    def __init__(
        self,
        design: Design,
        column_max_abs: Floats,
        offset: Floats | None,
        link: Link,
        successes: Floats,
        trials: Floats | None,
        weights: Floats | None,
        /,
    ) -> None: ...
    def compute_row_terms(self, eta: Floats, /) -> Floats: ...

class ConditionalLikelihood(Density):
    def __init__(self, unconditional: Likelihood, set_offsets: Indices, /) -> None: ...
    def compute_scores(self, theta: Floats, threads: int, /) -> Floats: ...
    def compute_loo(self, thetas: Floats, efficiency: float, threads: int, /) -> Floats: ...
    def compute_set_log_likelihoods(self, thetas: Floats, threads: int, /) -> Floats: ...

def difference_within_sets(
    columns: Floats, set_offsets: Indices, weights: Floats, /
) -> tuple[Floats, Floats]: ...

MAX_LEVELS: int

class Logits(Enum):
    multinomial = 0
    adjacent = 1
    cumulative = 2

class PolytomousModel:
    def __init__(self, logits: Logits, link: Link, levels: int, parallel: bool, /) -> None: ...
    def make_likelihood(
        self,
        design: Design,
        columns: Sequence[Sequence[int]],
        column_max_abs: Floats,
        offset: Floats | None,
        observed: Floats,
        weights: Floats,
        signs: Floats | None,
        /,
    ) -> Likelihood: ...
    def compute_probabilities(self, eta: Floats, signs: Floats | None, /) -> Floats: ...
    def compute_scores(self, eta: Floats, signs: Floats | None, observed: Floats, /) -> Floats: ...
    def compute_jacobian(self, eta: Floats, signs: Floats | None, level: int, /) -> Floats: ...

class Prior: ...

class LinearPrior(Prior):
    def __init__(
        self,
        parameters: int,
        rows: Indices,
        columns: Indices,
        values: Floats,
        centre: Floats,
        densities: Sequence[tuple[str, Sequence[float]]],
        log_jacobian: float,
        /,
    ) -> None: ...
    def differentiate(self, theta: Floats, /) -> tuple[Floats, Floats]: ...
    def minorize(self, theta: Floats, smoothing: float, /) -> LinearPrior: ...
    @staticmethod
    def evaluate_log_mixing_kernel(
        density: tuple[str, Sequence[float]], precision: float, /
    ) -> float: ...

class QuadraticPenalty(Prior):
    def __init__(self, diagonal: Floats, updates: Floats, downdates: Floats, /) -> None: ...

class Jeffreys(Prior):
    def __init__(self, likelihood: Likelihood, /) -> None: ...

# Maximisation.

class OptimizeStatus(Enum):
    converged = 0
    stalled = 1
    failed = 2

class Cholesky:
    size: int
    dense_size: int
    min_pivot: float
    is_singular: bool
    def __init__(self, matrix: Floats, /) -> None: ...
    def matrix(self) -> Floats: ...
    def compute_inverse_factor(self) -> Floats: ...
    def compute_covariance_factor(self, threads: int, /) -> tuple[Floats, Floats | None]: ...

def compute_independent_variances(design: Design, sds: Floats, threads: int, /) -> Floats: ...
def factorize_information(
    likelihood: Likelihood, penalty: QuadraticPenalty | None, theta: Floats, threads: int, /
) -> Cholesky: ...
def estimate_factorization(
    likelihood: Likelihood, penalty: QuadraticPenalty, /
) -> tuple[int, float]: ...

class OptimizeResult:
    point: Floats
    value: float
    information: Cholesky
    status: OptimizeStatus
    iterations: int

class FirthMode:
    point: Floats
    covariance_parts: tuple[Floats, Floats | None]
    value: float
    has_converged: bool
    is_reliable: bool
    iterations: int

class FirthSearch:
    def __init__(
        self,
        likelihood: Likelihood,
        plane: Floats | None,
        min_safe_pivot: float,
        value_tolerance: float,
        threads: int,
        /,
    ) -> None: ...
    def approach_unpenalized_maximum(self, start: Floats, /) -> tuple[Floats, bool]: ...
    def find_local_mode(self, start: Floats, /) -> FirthMode: ...
    def find_highest_mode(
        self, known_modes: list[FirthMode], starts: list[Floats], is_quick: bool, /
    ) -> FirthMode: ...
    def may_have_other_modes(self, point: Floats, covariance_factor: Floats, /) -> bool: ...

firth_outlier_threshold: float

def maximize(
    likelihood: Density, prior: Prior | None, start: Floats, threads: int, /
) -> OptimizeResult: ...
def maximize_matrix_free(
    likelihood: Likelihood,
    penalty: QuadraticPenalty,
    start: Floats,
    max_gradient_count: int,
    threads: int,
    /,
) -> OptimizeResult: ...
def maximize_on_subspace(
    likelihood: Density, prior: Prior | None, origin: Floats, basis: Floats, threads: int, /
) -> OptimizeResult: ...
def compute_submodel_bounds(
    likelihood: Likelihood,
    current: Sequence[int],
    point: Floats,
    moves: Sequence[Sequence[int]],
    threads: int,
    /,
) -> tuple[Floats, list[float]]: ...

# Maximum likelihood with aliasing and separation. A table holds a basis as its rows.

EXTREME_OUTLIER_THRESHOLD: float

class ModelColumns:
    design: Design
    max_abs: Floats
    rounding_errors: Floats
    has_intercept: bool

class ColumnSpace:
    columns: ModelColumns
    parameters: Indices
    retained: Indices
    basis: TableArrays
    null_vectors: TableArrays

class Limit:
    infinite_signs: Floats
    basis: TableArrays
    span: TableArrays
    cone: TableArrays
    interior: Floats
    tolerance: float

type SubsetFit = tuple[float, int, OptimizeResult | None]

class GlmModel:
    def __init__(
        self,
        likelihood: Density,
        max_abs: Floats,
        rounding_errors: Floats,
        has_intercept: bool,
        is_parallel: bool,
        term_by_column: Indices,
        term_groups: list[list[int]],
        /,
    ) -> None: ...
    def fit(
        self,
        start: Floats,
        warm_start: Floats | None,
        needs_expected_information: bool,
        solve_cone: Callable[[TableArrays], tuple[Floats, Mask]],
        threads: int,
        /,
    ) -> tuple[OptimizeResult, bool, ColumnSpace | None, Limit | None]: ...
    def fit_subsets(
        self,
        subsets: Sequence[Sequence[int]],
        start: Floats,
        warm_starts: Sequence[Floats],
        threads: int,
        /,
    ) -> list[SubsetFit | None]: ...
    def fit_initial_point(self, threads: int, /) -> Floats: ...
    def reduce_to_full_rank(self, threads: int, /) -> ColumnSpace | None: ...

class Projections:
    def __init__(
        self,
        design: Design,
        columns: Indices,
        weights: Floats,
        basis: TableArrays,
        error_bounds: Floats,
        threads: int,
        /,
    ) -> None: ...
    @property
    def rows(self) -> Indices: ...
    def compute_limit_signs(self, normals: TableArrays, interior: Floats, /) -> Floats: ...

def compute_min_safe_pivot(rounding_errors: Floats, /) -> float: ...
def compute_row_scales(design: Design, max_abs: Floats, rounding_errors: Floats, /) -> Floats: ...
def find_aliased_columns(
    design: Design, max_abs: Floats, rounding_errors: Floats, has_intercept: bool, threads: int, /
) -> list[int]: ...
def find_extreme_rays(normals: TableArrays, interior: Floats, /) -> TableArrays: ...

# Cluster-robust covariances.

def sum_cluster_scores(
    likelihood: Likelihood,
    theta: Floats,
    covariance_factor: Floats,
    clusters: Indices,
    threads: int,
    is_adjusted: bool,
    /,
) -> tuple[Floats, Floats]: ...
def compute_cluster_scores(
    likelihood: Likelihood,
    theta: Floats,
    covariance_factor: Floats,
    clusters: Indices,
    threads: int,
    /,
) -> tuple[Floats, Floats]: ...
def compute_cluster_totals(
    likelihood: Likelihood,
    theta: Floats,
    covariance_factor: Floats,
    clusters: Indices,
    threads: int,
    includes_information: bool,
    /,
) -> Floats: ...
def sum_leverage_products(
    likelihood: Likelihood,
    theta: Floats,
    covariance_factor: Floats,
    clusters: Indices,
    threads: int,
    /,
) -> Floats: ...
def sum_contrast_moments(
    likelihood: Likelihood,
    theta: Floats,
    covariance_factor: Floats,
    clusters: Indices,
    threads: int,
    contrasts: Floats,
    hypothesis_size: int,
    includes_between: bool,
    /,
) -> tuple[Floats, Floats]: ...

# Posteriors. Draws and other sets of points have a column each.

class SamplingOptions:
    def __init__(
        self,
        sampler: str,
        width: float | None,
        chains: int,
        iterations: int,
        burn: int,
        thin: int,
        seed: int,
        screen: bool,
    ) -> None: ...
    def disable_heuristic(self, name: str, /) -> None: ...

# Each sampler's description, by its name.
MCMC_SAMPLERS: dict[str, str]
SELECTION_SAMPLERS: dict[str, str]

def run_mcmc(
    likelihood: Density,
    prior: Prior,
    mode: Floats,
    precision: Floats,
    options: SamplingOptions,
    draws: Floats,
    threads: int,
    on_progress: Callable[[int], None] | None,
    /,
) -> tuple[str, str, Floats, Indices]: ...
def make_surrogate(
    centre: Floats, gradient: Floats, information: Floats, rows: Likelihood, row_count: int, /
) -> Density: ...
def compute_row_importances(
    rows: Likelihood, centre: Floats, covariance_factor: Floats, min_sd: float, threads: int, /
) -> Floats: ...
def estimate_log_likelihoods(
    rows: Likelihood,
    points: Floats,
    centre: Floats,
    precision: Floats,
    radius: float,
    seed: int,
    threads: int,
    /,
) -> Floats: ...
def run_hierarchical(
    likelihood: Likelihood,
    prior: Prior,
    terms: Sequence[tuple[Indices, int, Floats]],
    covariance_prior: tuple[float, float, float],
    fixed_effects: Floats,
    options: SamplingOptions,
    stores_effects: bool,
    threads: int,
    on_progress: Callable[[int], None] | None,
    /,
) -> tuple[Floats, Floats, list[int], list[int], float, Indices]: ...
def find_bimodal_rows(
    likelihood: Density, prior: Prior, mode: Floats, threads: int, /
) -> tuple[Floats, Floats, Floats, Floats] | None: ...

class Term:
    def __init__(
        self, parameters: Sequence[int], ancestors: Sequence[int], log_odds: float, /
    ) -> None: ...

class ModelSpace:
    def __init__(
        self, fixed: Sequence[int], terms: Sequence[Term], size_log_odds: Sequence[float], /
    ) -> None: ...

def run_reversible_jump(
    likelihood: Likelihood,
    prior: Prior,
    space: ModelSpace,
    start: Floats,
    options: SamplingOptions,
    draws: Floats,
    threads: int,
    on_progress: Callable[[int], None] | None,
    /,
) -> tuple[str, float]: ...
def compute_log_posterior(
    likelihood: Density, prior: Prior | None, points: Floats, threads: int, /
) -> Floats: ...
def compute_row_bounds(
    link: Link, successes: float, failures: float, eta: float, /
) -> tuple[float, float]: ...
def estimate_taylor_terms(
    likelihood: Likelihood, centre: Floats, steps: Floats, /
) -> Floats | None: ...
def compute_negative_hessian(
    likelihood: Density, prior: Prior, theta: Floats, threads: int, /
) -> Floats: ...

class PredictorTransform:
    @staticmethod
    def identity(logits: int, /) -> PredictorTransform: ...
    @staticmethod
    def probabilities(model: Link | PolytomousModel, /) -> PredictorTransform: ...
    @staticmethod
    def slopes(model: Link | PolytomousModel, /) -> PredictorTransform: ...

def draw_threshold_counts(
    link: Link, eta: Floats, shifts: Floats, seed: int, /
) -> NDArray[np.uint16]: ...

class PredictorDraws:
    def __init__(
        self,
        design: Design,
        offset: Floats | None,
        coefficients: Floats,
        threads: int,
        on_progress: Callable[[int], None] | None,
        /,
    ) -> None: ...
    def summarize(
        self, transform: PredictorTransform, probabilities: Sequence[float], /
    ) -> Floats: ...
    def compute_weighted_sums(
        self, transform: PredictorTransform, columns: Design, weights: Floats, /
    ) -> Floats: ...
    def compute_binomial_loo(
        self, link: Link, successes: Floats, trials: Floats, relative_efficiency: float, /
    ) -> Floats: ...
    def compute_polytomous_loo(
        self, model: PolytomousModel, observed: Floats, relative_efficiency: float, /
    ) -> Floats: ...

def draw_polya_gamma(shape: Floats, tilt: Floats, seed: int, /) -> Floats: ...

class HmcWindowStats:
    def __init__(self, *fields: object) -> None: ...

class WarmupStats:
    def __init__(self, *fields: object) -> None: ...

def choose_kernel(stats: WarmupStats, /) -> tuple[int, str, list[int], bool, int]: ...
def draw_random_values(count: int, gamma_shape: float, seed: int, /) -> Floats: ...

# Diagnostics. Draws are (chain, draw, parameter); results are (statistic, parameter), with a
# leading chain axis for the autocorrelation, Geweke and Raftery-Lewis.

MIN_DRAWS_FOR_ESS: int

def compute_bgr(draws: Floats, lengths: list[int], threads: int, /) -> Floats: ...
def compute_ess_mean(draws: Floats, threads: int, /) -> Floats: ...
def compute_mcse(draws: Floats, threads: int, /) -> Floats: ...
def compute_split_rhat(draws: Floats, threads: int, /) -> Floats: ...
def compute_rhat(draws: Floats, normal_scores: Floats, threads: int, /) -> Floats: ...
def compute_ess_bulk(draws: Floats, normal_scores: Floats, threads: int, /) -> Floats: ...
def compute_min_ess(draws: Floats, normal_scores: Floats, threads: int, /) -> Floats: ...
def compute_ess_tail(draws: Floats, threads: int, /) -> Floats: ...
def compute_hpd(draws: Floats, level: float, threads: int, /) -> Floats: ...
def compute_quantiles(draws: Floats, probabilities: Floats, threads: int, /) -> Floats: ...
def compute_autocorrelation(draws: Floats, max_lag: int, threads: int, /) -> Floats: ...
def compute_geweke(draws: Floats, first: float, last: float, threads: int, /) -> Floats: ...
def compute_raftery_lewis(
    draws: Floats, probability: float, precision: float, tolerance: float, threads: int, /
) -> Floats: ...
def compute_basic_diagnostics(draws: Floats, threads: int, /) -> Floats: ...
def summarize_draws(
    draws: Floats, normal_scores: Floats, level: float, threads: int, /
) -> Floats: ...
def psis_loo(values: Floats, are_logs: bool, relative_efficiency: float, /) -> Floats: ...

# Metrics. Empty weights stand for one each.

def get_openmp_thread_limit() -> int: ...
def raise_in_threads(thread_ids: set[int], exception: type[BaseException], /) -> None: ...
def compute_auc(is_event: Mask, scores: Floats, weights: Floats, threads: int, /) -> float: ...
def compute_roc(
    is_event: Mask, scores: Floats, weights: Floats, threads: int, /
) -> tuple[Floats, Floats, Floats, float]: ...
def compute_delong(is_event: Mask, scores: Floats, weights: Floats, /) -> tuple[float, float]: ...
def compute_placements(
    is_event: Mask, scores: Floats, weights: Floats, /
) -> tuple[float, Floats]: ...
def compute_delong_paired(
    is_event: Mask, first: Floats, second: Floats, weights: Floats, threads: int, /
) -> tuple[float, float, float]: ...
def compute_confusion(
    is_event: Mask, scores: Floats, weights: Floats, threshold: float, /
) -> tuple[float, float, float, float]: ...
def compute_calibration(
    is_event: Mask, risks: Floats, weights: Floats, groups: int, threads: int, /
) -> tuple[Floats, float, float]: ...

MAX_CROSSED_EFFECTS: int

type _RandomTerms = list[tuple[Indices, int, Floats]]
type _QuadratureRule = tuple[Floats, Floats]

class MixedModel:
    @staticmethod
    def make_binomial(
        design: Design,
        offset: Floats | None,
        terms: _RandomTerms,
        link: Link,
        successes: Floats,
        failures: Floats,
        /,
    ) -> MixedModel: ...
    @staticmethod
    def make_cumulative(
        design: Design,
        offset: Floats | None,
        terms: _RandomTerms,
        link: Link,
        threshold_count: int,
        lower: Indices,
        upper: Indices,
        weights: Floats,
        /,
    ) -> MixedModel: ...
    def maximize(
        self,
        rule: _QuadratureRule,
        origin: Floats,
        modes: Floats,
        basis: Floats,
        tolerance: float,
        threads: int,
        /,
    ) -> tuple[Floats, float, Floats, Floats, bool, int]: ...
    def compute_information(
        self, rule: _QuadratureRule, point: Floats, modes: Floats, basis: Floats, threads: int, /
    ) -> Floats: ...
    def approximate_information(
        self, point: Floats, modes: Floats, basis: Floats, threads: int, /
    ) -> tuple[Floats, Floats]: ...
    def summarize_effects(
        self, point: Floats, modes: Floats, threads: int, /
    ) -> tuple[list[Floats], Floats]: ...

def compute_mixture_moments(
    link: Link, means: Floats, sds: Floats, order: int, threads: int, /
) -> Floats: ...
