// A log likelihood near a centre, from each row's Taylor series.
//
// The quadratic comes from the gradient and the information. The rest is small, so single
// precision suffices at any number of rows, and it needs no exponential. Opposite steps differ only
// in the sign of the odd powers, so one pass gives both.
#include <algorithm>
#include <cmath>
#include <limits>

#include "density/glm_likelihood.hpp"
#include "density/row_segments.hpp"

namespace logitcore {
namespace {

using kernels::series_length;
using kernels::series_radius;

class RowSeries final : public TaylorApproximation {
 public:
  RowSeries(const GlmLikelihood& likelihood, const RowExpansion& expansion, const Vector& centre,
            ExecutionContext& context)
      : likelihood_(likelihood),
        segment_count_(
            count_row_segments(likelihood.row_count(), likelihood.estimate_gradient_cost())),
        limits_(expansion.limits),
        centre_(centre),
        centre_derivatives_(likelihood.differentiate(centre, Information::observed, context)),
        padded_size_(kernels::pad_count(centre.size())),
        storage_(padded_size_ * centre.size()),
        information_({.data = storage_.data(), .count = centre.size(), .stride = padded_size_}),
        series_(series_length * likelihood.row_count()) {
    Matrix::Map(storage_.data(), padded_size_, centre.size()).topRows(centre.size()) =
        centre_derivatives_.information.selfadjointView<Eigen::Lower>();
    const auto expand_block = [&](RowRange block, Scratch<double>& scratch, double* total) {
      double* eta = scratch.reserve(block.count);
      likelihood.predict(centre, block, eta);
      *total += expansion.expand(block, eta, &series_[series_length * block.first]);
    };
    total_bound_ = sum_over_blocks(likelihood.row_count(), 400, 1, context, expand_block)[0];
  }

  bool is_accurate() const { return std::isfinite(total_bound_); }

  void estimate(MatrixView points, std::span<Estimate> out, Workspace& workspace,
                ExecutionContext& context) const override {
    const Index count = points.cols();
    double* memory = workspace.doubles.reserve(2 * padded_size_ * count);
    auto products = Matrix::Map(memory, padded_size_, count);
    auto steps = Matrix::Map(memory + products.size(), points.rows(), count);
    steps = points.colwise() - centre_;
    information_.multiply({.first = 0, .count = padded_size_}, view_vectors(steps), nullptr,
                          view_vectors(products));
    const Eigen::MatrixXf float_steps = steps.cast<float>();
    Matrix remainders(3, count);
    sum_over_segments(likelihood_.row_count(), segment_count_, remainders, workspace, context,
                      [&](RowRange segment, Workspace& segment_workspace, Eigen::Ref<Matrix> sums) {
                        sum_remainders(segment, float_steps, segment_workspace.floats, sums,
                                       context);
                      });
    for (Index i = 0; i < count; ++i) {
      const auto step = steps.col(i);
      const kernels::Remainder remainder{
          .odd = remainders(0, i), .even = remainders(1, i), .bound = remainders(2, i)};
      const double even = centre_derivatives_.value -
                          step.dot(products.col(i).head(step.size())) / 2 + remainder.even;
      const double odd = step.dot(centre_derivatives_.gradient) + remainder.odd;
      out[i] = {.value = even + odd,
                .reflected_value = even - odd,
                .error = compute_error_bound(remainder.bound, step)};
    }
  }

 private:
  // Writes the fields of each step's `kernels::Remainder` to a column of `out`. Each block of the
  // design is converted to single precision when used, so no full copy is stored.
  void sum_remainders(RowRange segment, const Eigen::MatrixXf& steps, Scratch<float>& scratch,
                      Eigen::Ref<Matrix> out, const ExecutionContext& context) const {
    constexpr Index group_size = 6;
    // Columns a power of two apart would compete for the same few cache sets.
    const Index stride = std::min(block_rows, likelihood_.row_count()) + kernels::row_multiple;
    const Index size = likelihood_.design(0).dense_column_count();
    const Vectors<float> copy{
        .data = scratch.reserve((size + group_size) * stride), .count = size, .stride = stride};

    std::vector<kernels::Remainder> sums(steps.cols());
    for_each_block(segment, context, [&](RowRange block) {
      const auto design = likelihood_.design(0).convert_to_float32(block, copy);
      for (Index first = 0; first < steps.cols(); first += group_size) {
        const Index count = std::min(group_size, steps.cols() - first);
        const Vectors<float> eta_changes{
            .data = copy.data + size * stride, .count = count, .stride = stride};
        design.multiply(block, view_vectors(steps.middleCols(first, count)), nullptr, eta_changes);
        kernels::get_active_table().add_remainders(&series_[series_length * block.first],
                                                   eta_changes, block.count, &sums[first]);
      }
    });
    for (Index i = 0; i < steps.cols(); ++i) out.col(i) << sums[i].odd, sums[i].even, sums[i].bound;
  }

  // `truncation` is the sum of b d^8. With B the sum of b, and m = `mean_distance` such that B m^8
  // equals the truncation, Hölder's inequality bounds the sum of b |d|^k by B m^k. That bounds the
  // terms that are rounded, and the effect of an error of `eta_error` in each d, as the remainder's
  // slope is at most 3 b series_radius^5 d^2.
  double compute_error_bound(double truncation, VectorView step) const {
    constexpr double unit_roundoff = std::numeric_limits<float>::epsilon() / 2;
    // A lane adds up at most a quarter of a block's terms.
    constexpr double rounding = (0.25 * block_rows + 32) * unit_roundoff;

    const double underflow =
        static_cast<double>(likelihood_.row_count()) * std::numeric_limits<float>::min();
    truncation = truncation * (1 + rounding) + underflow;
    const double eta_error = 2 * static_cast<double>(step.size() + 2) * unit_roundoff *
                             step.cwiseAbs().dot(likelihood_.column_max_abs());
    if (truncation > limits_.max_truncation || eta_error > limits_.max_eta_error) return HUGE_VAL;
    const double mean_distance = std::sqrt(std::sqrt(std::sqrt(truncation / total_bound_)));
    const double ratio = mean_distance / series_radius;
    const double terms = mean_distance * mean_distance * mean_distance *
                         (1 + ratio * (1 + ratio * (1 + ratio * (1 + ratio))));
    return truncation + total_bound_ * std::pow(series_radius, 5) *
                            (rounding * terms + 3 * eta_error * (mean_distance + eta_error) *
                                                    (mean_distance + eta_error));
  }

  const GlmLikelihood& likelihood_;
  Index segment_count_;
  kernels::SeriesLimits limits_;
  Vector centre_;
  Derivatives centre_derivatives_;
  Index padded_size_;
  Buffer<double> storage_;
  DenseColumns<double> information_;  // Both triangles, in `storage_`.
  Buffer<float> series_;              // Block by block.
  double total_bound_;                // The sum of the rows' b.
};

}  // namespace

// Null also where a row's predictor is too extreme for an accurate series.
std::unique_ptr<TaylorApproximation> GlmLikelihood::make_taylor_approximation(
    const Vector& centre, ExecutionContext& context) const {
  const auto expansion = family_->make_row_expansion();
  if (!expansion) return nullptr;
  auto series = std::make_unique<RowSeries>(*this, *expansion, centre, context);
  return series->is_accurate() ? std::move(series) : nullptr;
}

}  // namespace logitcore
