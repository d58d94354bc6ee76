#pragma once

#include <memory>
#include <span>
#include <vector>

#include "priors/normal_density.hpp"
#include "priors/prior.hpp"

namespace logitcore {

// Independent scalar densities on the residuals, the elements of A theta - centre, with A
// sparse. A encodes the units, scales and correlations; with no rows the prior is flat.
class LinearPrior final : public Prior {
 public:
  using Densities = std::vector<std::shared_ptr<const ScalarDensity>>;

  struct Entry {
    Index row;
    Index parameter;
    double value;
  };

  struct Row {
    std::vector<Entry> entries;
    double centre;
    std::shared_ptr<const ScalarDensity> density;
    bool has_normal_density;  // Normal rows avoid the virtual calls.

    bool is_normal() const { return has_normal_density; }
    double compute_residual(const double* theta) const;
    double log_kernel(double residual) const {
      return is_normal() ? NormalDensity().log_kernel(residual) : density->log_kernel(residual);
    }
    double differentiate(double residual) const {
      return is_normal() ? NormalDensity().differentiate(residual)
                         : density->differentiate(residual);
    }
    // Exact only for a smooth density: see `ScalarDensity::approximate_precision`.
    double compute_mean_precision(double residual) const {
      return density->approximate_precision(residual);
    }
  };

  // `centre` and `densities` have an element per row. `log_jacobian` is log |det A|. The prior is
  // flat in any parameters beyond the first `parameter_count`.
  LinearPrior(Index parameter_count, const std::vector<Entry>& entries, VectorView centre,
              const Densities& densities, double log_jacobian);

  double log_density(VectorView theta, ExecutionContext& context) const override;
  double differentiate(VectorView theta, Eigen::Ref<Vector> gradient, Matrix* precision,
                       ExecutionContext& context) const override;
  bool has_exact_precision() const override;
  bool supports_elimination(std::span<const Index> parameters) const override;
  void add_precision(VectorView theta, BorderedMatrix& precision,
                     ExecutionContext& context) const override;
  bool has_heavy_tails() const override { return !has_exact_precision(); }
  const LinearPrior* scale_mixture() const override { return this; }
  double compute_log_ratio(const Vector& theta, Index parameter, double step,
                           ExecutionContext& context) const override;

  Vector compute_residuals(VectorView theta) const;
  // Given its precision, a row is normal. These return the rows' precisions given theta.
  Vector compute_mean_precisions(VectorView theta) const;
  Vector draw_precisions(VectorView theta, Random& random) const;
  // Adds the precision, and the precision times the mean, of the Gaussian with such rows.
  void add_gaussian(VectorView precisions, Matrix& precision, Vector& shift) const;

  // A normal prior whose log density, up to a constant, is a lower bound that is tight where each
  // residual has the magnitude hypot(its value at theta, smoothing). `smoothing` is positive.
  LinearPrior minorize(VectorView theta, double smoothing) const;

  Index parameter_count() const { return std::ssize(entries_by_parameter_); }
  Index row_count() const { return std::ssize(rows_); }
  const Row& row(Index index) const { return rows_[index]; }
  std::span<const Entry> get_entries(Index parameter) const {
    return entries_by_parameter_[parameter];
  }

 private:
  bool store_if_diagonal(const Row& row);
  void sum_normal_precisions();
  void add_row_precisions(VectorView precisions, Matrix& precision) const;

  std::vector<Row> rows_;
  std::vector<std::vector<Entry>> entries_by_parameter_;
  double log_constant_;
  // Most rows are a normal density on a single parameter. These are stored as vectors, which are
  // faster to evaluate.
  Eigen::ArrayXd diagonal_centres_;
  Eigen::ArrayXd diagonal_values_;
  std::vector<Index> general_rows_;
  // The constant precision of all normal rows, in the lower triangle. It is empty unless the rows
  // are so dense that adding them one by one would cost more.
  Matrix normal_precision_;
};

}  // namespace logitcore
