#include "fitting/fit_model.hpp"

#include <utility>

#include "fitting/constraint_matrix.hpp"
#include "fitting/gram_factor.hpp"
#include "fitting/preconditioning.hpp"
#include "fitting/pure_cells.hpp"

namespace logitcore {
namespace {

constexpr int max_preconditioning_rounds = 8;
constexpr int searches_per_round = 20;

// Whether a search has proved that the maximum exists, and found it accurately.
bool is_accurate_maximum(const OptimizeResult& search, const GlmModel& model) {
  return search.status == OptimizeStatus::converged &&
         search.information.min_pivot() > model.get_precision().compute_min_safe_pivot();
}

// Whether a search stayed at `start`, with an information that is not lost to rounding.
bool is_stationary(const OptimizeResult& search, const Vector& start) {
  constexpr double min_pivot = 1e-12;  // It leaves the standard errors about four digits.
  constexpr double max_step = 1e-7;
  return search.status != OptimizeStatus::failed && search.information.min_pivot() > min_pivot &&
         (search.point - start).lpNorm<Eigen::Infinity>() < max_step;
}

// Whether each direction has a constraint to itself, so that no combination of them is aliased.
bool has_unit_normals(const SparseMatrix& cone) {
  Mask has_normal(cone.column_count);
  for (Index k = 0; k < cone.row_count(); ++k) {
    if (cone.count_entries(k) == 1) has_normal[cone.indices[cone.offsets[k]]] = 1;
  }
  return std::ranges::count(has_normal, 0) == 0;
}

void use_expected_information(const GlmModel& model, OptimizeResult& search,
                              ExecutionContext& context) {
  BorderedMatrix information = model.likelihood()
                                   .make_information_function(Information::expected)
                                   .differentiate(search.point, context)
                                   .information;
  // It is undefined if cumulative probabilities cross.
  if (!information.has_nan())
    search.information = BorderedCholesky(std::move(information), context);
}

// Maximises a likelihood of full rank. It alternates between two explanations of a failed search:
// further separation, and very uneven weights.
class RetryLoop {
 public:
  RetryLoop(const GlmModel& model, std::shared_ptr<const OutcomeConstraints> constraints,
            Vector start, const FitOptions& options, ExecutionContext& context)
      : model_(model),
        start_(std::move(start)),
        options_(options),
        context_(context),
        separation_search_(model, std::move(constraints), options.solve_cone, context),
        current_(Reparameterization::select_parameters(model, list_indices(start_.size()))) {}

  // Fits the limit of `candidates` if that is sure to be identified, which needs no test of the
  // model's rank. Returns whether the fit is complete.
  bool try_limit(const Mask& candidates) {
    std::optional<Separation> found = separation_search_.find(candidates, Vector());
    if (found && has_unit_normals(found->cone)) fit_limit(std::move(*found));
    return converged_;
  }

  // `search` is that of the model, if there was one.
  FitResult run(Mask candidates, std::optional<OptimizeResult> search) && {
    if (search && search->status != OptimizeStatus::failed) {
      search_ = std::move(*search);
      iteration_count_ = search_.iteration_count;
    } else if (!limit_ && !separate(std::move(candidates), Vector())) {
      restart(start_);
    }
    Vector point = search_.point;
    for (int round = 0; !converged_ && round < max_preconditioning_rounds;) {
      const Vector guess = current_.to_outer(point);
      candidates = limit_ ? limit_->separation.is_separated : Mask();
      separation_search_.add_extreme_constraints(guess, candidates);
      if (separate(std::move(candidates), guess)) {
        point = search_.point;
      } else if (!accept_stationary_point(point)) {
        point = search_preconditioned(point);
        ++round;
      }
    }
    return build_result();
  }

 private:
  OptimizeResult run_newton(const GlmModel& model, Vector start) {
    OptimizeResult search = maximize(model.density(), std::move(start), context_);
    iteration_count_ += search.iteration_count;
    return search;
  }

  void restart(VectorView start) {
    const GlmModel& model = current_.model;
    search_ = run_newton(model, current_.to_inner(start));
    if (search_.status == OptimizeStatus::failed && model.is_binomial())
      search_ = run_newton(model, fit_initial_point(model, context_));
    converged_ = is_accurate_maximum(search_, model);
  }

  // Fits the limit, if more of `candidates` are separable than are known to be.
  bool separate(Mask candidates, const Vector& guess) {
    if (std::ranges::count(candidates, 1) == separated_count_) return false;
    std::optional<Separation> found = separation_search_.find(std::move(candidates), guess);
    if (!found || std::ranges::count(found->is_separated, 1) <= separated_count_) return false;
    fit_limit(std::move(*found));
    return true;
  }

  void fit_limit(Separation separation) {
    separated_count_ = std::ranges::count(separation.is_separated, 1);
    FamilyLimit limit = separation_search_.compute_limit(separation);
    current_ = Reparameterization::select_parameters(
        model_.restrict_to_limit(limit),
        list_complement(separation.pivots, model_.parameter_count()));
    if (current_.model.parameter_count() == 0 && current_.model.family().observation_count() == 0) {
      search_ = {.point = {}, .value = 0, .information = {}, .status = {}, .iteration_count = 0};
      converged_ = true;
    } else {
      restart(start_ - combine_vectors(separation.span, separation.compute_coordinates(start_)));
    }
    limit_ = {.separation = std::move(separation),
              .infinite_signs = std::move(limit.infinite_signs),
              .basis = {}};
  }

  // An outlier can couple two logits' slopes, which no change of the columns resolves.
  bool accept_stationary_point(const Vector& point) {
    const GlmModel& model = current_.model;
    if (model.is_binomial() ||
        model.likelihood().traits().design_max_abs <= extreme_outlier_threshold)
      return false;
    OptimizeResult search = run_newton(model, point);
    converged_ = is_stationary(search, point);
    if (converged_) search_ = std::move(search);
    return converged_;
  }

  // Returns the last point, in the current coordinates if the search has not converged.
  Vector search_preconditioned(const Vector& point) {
    Reparameterization preconditioned = precondition(current_.model, point, context_);
    OptimizeResult search = run_newton(preconditioned.model, preconditioned.to_inner(point));
    for (int k = 1; k < searches_per_round && search.status == OptimizeStatus::stalled; ++k)
      search = run_newton(preconditioned.model, search.point);
    converged_ = is_accurate_maximum(search, preconditioned.model);
    if (!converged_) return preconditioned.to_outer(search.point);
    current_ = current_.compose(std::move(preconditioned));
    search_ = std::move(search);
    is_preconditioned_ = true;
    return search_.point;
  }

  FitResult build_result() {
    if (options_.needs_expected_information && search_.point.size() > 0)
      use_expected_information(current_.model, search_, context_);
    search_.iteration_count = iteration_count_;
    std::optional<ColumnSpace> space;
    if (limit_) {
      search_.point = current_.to_outer(search_.point);
      limit_->basis = std::move(current_.basis);
    } else if (is_preconditioned_) {
      space = {.working = std::move(current_),
               .null_vectors = {.column_count = model_.parameter_count()}};
    }
    return {.space = std::move(space),
            .limit = std::move(limit_),
            .rank = model_.parameter_count(),
            .search = std::move(search_),
            .converged = converged_};
  }

  const GlmModel& model_;
  Vector start_;
  const FitOptions& options_;
  ExecutionContext& context_;
  SeparationSearch separation_search_;
  std::optional<Limit> limit_;
  Index separated_count_ = 0;
  Reparameterization current_;  // The model, or its limit.
  OptimizeResult search_{};     // Of `current_`: the accepted search, or else the first.
  int iteration_count_ = 0;
  bool converged_ = false;
  bool is_preconditioned_ = false;
};

}  // namespace

FitResult fit_model(const GlmModel& model, const FitOptions& options, ExecutionContext& context) {
  const ModelColumns& columns = model.columns();
  auto constraints = std::make_shared<OutcomeConstraints>(model.family().list_constraints());
  Mask candidates;
  if (model.conditional() == nullptr)
    candidates = find_pure_cells(columns, options.term_groups, *constraints, context);

  // Most fits need one search, which also proves that there is neither aliasing nor separation.
  std::optional<OptimizeResult> search;
  if (candidates.empty() && columns.count() <= columns.row_count) {
    search = maximize(model.density(),
                      options.warm_start.size() > 0 ? options.warm_start : options.start, context,
                      columns.precision.compute_min_safe_pivot());
    if (is_accurate_maximum(*search, model)) {
      if (options.needs_expected_information) use_expected_information(model, *search, context);
      return {.space = std::nullopt,
              .limit = std::nullopt,
              .rank = model.parameter_count(),
              .search = std::move(*search),
              .converged = true};
    }
  }

  RetryLoop loop(model, constraints, options.start, options, context);
  const bool is_complete = !candidates.empty() && loop.try_limit(candidates);
  std::optional<ColumnSpace> space =
      is_complete ? std::nullopt : reduce_to_full_rank(model, context);
  if (!space) return std::move(loop).run(std::move(candidates), std::move(search));

  Reparameterization& working = space->working;
  FitResult result = RetryLoop(working.model, std::move(constraints),
                               working.to_inner(options.start), options, context)
                         .run(std::move(candidates), std::nullopt);
  if (result.space) working = working.compose(std::move(result.space->working));
  result.space = std::move(space);
  return result;
}

Vector fit_initial_point(const GlmModel& model, ExecutionContext& context) {
  const ModelColumns& columns = model.columns();
  Vector ones = Vector::Zero(columns.matrix.row_count());
  ones.head(columns.row_count).setOnes();
  const ConstraintMatrix matrix(columns.matrix, ones);
  const GramFactor factor(matrix.compute_gram(context),
                          Vector::Constant(columns.count(), Cholesky::pivot_floor),
                          Vector::Zero(columns.count()), context);
  const auto solve_least_squares = [&](const Vector& eta) {
    return factor.solve(matrix.multiply_transpose(eta, context), factor.position_count(), context);
  };
  Vector offset = Vector::Zero(ones.size());
  if (const double* values = model.likelihood().offset()) offset = Vector::Map(values, ones.size());
  Vector point = solve_least_squares(-offset);
  if (model.conditional() != nullptr) return point;
  offset += matrix.multiply(point, context);
  const double intercept = model.family().compute_null_intercept(offset.head(columns.row_count));
  return point + solve_least_squares(intercept * ones);
}

}  // namespace logitcore
