#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "base/aligned.hpp"
#include "base/dense.hpp"
#include "base/execution_context.hpp"
#include "linalg/bordered_matrix.hpp"

namespace logitcore {

class GlmLikelihood;
class LinearPrior;

enum class DerivativeOrder : std::uint8_t { first, second };
// `mixed` allows single precision wherever the caller's result remains exact.
enum class Precision : std::uint8_t { full, mixed };

struct Derivatives {
  double value = 0;
  Vector gradient;
  Matrix information;  // The lower triangle; empty for `DerivativeOrder::first`.
};

// The same, with the information in the form that is cheapest to factorise.
struct BorderedDerivatives {
  double value = 0;
  Vector gradient;
  BorderedMatrix information;

  static BorderedDerivatives from_dense(Derivatives dense) {
    return {.value = dense.value,
            .gradient = std::move(dense.gradient),
            .information = {.corner = std::move(dense.information)}};
  }
};

struct InformationFunction {
  std::function<BorderedDerivatives(VectorView point, ExecutionContext& context)> differentiate;
  double cost;  // In multiplications, of the information and its factorisation.
};

// Memory that one thread reuses between evaluations.
struct Workspace {
  Scratch<double> doubles;
  Scratch<float> floats;
};

struct DensityTraits {
  Index row_count;           // For estimates of cost.
  double observation_count;  // The scale of the rounding error in a value.
  double gradient_cost;      // In multiplications.
  double gram_cost;          // Likewise, of the information's sum over the rows.
  double design_max_abs = 1;
  // If false, the information is only a positive semi-definite approximation to minus the Hessian.
  bool has_exact_information = true;
  bool has_heavy_tails = false;     // Polynomial tails are possible.
  bool has_leverage_modes = false;  // A row of extreme leverage can cause a local maximum.
};

// Bounds on how far a step moves any parameter or linear predictor.
struct EtaChange {
  double all_rows;
  double unsaturated_rows;  // Over the rows that still have weight.
};

// Writes the gradient at each column of `points`.
using GradientFunction = std::function<void(const MatrixView& points, Eigen::Ref<Matrix> gradients,
                                            Workspace& workspace, ExecutionContext& context)>;

// A density at a point that moves one parameter at a time. It belongs to one chain.
class IncrementalDensity {
 public:
  virtual ~IncrementalDensity() = default;

  // Adds `delta` to the parameter if that changes the log density by more than `threshold`.
  virtual bool try_move(Index parameter, double delta, double threshold) = 0;
  // Recomputes the cached values after the point was changed externally.
  virtual void refresh() = 0;
};

// Creates an `IncrementalDensity` that reads and updates `point`.
using IncrementalDensityFactory =
    std::function<std::unique_ptr<IncrementalDensity>(Vector& point, ExecutionContext& context)>;

// A cheap approximation to a density near a centre, with a bound on its error.
class TaylorApproximation {
 public:
  // Far from the centre the error may be infinite or NaN.
  struct Estimate {
    double value;
    double reflected_value;  // At 2 centre - point.
    double error;            // A bound on that of either value.
  };

  virtual ~TaylorApproximation() = default;
  virtual void estimate(MatrixView points, std::span<Estimate> out, Workspace& workspace,
                        ExecutionContext& context) const = 0;
};

// The factors of a density that specialised samplers need. Each is null if there is no such factor.
struct GlmFactors {
  const GlmLikelihood* likelihood = nullptr;
  const LinearPrior* prior = nullptr;  // If not null, there is no third factor.
};

// An unnormalised log density: all that Newton's method and the generic samplers see. It is
// immutable, so threads share it. Whatever a `make_` method returns must not outlive the density.
class LogDensity {
 public:
  virtual ~LogDensity() = default;

  virtual Index parameter_count() const = 0;
  virtual DensityTraits traits() const = 0;
  // The value at each column of `points`. The columns share one pass over the rows, which may use
  // the context's threads.
  virtual void evaluate(MatrixView points, std::span<double> values, Workspace& workspace,
                        ExecutionContext& context) const = 0;
  // May use the context's threads.
  virtual Derivatives differentiate(VectorView point, DerivativeOrder order,
                                    ExecutionContext& context) const = 0;

  // The defaults below use only the methods above.

  // For Newton's method. The default gives the dense information.
  virtual InformationFunction make_information_function() const;
  // For Newton's convergence test. The default is the step's L1 norm.
  virtual EtaChange bound_eta_change(VectorView step, VectorView /*point*/) const {
    return {.all_rows = step.lpNorm<1>(), .unsaturated_rows = step.lpNorm<1>()};
  }
  // The value and the information to report at a maximum, if the information is inexact.
  virtual Derivatives differentiate_at_maximum(VectorView point, ExecutionContext& context) const {
    return differentiate(point, DerivativeOrder::second, context);
  }
  // The lower triangle of the information, averaged over the columns of `points`.
  virtual Matrix compute_mean_information(MatrixView points, ExecutionContext& context) const;
  // For proposals only: with `Precision::mixed` the gradients may have single precision.
  virtual GradientFunction make_gradient_function(Precision precision) const;
  // Its decisions do not depend on `precision`.
  virtual IncrementalDensityFactory make_incremental_factory(Precision precision) const;
  // Null where unsupported.
  virtual std::unique_ptr<TaylorApproximation> make_taylor_approximation(
      const Vector& /*centre*/, ExecutionContext& /*context*/) const {
    return nullptr;
  }
  virtual GlmFactors glm_factors() const { return {}; }
};

// The value at each column of `points`, in batches on the context's threads.
Vector evaluate_in_parallel(const LogDensity& density, MatrixView points,
                            ExecutionContext& context);

}  // namespace logitcore
