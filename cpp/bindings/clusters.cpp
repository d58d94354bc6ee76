#include <utility>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "inference/cluster_robust.hpp"

namespace logitcore::bindings {
namespace {

// Validates the arguments, and returns a `ClusterRobust` method's result for `options`.
template <auto method>
auto run_over_clusters(const PyLikelihood& wrapper, const Vector& theta,
                       const Matrix& covariance_factor, const Array<Index>& clusters,
                       int thread_count, const auto&... options) {
  wrapper.check_parameter_count(theta.size());
  wrapper.check_parameter_count(covariance_factor.rows());
  const auto codes = view_array(clusters);
  check_argument(covariance_factor.cols() > 0, "expected a covariance of positive rank");
  check_argument(clusters.size() == wrapper.design.row_count, "expected a cluster code per row");
  check_indices(codes, clusters.size(), "expected a cluster code per row, below the row count");
  const double cost = 16 * wrapper.estimate_information_cost();
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    const ClusterRobust robust(wrapper.likelihood, theta, covariance_factor, codes, context);
    return (robust.*method)(options..., context);
  });
}

auto sum_cluster_scores(const PyLikelihood& wrapper, const Vector& theta,
                        const Matrix& covariance_factor, const Array<Index>& clusters,
                        int thread_count, bool is_adjusted) {
  auto sums = run_over_clusters<&ClusterRobust::sum_scores>(wrapper, theta, covariance_factor,
                                                            clusters, thread_count, is_adjusted);
  return std::pair(std::move(sums.score_products), std::move(sums.single_cluster_projector));
}

auto compute_cluster_scores(const PyLikelihood& wrapper, const Vector& theta,
                            const Matrix& covariance_factor, const Array<Index>& clusters,
                            int thread_count) {
  auto result = run_over_clusters<&ClusterRobust::compute_scores>(wrapper, theta, covariance_factor,
                                                                  clusters, thread_count);
  return std::pair(std::move(result.scores), std::move(result.single_cluster_projector));
}

Matrix compute_cluster_totals(const PyLikelihood& wrapper, const Vector& theta,
                              const Matrix& covariance_factor, const Array<Index>& clusters,
                              int thread_count, bool includes_information) {
  return run_over_clusters<&ClusterRobust::compute_totals>(
      wrapper, theta, covariance_factor, clusters, thread_count, includes_information);
}

Matrix sum_leverage_products(const PyLikelihood& wrapper, const Vector& theta,
                             const Matrix& covariance_factor, const Array<Index>& clusters,
                             int thread_count) {
  return run_over_clusters<&ClusterRobust::sum_leverage_products>(wrapper, theta, covariance_factor,
                                                                  clusters, thread_count);
}

auto sum_contrast_moments(const PyLikelihood& wrapper, const Vector& theta,
                          const Matrix& covariance_factor, const Array<Index>& clusters,
                          int thread_count, const Matrix& contrasts, Index hypothesis_size,
                          bool includes_between) {
  check_argument(contrasts.rows() == covariance_factor.cols() && hypothesis_size > 0 &&
                     contrasts.cols() % hypothesis_size == 0,
                 "contrasts must have a row per column of covariance_factor, and a multiple of "
                 "hypothesis_size columns");
  auto moments = run_over_clusters<&ClusterRobust::sum_contrast_moments>(
      wrapper, theta, covariance_factor, clusters, thread_count, contrasts, hypothesis_size,
      includes_between);
  return std::pair(std::move(moments.within), std::move(moments.between));
}

}  // namespace

void bind_clusters(py::module_& module) {
  module.def("sum_cluster_scores", sum_cluster_scores);
  module.def("compute_cluster_scores", compute_cluster_scores);
  module.def("compute_cluster_totals", compute_cluster_totals);
  module.def("sum_leverage_products", sum_leverage_products);
  module.def("sum_contrast_moments", sum_contrast_moments);
}

}  // namespace logitcore::bindings
