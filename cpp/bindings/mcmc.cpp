#include <string>
#include <tuple>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/py_sampling_options.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "mcmc/mode_jump_kernel.hpp"
#include "mcmc/run_mcmc.hpp"
#include "subsampling/partition_terms.hpp"
#include "subsampling/surrogate_likelihood.hpp"

namespace py = pybind11;

namespace logitcore::bindings {
namespace {

PySamplingOptions make_options(std::string sampler, std::optional<double> width, Index chain_count,
                               Index iterations, Index burn, Index thin, std::uint64_t seed,
                               bool use_mixed_precision) {
  check_argument(chain_count > 0 && thin > 0 && burn >= 0 && iterations - burn >= thin,
                 "expected chains > 0, thin > 0 and 0 <= burn <= iterations - thin");
  return {{.sampler = std::move(sampler),
           .width = width,
           .chain_count = chain_count,
           .schedule = {.iterations = iterations, .burn = burn, .thin = thin},
           .seed = seed,
           .precision = use_mixed_precision ? Precision::mixed : Precision::full}};
}

using DivergenceCounts = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

// Returns the sampler, the reason for it, the acceptance rates and the divergence counts.
std::tuple<std::string_view, std::string, Vector, DivergenceCounts> sample_into(
    const PyDensity& wrapper, PyPrior prior, const Vector& mode, const Matrix& precision,
    const PySamplingOptions& options, Eigen::Ref<Matrix> draws, int thread_count,
    const py::object& on_progress) {
  for (const Index size : {mode.size(), precision.rows(), precision.cols(), draws.rows()}) {
    wrapper.check_parameter_count(size);
  }
  check_argument(draws.cols() == options.chain_count * options.schedule.draw_count(),
                 "draws must have one column per kept draw");
  DivergenceCounts divergences = DivergenceCounts::Zero(draws.cols());
  const auto sample = [&](ExecutionContext& context) {
    return run_mcmc(*wrapper.make_posterior(prior), mode, precision, options, draws,
                    std::span(divergences.data(), divergences.size()), context);
  };
  // A run always uses a worker thread, since the cost of an iteration is unknown before adaptation.
  const SamplingResult result = run_interruptible(thread_count, HUGE_VAL, sample, on_progress);
  return {result.choice.name, result.choice.reason, result.acceptance_rates,
          std::move(divergences)};
}

// The fields of `ModeJumpKernel::BimodalRows`, or nothing if there is no bimodal row.
using BimodalRowFields = std::optional<std::tuple<Matrix, Vector, Matrix, Vector>>;

BimodalRowFields find_bimodal_rows(const PyDensity& wrapper, PyPrior prior, const Vector& mode,
                                   int thread_count) {
  wrapper.check_parameter_count(mode.size());
  const double cost = 10 * wrapper.estimate_information_cost();
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) -> BimodalRowFields {
    const auto posterior = wrapper.make_posterior(prior);
    const auto kernel = ModeJumpKernel::find(*posterior, mode, {}, context);
    if (!kernel) return {};
    const auto [normals, centres, remainder] = kernel->get_bimodal_rows(mode);
    return std::tuple(normals, centres, remainder.precision, remainder.shift);
  });
}

Vector compute_log_posterior(const PyDensity& wrapper, PyPrior prior, MatrixView thetas,
                             int thread_count) {
  wrapper.check_parameter_count(thetas.rows());
  const double cost = wrapper.estimate_gradient_cost() * static_cast<double>(thetas.cols());
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    return evaluate_in_parallel(*wrapper.make_posterior(prior), thetas, context);
  });
}

Matrix compute_negative_hessian(const PyDensity& wrapper, PyPrior prior, const Vector& theta,
                                int thread_count) {
  wrapper.check_parameter_count(theta.size());
  const double cost = wrapper.estimate_information_cost() * static_cast<double>(theta.size());
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    return wrapper.make_posterior(prior)->compute_negative_hessian(theta, context);
  });
}

// A quadratic plus the first `row_count` rows of a likelihood, which are copied.
struct PySurrogate final : PyDensity {
  PySurrogate(const Vector& centre, const Vector& gradient, const Matrix& information,
              const PyLikelihood& rows, Index row_count)
      : surrogate(centre, {.value = 0, .gradient = gradient, .information = information},
                  std::make_unique<GatheredRows>(rows.likelihood,
                                                 RowRange{.first = 0, .count = row_count}),
                  row_count, rows.likelihood.traits()) {}

  const LogDensity& density() const override { return surrogate; }

  SurrogateLikelihood surrogate;
};

std::unique_ptr<PyDensity> make_surrogate(const Vector& centre, const Vector& gradient,
                                          const Matrix& information, const PyLikelihood& rows,
                                          Index row_count) {
  for (const Index size : {centre.size(), gradient.size(), information.rows(), information.cols()})
    rows.check_parameter_count(size);
  check_argument(row_count >= 0 && row_count <= rows.design.row_count, "row_count is out of range");
  return std::make_unique<PySurrogate>(centre, gradient, information, rows, row_count);
}

Vector compute_importances(const PyLikelihood& rows, const Vector& centre,
                           const Matrix& covariance_factor, double min_sd, int thread_count) {
  for (const Index size : {centre.size(), covariance_factor.rows(), covariance_factor.cols()})
    rows.check_parameter_count(size);
  Vector importances = run_interruptible(
      thread_count, rows.estimate_information_cost(), [&](ExecutionContext& context) {
        return compute_row_importances(rows.likelihood, centre, covariance_factor, min_sd, context);
      });
  importances.conservativeResize(rows.design.row_count);
  return importances;
}

Vector estimate_likelihoods(const PyLikelihood& rows, MatrixView points, const Vector& centre,
                            const Matrix& precision, double radius, std::uint64_t seed,
                            int thread_count) {
  for (const Index size : {points.rows(), centre.size(), precision.rows(), precision.cols()})
    rows.check_parameter_count(size);
  const SubsamplingOptions defaults;
  const EstimateOptions options{.max_row_bound = defaults.max_row_rate,
                                .random_row_cost = defaults.random_row_cost,
                                .seed = seed};
  const Ellipsoid region{.centre = centre, .precision = precision, .radius = radius};
  return run_interruptible(thread_count, HUGE_VAL, [&](ExecutionContext& context) {
    return estimate_log_likelihoods(rows.likelihood, points, region, options, context);
  });
}

}  // namespace

void bind_mcmc(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<PySamplingOptions> options(module, "SamplingOptions");
  options.def(py::init(&make_options), "sampler"_a, "width"_a, "chains"_a, "iterations"_a, "burn"_a,
              "thin"_a, "seed"_a, "screen"_a);
  bind_ablation(module, options);
  module.attr("MCMC_SAMPLERS") = describe_samplers(get_mcmc_table());
  module.def("run_mcmc", sample_into);
  module.def("make_surrogate", make_surrogate);
  module.def("compute_row_importances", compute_importances);
  module.def("estimate_log_likelihoods", estimate_likelihoods);
  module.def("find_bimodal_rows", find_bimodal_rows);
  module.def("compute_log_posterior", compute_log_posterior);
  module.def("compute_negative_hessian", compute_negative_hessian);
}

}  // namespace logitcore::bindings
