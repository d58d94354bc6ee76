// A density whose values come from Python, such as a sum over the partitions of a table.
#include <algorithm>
#include <tuple>
#include <utility>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"

namespace logitcore::bindings {
namespace {

// `source` implements `DensitySource` in _core.pyi. Each call acquires the GIL.
class CallbackDensity final : public LogDensity {
 public:
  explicit CallbackDensity(py::object source)
      : source_(std::move(source)),
        parameter_count_(source_.attr("parameter_count").cast<Index>()),
        traits_{.row_count = source_.attr("row_count").cast<Index>(),
                .observation_count = source_.attr("observation_count").cast<double>(),
                .gradient_cost = call_cost,
                .gram_cost = 0,
                .design_max_abs = source_.attr("design_max_abs").cast<double>()} {}

  Index parameter_count() const override { return parameter_count_; }
  DensityTraits traits() const override { return traits_; }

  void evaluate(MatrixView points, std::span<double> values, Workspace& /*workspace*/,
                ExecutionContext& /*context*/) const override {
    const py::gil_scoped_acquire gil;
    const auto result = source_.attr("evaluate")(Matrix(points)).cast<Vector>();
    check_argument(result.size() == points.cols(), "expected one value per point");
    std::copy_n(result.data(), result.size(), values.begin());
  }

  Derivatives differentiate(VectorView point, DerivativeOrder order,
                            ExecutionContext& /*context*/) const override {
    const py::gil_scoped_acquire gil;
    auto [value, gradient, information] =
        source_.attr("differentiate")(Vector(point)).cast<std::tuple<double, Vector, Matrix>>();
    check_argument(gradient.size() == parameter_count_ && information.rows() == parameter_count_ &&
                       information.cols() == parameter_count_,
                   "expected a derivative per parameter");
    return {.value = value,
            .gradient = std::move(gradient),
            .information = order == DerivativeOrder::second ? std::move(information) : Matrix()};
  }

  EtaChange bound_eta_change(VectorView step, VectorView point) const override {
    const py::gil_scoped_acquire gil;
    const auto [all_rows, unsaturated_rows] =
        source_.attr("bound_eta_change")(Vector(step), Vector(point))
            .cast<std::pair<double, double>>();
    return {.all_rows = all_rows, .unsaturated_rows = unsaturated_rows};
  }

 private:
  // It exceeds the cost of any factorisation, so Newton's method never reuses an information.
  static constexpr double call_cost = 1e15;

  py::object source_;
  Index parameter_count_;
  DensityTraits traits_;
};

struct PyCallbackDensity final : PyDensity {
  explicit PyCallbackDensity(py::object source) : callback(std::move(source)) {}

  const LogDensity& density() const override { return callback; }
  // A cost of 0 keeps the calls on the caller's thread, which receives KeyboardInterrupt.
  double estimate_gradient_cost() const override { return 0; }
  double estimate_information_cost() const override { return 0; }

  CallbackDensity callback;
};

}  // namespace

void bind_callback_density(py::module_& module) {
  py::class_<PyCallbackDensity, PyDensity>(module, "CallbackDensity").def(py::init<py::object>());
  module.def("bound_eta_change",
             [](const PyDensity& self, const Vector& step, const Vector& point) {
               self.check_parameter_count(step.size());
               self.check_parameter_count(point.size());
               const EtaChange change = self.density().bound_eta_change(step, point);
               return std::pair(change.all_rows, change.unsaturated_rows);
             });
}

}  // namespace logitcore::bindings
