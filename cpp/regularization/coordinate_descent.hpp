#pragma once

#include <cstdint>
#include <vector>

#include "regularization/smooth_loss.hpp"

namespace logitcore {

// Minimises the loss's quadratic expansion plus the penalty without a matrix, by cyclic coordinate
// descent with Anderson extrapolation. It works on a single-precision copy of the weighted columns:
// the caller's line search and convergence test are in double precision.
class CoordinateDescent {
 public:
  explicit CoordinateDescent(const SmoothLoss& loss) : loss_(loss) {}

  // Sets the working set's entries of `target`, and returns the number of sweeps. It stops after a
  // sweep that meets no violation above `tolerance`.
  int minimize(const Iterate& iterate, double tolerance, Vector& target);

 private:
  // A column times the square roots of the rows' second derivatives.
  struct WeightedColumn {
    const float* values;
    const std::int32_t* rows;  // Null if it is dense.
    Index count;
    Index coordinate;
    CoordinatePenalty penalty;
    double start;
    double gradient;
    double tolerance;
    double intercept_product;
    double curvature;  // With the intercept minimised out.

    float compute_dot(const float* vector) const;
    void add_to(float scale, float* vector) const;
  };
  struct Predictor {
    Index first;
    Index end;
    bool is_centred;  // Then the first column is a free intercept, which follows every update.
    Vector coupling;  // The scaled Hessian between two predictors is minus their product.
  };
  struct State {
    Vector point;              // By column.
    Eigen::MatrixXf products;  // The weighted columns times the step, by predictor.
  };

  void prepare(const Iterate& iterate);
  void append_column(const Iterate& iterate, Index coordinate, const ColumnView& column,
                     const Eigen::VectorXf& roots, float* values, std::int32_t* rows);
  double sweep(State& state) const;
  double sweep_predictor(const Predictor& predictor, Vector& point, float* products) const;
  Vector sum_coupled_products(const State& state) const;
  double evaluate_model(const State& state) const;
  void extrapolate(const std::vector<State>& history, State& state) const;

  const SmoothLoss& loss_;
  double strength_ = 0;
  // The entries are contiguous in the order of a sweep, which the hardware prefetcher follows.
  Scratch<float> values_;
  Scratch<std::int32_t> rows_;
  std::vector<WeightedColumn> columns_;
  std::vector<Predictor> predictors_;
};

}  // namespace logitcore
