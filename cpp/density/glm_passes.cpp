// The likelihood's value and gradient at several points, which share each pass over the design.
#include "density/cumulative_pass.hpp"
#include "density/glm_likelihood.hpp"
#include "density/row_segments.hpp"

namespace logitcore {
namespace {

constexpr Index max_copied_entries = 8'000'000;
// With more observations the posterior is too narrow for single precision.
constexpr double max_observations = 1e8;

// What every pass over a likelihood's rows needs.
struct PassPlan {
  explicit PassPlan(const GlmLikelihood& likelihood)
      : cumulative(CumulativePass::make_if_supported(likelihood)),
        predictor_count(cumulative ? 1 : likelihood.family().predictor_count()),
        row_count(likelihood.row_count()),
        block_size(predictor_count * std::min(block_rows, row_count)),
        segment_count(count_row_segments(row_count, likelihood.estimate_gradient_cost())) {}

  // score(rows, eta) overwrites one point's predictors with their scores.
  template <class Designs, class T>
  void accumulate_gradients(const Designs& designs, const T* offset, const auto& score,
                            RowRange segment, Vectors<const T> thetas, Vectors<T> gradients, T* eta,
                            const ExecutionContext& context) const {
    for_each_block(segment, context, [&](RowRange block) {
      compute_predictors(designs, block, thetas, offset, eta);
      if (cumulative) {
        cumulative->add_gradients(block, thetas, eta, gradients);
      } else {
        for (Index i = 0; i < thetas.count; ++i)
          score(block, eta + i * predictor_count * block.count);
      }
      add_gradients(designs, block, eta, gradients);
    });
  }

  Index count_dense_entries(const GlmLikelihood& likelihood) const {
    Index column_count = 0;
    for (Index k = 0; k < predictor_count; ++k)
      column_count += likelihood.design(k).dense_column_count();
    return column_count * row_count;
  }

  std::optional<CumulativePass> cumulative;
  Index predictor_count;  // Of the first predictors, which are computed for every row.
  Index row_count;
  Index block_size;  // The number of their values in a block, for one point.
  Index segment_count;
};

// Holds a single-precision copy of the dense columns.
class Float32Gradient {
 public:
  Float32Gradient(const GlmLikelihood& likelihood, const PassPlan& plan)
      : plan_(plan), storage_(plan_.count_dense_entries(likelihood)) {
    const Index row_count = likelihood.row_count();
    float* next = storage_.data();
    for (Index k = 0; k < plan_.predictor_count; ++k) {
      const DesignMatrix& design = likelihood.design(k);
      const Index count = design.dense_column_count();
      designs_.push_back(design.convert_to_float32(
          design.all_rows(), {.data = next, .count = count, .stride = row_count}));
      next += count * row_count;
    }
    if (const double* offset = likelihood.offset()) offset_.assign(offset, offset + row_count);
    if (!plan_.cumulative) score_ = likelihood.family().make_score_float32();
  }

  void evaluate(const MatrixView& thetas, Eigen::Ref<Matrix> gradients, Workspace& workspace,
                ExecutionContext& context) const {
    const auto sum_segment = [&](RowRange segment, Workspace& memory, Eigen::Ref<Matrix> out) {
      const Index eta_size = thetas.cols() * plan_.block_size;
      float* eta = memory.floats.reserve(eta_size + 2 * thetas.size());
      Eigen::Map<Eigen::MatrixXf> points(eta + eta_size, thetas.rows(), thetas.cols());
      Eigen::Map<Eigen::MatrixXf> sums(points.data() + points.size(), thetas.rows(), thetas.cols());
      points = thetas.cast<float>();
      plan_.accumulate_gradients(designs_, offset_.empty() ? nullptr : offset_.data(), score_,
                                 segment, view_vectors(std::as_const(points)),
                                 view_vectors(sums.setZero()), eta, context);
      out = sums.cast<double>();
    };
    sum_over_segments(plan_.row_count, plan_.segment_count, gradients, workspace, context,
                      sum_segment);
  }

 private:
  PassPlan plan_;
  Buffer<float> storage_;
  Buffer<float> offset_;
  std::vector<BlockedColumns<float>> designs_;
  std::function<void(RowRange, float*)> score_;
};

}  // namespace

void GlmLikelihood::evaluate(MatrixView thetas, std::span<double> values, Workspace& workspace,
                             ExecutionContext& context) const {
  const PassPlan plan(*this);
  const auto designs = std::span(designs_).first(plan.predictor_count);
  const auto points = view_vectors(std::as_const(thetas));
  const auto sum_segment = [&](RowRange segment, Workspace& memory, Eigen::Ref<Matrix> sums) {
    double* eta = memory.doubles.reserve(points.count * plan.block_size);
    sums.setZero();
    for_each_block(segment, context, [&](RowRange block) {
      compute_predictors(designs, block, points, offset_, eta);
      if (plan.cumulative) return plan.cumulative->add_values(block, points, eta, sums.data());
      for (Index i = 0; i < points.count; ++i)
        sums(i, 0) += family_->log_likelihood(block, eta + i * plan.predictor_count * block.count);
    });
  };
  sum_over_segments(plan.row_count, plan.segment_count, Matrix::Map(values.data(), points.count, 1),
                    workspace, context, sum_segment);
}

GradientFunction GlmLikelihood::make_gradient_function(Precision precision) const {
  const PassPlan plan(*this);
  if (precision == Precision::mixed && plan.count_dense_entries(*this) <= max_copied_entries &&
      family_->observation_count() <= max_observations) {
    return std::bind_front(&Float32Gradient::evaluate,
                           std::make_shared<Float32Gradient>(*this, plan));
  }
  return [this, plan](const MatrixView& thetas, Eigen::Ref<Matrix> gradients, Workspace& workspace,
                      ExecutionContext& context) {
    const auto score = [this](RowRange rows, double* eta) {
      family_->differentiate(rows, eta, Information::observed, eta, nullptr);
    };
    const auto sum_segment = [&](RowRange segment, Workspace& memory, Eigen::Ref<Matrix> sums) {
      plan.accumulate_gradients(std::span(designs_).first(plan.predictor_count), offset_, score,
                                segment, view_vectors(thetas), view_vectors(sums.setZero()),
                                memory.doubles.reserve(thetas.cols() * plan.block_size), context);
    };
    sum_over_segments(plan.row_count, plan.segment_count, gradients, workspace, context,
                      sum_segment);
  };
}

}  // namespace logitcore
