#include "mcmc/whitened_gradient.hpp"

#include <algorithm>
#include <memory>

#include "density/glm_likelihood.hpp"
#include "density/row_segments.hpp"
#include "linalg/products.hpp"
#include "priors/linear_prior.hpp"

namespace logitcore {
namespace {

// The affine map u -> matrix u + offset, in single precision.
class Float32Map {
 public:
  Float32Map(const Matrix& matrix, const Vector& offset)
      : height_(kernels::pad_count(matrix.rows())),
        storage_(height_ * (matrix.cols() + 1)),
        columns_({.data = storage_.data() + height_, .count = matrix.cols(), .stride = height_}) {
    Eigen::MatrixXf::Map(storage_.data(), height_, matrix.cols() + 1).topRows(matrix.rows())
        << offset.cast<float>(),
        matrix.cast<float>();
  }

  RowRange all_rows() const { return {.first = 0, .count = height_}; }
  void apply(RowRange rows, Vectors<const float> u, Vectors<float> out) const {
    columns_.multiply(rows, u, storage_.data() + rows.first, out);
  }
  void add_transpose_product(RowRange rows, Vectors<const float> vectors,
                             Vectors<float> out) const {
    kernels::get_linear_kernels<float>().transpose_multiply(
        columns_.slice(rows, 0, columns_.count()), vectors, out);
  }

 private:
  Index height_;
  Buffer<float> storage_;  // The offset, then the matrix.
  DenseColumns<float> columns_;
};

Float32Map make_predictor_map(const GlmLikelihood& likelihood, const Gaussian& gaussian) {
  Matrix design(likelihood.row_count(), gaussian.dimension());
  likelihood.design(0).multiply(likelihood.all_rows(), view_vectors(gaussian.covariance_factor()),
                                nullptr, view_vectors(design));
  Vector eta(likelihood.row_count());
  likelihood.predict(gaussian.mean(), likelihood.all_rows(), eta.data());
  return {design, eta};
}

// The gradient of a normal prior is affine.
Float32Map make_prior_gradient_map(const LinearPrior& prior, const Gaussian& gaussian) {
  ExecutionContext context(1);
  const Index size = gaussian.dimension();
  Vector gradient = Vector::Zero(size);
  Matrix precision = Matrix::Zero(size, size), product = precision, hessian = precision;
  prior.differentiate(gaussian.mean(), gradient, &precision, context);
  const Matrix transposed_factor = gaussian.covariance_factor().transpose();
  add_product(1, transposed_factor, Matrix(precision.selfadjointView<Eigen::Lower>()), product,
              Entries::all, context);
  add_product(-1, product, transposed_factor, hessian, Entries::all, context);
  return {hessian, transposed_factor * gradient};
}

class PrewhitenedGradient {
 public:
  PrewhitenedGradient(GlmFactors factors, const Gaussian& gaussian)
      : predictors_(make_predictor_map(*factors.likelihood, gaussian)),
        prior_gradient_(make_prior_gradient_map(*factors.prior, gaussian)),
        score_(factors.likelihood->family().make_score_float32()) {}

  void evaluate(Points& u, Points& gradient, Workspace& workspace,
                const ExecutionContext& context) const {
    const Index count = u.view().cols(), stride = u.view().outerStride(), size = count * stride;
    float* memory = workspace.floats.reserve(2 * size + count * block_rows);
    const Vectors<float> points{.data = memory, .count = count, .stride = stride};
    const Vectors<float> sums{.data = memory + size, .count = count, .stride = stride};
    std::copy_n(u.view().data(), size, points.data);
    prior_gradient_.apply(prior_gradient_.all_rows(), points, sums);
    for_each_block(predictors_.all_rows(), context, [&](RowRange block) {
      const Vectors<float> eta{.data = memory + 2 * size, .count = count, .stride = block.count};
      predictors_.apply(block, points, eta);
      for (Index i = 0; i < count; ++i) score_(block, eta.data + i * eta.stride);
      predictors_.add_transpose_product(block, eta, sums);
    });
    std::copy_n(sums.data, size, gradient.view().data());
  }

 private:
  Float32Map predictors_;
  Float32Map prior_gradient_;
  std::function<void(RowRange, float*)> score_;
};

}  // namespace

bool supports_prewhitening(const LogDensity& density) {
  // With more observations the posterior is too narrow for single precision.
  constexpr double max_observation_count = 1e8;
  constexpr Index max_parameter_count = 400;  // The set-up is cubic in it.
  const auto [likelihood, prior] = density.glm_factors();
  if (prior == nullptr || !prior->has_exact_precision()) return false;
  const DensityTraits traits = likelihood->traits();
  return likelihood->family().predictor_count() == 1 && likelihood->design(0).is_dense() &&
         density.parameter_count() <= max_parameter_count &&
         traits.observation_count <= max_observation_count &&
         count_row_segments(traits.row_count, traits.gradient_cost) == 1;
}

WhitenedGradient make_prewhitened_gradient(const LogDensity& density, const Gaussian& gaussian) {
  return std::bind_front(&PrewhitenedGradient::evaluate,
                         std::make_shared<PrewhitenedGradient>(density.glm_factors(), gaussian));
}

}  // namespace logitcore
