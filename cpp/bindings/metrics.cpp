#include <span>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "metrics/calibration.hpp"
#include "metrics/roc.hpp"

namespace logitcore::bindings {
namespace {

using Mask = Array<bool>;
using Column = Array<double>;

constexpr double operations_per_row = 50;

std::span<const double> view_column(const Mask& is_event, const Column& column) {
  check_argument(column.size() == is_event.size(),
                 "scores and weights must have the same length as is_event");
  return view_array(column);
}

// Returns metric(context, rows), computed without the GIL. Empty `weights` mean unit weights.
auto run_metric(const Mask& is_event, const Column& scores, const Column& weights, int threads,
                const auto& metric) {
  const ScoredRows rows{
      .is_event = view_array(is_event),
      .scores = view_column(is_event, scores),
      .weights = weights.size() == 0 ? std::span<const double>() : view_column(is_event, weights)};
  return run_interruptible(threads, operations_per_row * static_cast<double>(rows.size()),
                           [&](ExecutionContext& context) { return metric(context, rows); });
}

Column to_array(const std::vector<double>& values) {
  return Column(std::ssize(values), values.data());
}

auto evaluate_auc(const Mask& is_event, const Column& scores, const Column& weights, int threads) {
  return run_metric(is_event, scores, weights, threads, compute_auc);
}

auto evaluate_roc(const Mask& is_event, const Column& scores, const Column& weights, int threads) {
  const RocCurve curve = run_metric(is_event, scores, weights, threads, compute_roc);
  return py::make_tuple(to_array(curve.false_positive_rates), to_array(curve.true_positive_rates),
                        to_array(curve.thresholds), curve.auc);
}

auto evaluate_delong(const Mask& is_event, const Column& scores, const Column& weights) {
  return run_metric(is_event, scores, weights, 1,
                    [](auto&, auto& rows) { return compute_delong(rows); });
}

auto evaluate_placements(const Mask& is_event, const Column& scores, const Column& weights) {
  const Placements placements = run_metric(
      is_event, scores, weights, 1, [](auto&, auto& rows) { return compute_placements(rows); });
  return py::make_tuple(placements.mean, to_array(placements.by_row));
}

auto evaluate_delong_paired(const Mask& is_event, const Column& first, const Column& second,
                            const Column& weights, int threads) {
  const auto second_scores = view_column(is_event, second);
  return run_metric(is_event, first, weights, threads, [&](auto& context, auto& rows) {
    return compute_delong_paired(context, rows, second_scores);
  });
}

auto evaluate_confusion(const Mask& is_event, const Column& scores, const Column& weights,
                        double threshold) {
  const auto count = [=](auto&, auto& rows) { return compute_confusion(rows, threshold); };
  const auto [negative, positive] = run_metric(is_event, scores, weights, 1, count);
  return py::make_tuple(positive.events, positive.non_events, negative.events, negative.non_events);
}

auto evaluate_calibration(const Mask& is_event, const Column& risks, const Column& weights,
                          Index group_count, int threads) {
  const auto result = run_metric(is_event, risks, weights, threads, [=](auto& context, auto& rows) {
    return compute_calibration(context, rows, group_count);
  });
  std::vector<double> table;
  for (const auto& [min_risk, max_risk, observed, expected] : result.groups) {
    table.insert(table.end(), {min_risk, max_risk, observed.events, observed.non_events,
                               expected.events, expected.non_events});
  }
  return py::make_tuple(to_array(table).reshape({-1, 6}), result.brier, result.log_loss);
}

}  // namespace

void bind_metrics(py::module_& module) {
  module.def("compute_auc", evaluate_auc);
  module.def("compute_roc", evaluate_roc);
  module.def("compute_delong", evaluate_delong);
  module.def("compute_placements", evaluate_placements);
  module.def("compute_delong_paired", evaluate_delong_paired);
  module.def("compute_confusion", evaluate_confusion);
  module.def("compute_calibration", evaluate_calibration);
}

}  // namespace logitcore::bindings
