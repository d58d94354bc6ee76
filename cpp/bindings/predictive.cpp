// Each row under each posterior draw.
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "predictive/outcome_draws.hpp"
#include "predictive/predictor_draws.hpp"

namespace logitcore::bindings {
namespace {

// Owns the arrays that a `PredictorDraws` views.
class PyPredictorDraws {
 public:
  PyPredictorDraws(PyDesign design, const std::optional<Vector>& offset, Array<double> coefficients,
                   int thread_count, py::object on_progress)
      : design_(std::move(design)),
        offset_(design_.pad(offset)),
        coefficients_(std::move(coefficients)),
        thread_count_(thread_count),
        on_progress_(std::move(on_progress)) {
    check_argument(coefficients_.ndim() == 3 && coefficients_.shape(0) > 0 &&
                       coefficients_.shape(2) == design_.design.column_count(),
                   "coefficients must have shape (draw, logit, column)");
  }

  Matrix summarize(const PredictorTransform& transform,
                   const std::vector<double>& probabilities) const {
    check_argument(std::ranges::all_of(probabilities, [](double p) { return p >= 0 && p <= 1; }),
                   "probabilities must be in [0, 1]");
    return run(transform.logit_count, summarize_predictions, transform, probabilities);
  }

  Matrix compute_weighted_sums(const PredictorTransform& transform, const PyDesign& columns,
                               const Vector& weights) const {
    check_argument(columns.row_count == design_.row_count, "columns differ in length");
    const Buffer<double> padded = design_.pad(weights);
    return run(transform.logit_count, sum_weighted_outputs, transform, columns.design,
               padded.data());
  }

  Matrix compute_binomial_loo(const Link& link, VectorView successes, VectorView trials,
                              double efficiency) const {
    check_argument(successes.size() == design_.row_count && trials.size() == design_.row_count &&
                       efficiency > 0,
                   "expected one outcome per row");
    return run(1, logitcore::compute_binomial_loo, link, successes, trials, efficiency);
  }

  Matrix compute_polytomous_loo(const PolytomousModel& model, VectorView observed,
                                double efficiency) const {
    check_argument(observed.size() == design_.row_count && efficiency > 0,
                   "expected one outcome per row");
    return run(model.predictor_count(), logitcore::compute_polytomous_loo, model, observed,
               efficiency);
  }

 private:
  // Returns compute(draws, arguments..., context).
  Matrix run(Index logit_count, const auto& compute, const auto&... arguments) const {
    check_argument(logit_count == coefficients_.shape(1), "expected coefficients for each logit");
    const Index columns = coefficients_.shape(0) * logit_count;
    const PredictorDraws draws{.design = design_.design,
                               .row_count = design_.row_count,
                               .offset = get_data_or_null(offset_),
                               .coefficients = Eigen::Map<const Matrix>(
                                   coefficients_.data(), design_.design.column_count(), columns),
                               .logit_count = logit_count};
    const double cost = 8 * design_.entry_count() * static_cast<double>(columns);
    return run_interruptible(
        thread_count_, cost, [&](auto& context) { return compute(draws, arguments..., context); },
        on_progress_);
  }

  PyDesign design_;
  Buffer<double> offset_;
  Array<double> coefficients_;
  int thread_count_;
  py::object on_progress_;
};

// `eta` and `shifts` have a column per draw, and the result a row. Each draw has its own stream.
Array<std::uint16_t> draw_outcomes(const Link& link, MatrixView eta, MatrixView shifts,
                                   std::uint64_t seed) {
  check_argument(shifts.cols() == eta.cols() && shifts.rows() <= UINT16_MAX,
                 "expected at most 65,535 shifts for each draw");
  Array<std::uint16_t> counts({eta.cols(), eta.rows()});
  for (Index draw = 0; draw < eta.cols(); ++draw) {
    Random random(seed, draw);
    draw_threshold_counts(link, std::span(eta.col(draw).data(), eta.rows()),
                          std::span(shifts.col(draw).data(), shifts.rows()), random,
                          counts.mutable_data() + draw * eta.rows());
  }
  return counts;
}

}  // namespace

void bind_predictive(py::module_& module) {
  module.def("draw_threshold_counts", draw_outcomes);
  py::class_<PredictorTransform>(module, "PredictorTransform")
      .def_static("identity", PredictorTransform::identity)
      .def_static("probabilities",
                  py::overload_cast<const Link&>(PredictorTransform::probabilities))
      .def_static("probabilities",
                  py::overload_cast<const PolytomousModel&>(PredictorTransform::probabilities))
      .def_static("slopes", py::overload_cast<const Link&>(PredictorTransform::slopes))
      .def_static("slopes", py::overload_cast<const PolytomousModel&>(PredictorTransform::slopes));
  py::class_<PyPredictorDraws>(module, "PredictorDraws")
      .def(py::init<PyDesign, const std::optional<Vector>&, Array<double>, int, py::object>())
      .def("summarize", &PyPredictorDraws::summarize)
      .def("compute_weighted_sums", &PyPredictorDraws::compute_weighted_sums)
      .def("compute_binomial_loo", &PyPredictorDraws::compute_binomial_loo)
      .def("compute_polytomous_loo", &PyPredictorDraws::compute_polytomous_loo);
}

}  // namespace logitcore::bindings
