// Paths of the lasso and the elastic net, and their cross-validation.
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "bindings/sparse_arrays.hpp"
#include "regularization/solve_path.hpp"

namespace logitcore::bindings {
namespace {

struct PyPathProblem {
  PathProblem problem;
  Outcomes outcomes;

  // A bound, which makes all but the smallest problems interruptible.
  double estimate_cost(std::size_t strength_count) const {
    return 100 * static_cast<double>((strength_count + 1) * problem.predictor_count) *
           problem.design.entry_count();
  }
};

// `coordinates` has the columns (factor, lower, upper, start). `level_count` is 0 if binomial.
PyPathProblem make_path_problem(const PyDesign& design, const Converted<Index>& term_indices,
                                bool has_intercept, const std::optional<Vector>& offset,
                                const Link& link, const Matrix& weights, const Vector& levels,
                                Index level_count, double l1_ratio, const Matrix& coordinates,
                                const TableArrays& constraints) {
  const bool is_binomial = level_count == 0;
  check_argument(is_binomial || (level_count >= 2 && level_count <= kernels::max_levels),
                 "level_count must be 0, or between 2 and MAX_LEVELS");
  check_argument(weights.rows() == design.row_count && weights.cols() == (is_binomial ? 2 : 1) &&
                     levels.size() == (is_binomial ? 0 : design.row_count),
                 "expected one outcome per row");
  check_argument(
      coordinates.cols() == 4 && (coordinates.col(1).array() <= coordinates.col(2).array()).all(),
      "expected a factor, ordered bounds and a start per coordinate");
  PathProblem problem{.design = design.design,
                      .columns = {},
                      .column_norms = {},
                      .term_indices = copy_to_vector(term_indices),
                      .offset = design.pad(offset),
                      .has_intercept = has_intercept,
                      .predictor_count = is_binomial ? 1 : level_count,
                      .l1_ratio = l1_ratio,
                      .factors = coordinates.col(0),
                      .lower = coordinates.col(1),
                      .upper = coordinates.col(2),
                      .start = coordinates.col(3),
                      .constraints = read_table(constraints)};
  const Index count = problem.coefficient_count() + problem.constraints.row_count();
  check_argument(problem.column_count() > 0 && count == problem.coordinate_count() &&
                     count == problem.constraints.column_count,
                 "expected a coordinate per coefficient and per constraint");
  const auto is_term = [&](Index index) { return index >= -1 && index < problem.column_count(); };
  check_argument(term_indices.size() == problem.column_count() &&
                     std::ranges::all_of(problem.term_indices, is_term),
                 "expected a term index per column");
  const py::gil_scoped_release release;
  problem.columns = view_columns(problem.design);
  problem.column_norms = compute_column_norms(problem.columns);
  return {.problem = std::move(problem), .outcomes = {link, weights, levels, level_count}};
}

py::tuple write_statistics(const PathStatistics& statistics) {
  return py::make_tuple(statistics.log_likelihoods, statistics.selected_counts,
                        statistics.iteration_counts, statistics.has_converged);
}

py::tuple solve_strengths(const PyPathProblem& self, const std::vector<double>& strengths,
                          double tolerance, int thread_count, const py::object& on_progress) {
  const auto work = [&](ExecutionContext& context) {
    return solve_path(self.problem, self.outcomes, strengths, tolerance, context);
  };
  const PathResult result =
      run_interruptible(thread_count, self.estimate_cost(strengths.size()), work, on_progress);
  return py::make_tuple(result.max_lasso_strength, write_table(result.points),
                        write_statistics(result.statistics));
}

// Each of `held_out` is a fold's rows and their weights.
py::list validate_strengths(const PyPathProblem& self, const std::vector<double>& strengths,
                            double tolerance, double max_loss_ratio, const py::list& held_out,
                            Vector gap_factors, bool has_sampling_weights, int thread_count,
                            const py::object& on_progress) {
  check_argument(gap_factors.size() == self.problem.column_count(),
                 "expected one gap factor per column");
  std::vector<Fold> folds;
  for (const py::handle item : held_out) {
    const auto pair = item.cast<py::tuple>();
    const Fold& fold =
        folds.emplace_back(Fold{.rows = copy_to_vector(pair[0].cast<Converted<Index>>()),
                                .weights = pair[1].cast<Matrix>()});
    check_indices(fold.rows, self.outcomes.row_count(), "row index out of range");
    check_argument(fold.weights.rows() == std::ssize(fold.rows) &&
                       fold.weights.cols() == self.outcomes.weight_column_count() &&
                       fold.weights.sum() < self.outcomes.total_weight(),
                   "expected a weight per held-out row and outcome, and some training rows");
  }
  const FoldScaling scaling{.gap_factors = std::move(gap_factors),
                            .has_sampling_weights = has_sampling_weights};
  const auto work = [&](ExecutionContext& context) {
    return cross_validate_path(self.problem, self.outcomes, folds, scaling, strengths, tolerance,
                               max_loss_ratio, context);
  };
  const double cost = self.estimate_cost(strengths.size() * folds.size());
  py::list results;
  for (const PathStatistics& statistics : run_interruptible(thread_count, cost, work, on_progress))
    results.append(write_statistics(statistics));
  return results;
}

}  // namespace

void bind_regularization(const py::module_& module) {
  py::class_<PyPathProblem>(module, "PathProblem")
      .def(py::init(&make_path_problem))
      .def("solve", solve_strengths)
      .def("cross_validate", validate_strengths);
}

}  // namespace logitcore::bindings
