// A Metropolis step needs only the sign of the log likelihood ratio minus a threshold. So an
// approximate sum decides whenever its distance from the threshold exceeds its worst-case rounding
// error. Otherwise, and on overflow, the ratio is recomputed in double precision. That also
// rebuilds the cache, which limits the accumulated error.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "density/incremental_likelihood.hpp"
#include "kernels/access.hpp"

namespace logitcore {
namespace {

// The error bound grows with the row count, and the cost of a recomputation with the size of the
// design. Single precision is faster up to this many entries.
constexpr Index max_float32_entries = 400'000;

// Minus the log likelihood is sum softplus(z) - theta' linear, for z = eta and linear = X'y, or
// for z = eta with the successes' signs flipped and linear = 0. Single precision needs the second
// form, whose terms are small; double precision uses the first, which needs no copy of X.
template <class T>
class CachedColumns {
 public:
  static constexpr bool flips_signs = std::is_same_v<T, float>;

  CachedColumns(const GlmLikelihood& likelihood, kernels::BinomialCounts<double> counts)
      : design_(likelihood.design(0)),
        counts_(counts),
        copy_(flips_signs ? likelihood.parameter_count() * counts.row_count : 0),
        l1_norms_(Vector::Zero(likelihood.parameter_count())),
        linear_(l1_norms_) {
    for (Index j = 0; j < likelihood.parameter_count(); ++j) {
      design_.for_each_entry(j, [&](Index row, double value) {
        l1_norms_[j] += std::abs(value);
        if constexpr (flips_signs) {
          copy_[j * counts.row_count + row] = static_cast<T>(sign(row) * value);
        } else {
          linear_[j] += value * counts.successes[row];
        }
      });
    }
  }

  double sign(Index row) const { return flips_signs ? 1 - 2 * counts_.successes[row] : 1; }
  bool is_padding(Index row) const { return counts_.successes[row] == counts_.failures[row]; }
  const T* view_column(Index j, [[maybe_unused]] Scratch<double>& scratch) const {
    if constexpr (flips_signs) {
      return &copy_[j * counts_.row_count];
    } else {
      return design_.view_column(j, scratch);
    }
  }
  double l1_norm(Index j) const { return l1_norms_[j]; }
  double linear(Index j) const { return linear_[j]; }

 private:
  const DesignMatrix& design_;
  kernels::BinomialCounts<double> counts_;
  Buffer<T> copy_;
  Vector l1_norms_;
  Vector linear_;
};

template <class T>
class MixedPrecisionLikelihood final : public IncrementalLikelihood {
 public:
  MixedPrecisionLikelihood(const GlmLikelihood& likelihood, const CachedColumns<T>& columns,
                           Vector& theta, ExecutionContext& context)
      : likelihood_(likelihood),
        columns_(columns),
        theta_(theta),
        context_(context),
        z_(likelihood.row_count()),
        trial_z_(likelihood.row_count()) {
    refresh();
  }

  bool try_steps(std::span<const Step> steps, double threshold) override {
    context_.throw_if_cancelled();
    const Trial trial = evaluate_partial_move(steps, 1);
    if (!(std::abs(trial.change - threshold) > trial.error)) {
      return !(std::isinf(trial.sum) && can_reject_early(steps, threshold)) &&
             decide_exactly(steps, threshold);
    }
    if (trial.change < threshold) return false;

    for (const auto [parameter, step] : steps) {
      const double column_max_abs = likelihood_.column_max_abs()[parameter];
      const double distance = theta_[parameter] - refresh_point_[parameter];
      max_abs_z_ += (std::abs(distance + step) - std::abs(distance)) * column_max_abs;
      // Adding the step to theta rounds too, which matters only when z is as precise as theta.
      const double abs_theta = std::is_same_v<T, double> ? std::abs(theta_[parameter]) : 0;
      max_z_error_ +=
          unit_roundoff * (max_abs_z_ + (3 * std::abs(step) + abs_theta) * column_max_abs);
      theta_[parameter] += step;
    }
    sum_ = trial.sum;
    z_.swap(trial_z_);
    return true;
  }

  void refresh() override {
    const Submodel model = likelihood_.drop_zero_parameters(theta_);
    max_abs_z_ = 0;
    for_each_block(likelihood_.all_rows(), context_, [&](RowRange block) {
      Eigen::Map<Eigen::ArrayXd> eta(workspace_.doubles.reserve(block.count), block.count);
      model.likelihood.predict(model.thetas, block, eta.data());
      max_abs_z_ = std::max(max_abs_z_, eta.abs().maxCoeff());
      for (Index i = 0, row = block.first; i < block.count; ++i, ++row)
        z_[row] = static_cast<T>(columns_.sign(row) * eta[i]);
    });
    for (Index row = likelihood_.row_count() - 1; columns_.is_padding(row); --row)
      z_[row] = padding;
    refresh_point_ = theta_;
    max_z_error_ = unit_roundoff * max_abs_z_;
    sum_ = compute_trial_sum(z_.data(), 0, 0);
  }

 private:
  struct Trial {
    double sum;
    double change;  // in the log likelihood
    double error;   // a bound on that of `change`
  };

  static constexpr double unit_roundoff = std::numeric_limits<T>::epsilon() / 2;
  static constexpr T padding = -1000;

  double compute_trial_sum(const T* source, Index parameter, double step) {
    if (std::abs(step) > std::numeric_limits<T>::max()) return HUGE_VAL;
    return sum_shifted_softplus_(source, columns_.view_column(parameter, workspace_.doubles),
                                 static_cast<T>(step), trial_z_.data(), std::ssize(z_));
  }

  // Evaluates the steps multiplied by `fraction`, and stores the result in `trial_z_`.
  Trial evaluate_partial_move(std::span<const Step> steps, double fraction) {
    const T* source = z_.data();
    double sum = 0, linear = 0, eta_change_l1 = 0, max_abs = max_abs_z_;
    for (const auto [parameter, delta] : steps) {
      const double step = fraction * delta;
      sum = compute_trial_sum(source, parameter, step);
      if (std::isinf(sum)) break;
      source = trial_z_.data();
      linear += step * columns_.linear(parameter);
      eta_change_l1 += std::abs(step) * columns_.l1_norm(parameter);
      max_abs += std::abs(step) * likelihood_.column_max_abs()[parameter];
    }
    // Each step before the last rounds z once more.
    const double intermediate_error =
        unit_roundoff * static_cast<double>(steps.size() - 1) * max_abs * sum;
    return {.sum = sum,
            .change = sum_ - sum + linear,
            .error = compute_error_bound(sum, eta_change_l1) + intermediate_error};
  }

  // The log likelihood is concave, so its decrease over part of a move bounds that over the whole.
  bool can_reject_early(std::span<const Step> steps, double threshold) {
    constexpr double fraction = 0.125;
    const Trial partial = evaluate_partial_move(steps, fraction);
    return partial.change + partial.error < fraction * threshold;
  }

  // With q = softplus' at most min(1, softplus), q |z| at most softplus + 0.28 and softplus'' at
  // most 1/4, and L = `eta_change_l1` the sum of |step x|:
  //   the exponentials in each sum cost    8 sum + 0.28 rows    rounding units,
  //   the products in each sum             1.1 rows + 16,
  //   rounding the moved z                 sum + 0.28 rows + 3 L,
  // and errors of up to `max_z_error_` in z change the difference by at most max_z_error_ L / 4.
  double compute_error_bound(double sum, double eta_change_l1) const {
    const auto row_count = static_cast<double>(z_.size());
    return unit_roundoff * (9 * (sum_ + sum) + 3.1 * row_count + 32 + 3 * eta_change_l1) +
           max_z_error_ * eta_change_l1 / 4;
  }

  bool decide_exactly(std::span<const Step> steps, double threshold) {
    Matrix points = theta_.replicate(1, 2);
    for (const Step& step : steps) points(step.parameter, 1) += step.delta;
    const Submodel model = likelihood_.drop_zero_parameters(points);
    std::array<double, 2> values{};
    model.likelihood.evaluate(model.thetas, values, workspace_, context_);
    const bool accepted = values[1] - values[0] > threshold;
    if (accepted) theta_ = points.col(1);
    refresh();
    return accepted;
  }

  const GlmLikelihood& likelihood_;
  const CachedColumns<T>& columns_;
  Vector& theta_;
  ExecutionContext& context_;
  decltype(kernels::LinearKernels<T>::sum_shifted_softplus) sum_shifted_softplus_ =
      kernels::get_linear_kernels<T>().sum_shifted_softplus;
  Buffer<T> z_;
  Buffer<T> trial_z_;
  Workspace workspace_;
  Vector refresh_point_;
  double sum_ = 0;
  double max_abs_z_ = 0;    // A bound on |z|.
  double max_z_error_ = 0;  // A bound on the error in z.
};

template <class T>
IncrementalLikelihoodFactory make_factory(const GlmLikelihood& likelihood,
                                          kernels::BinomialCounts<double> counts) {
  return [&likelihood, columns = std::make_shared<CachedColumns<T>>(likelihood, counts)](
             Vector& theta, ExecutionContext& context) {
    return std::make_unique<MixedPrecisionLikelihood<T>>(likelihood, *columns, theta, context);
  };
}

}  // namespace

IncrementalLikelihoodFactory make_mixed_precision_factory(const GlmLikelihood& likelihood) {
  const auto counts = likelihood.family().logistic_counts();
  if (!counts || !counts->is_binary) return make_cached_factory(likelihood);
  if (likelihood.row_count() * likelihood.parameter_count() <= max_float32_entries)
    return make_factory<float>(likelihood, *counts);
  // Every step here reads all rows, whereas the cached predictors skip a sparse column's zeros.
  return likelihood.design(0).is_dense() ? make_factory<double>(likelihood, *counts)
                                         : make_cached_factory(likelihood);
}

}  // namespace logitcore
