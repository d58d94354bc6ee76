// Sums over clusters for the cluster-robust covariances and their degrees of freedom.
//
// All vectors are in whitened coordinates, where the information of the whole fit is the identity.
// M_g is cluster g's part of that identity, and s_g its score. An eigenvalue of 1 in M_g marks a
// direction that no other cluster informs; inverse powers of I - M_g are zero along it.
#pragma once

#include <span>

#include "base/group_index.hpp"
#include "density/glm_likelihood.hpp"

namespace logitcore {

struct ClusterScoreSums {
  Matrix score_products;            // The sum of u_g u_g'.
  Matrix single_cluster_projector;  // Projects on the directions that one cluster determines.
};

struct ClusterScores {
  Matrix scores;                    // A column s_g per cluster.
  Matrix single_cluster_projector;  // As above.
};

// For contrasts C, with D_g = C' M_g C and T_g = M_g (I - M_g)^(-1/2) C. For a square matrix P,
// f(P) = tr(P P) + tr(P)^2. Each vector has one entry per hypothesis.
struct ContrastMoments {
  Vector within;   // The sum over g of f(D_g).
  Vector between;  // The sum over g != h of f(T_g' T_h).
};

class ClusterRobust {
 public:
  // `covariance_factor` R has R R' = the inverse information at `theta`. `clusters` holds a code
  // from 0 for each row that is not padding.
  ClusterRobust(const GlmLikelihood& likelihood, VectorView theta, Matrix covariance_factor,
                std::span<const Index> clusters, ExecutionContext& context);

  // u_g is (I - M_g)^(-1/2) s_g, as in CR2, if `is_adjusted`; otherwise it is s_g.
  ClusterScoreSums sum_scores(bool is_adjusted, ExecutionContext& context) const;
  ClusterScores compute_scores(ExecutionContext& context) const;
  // A column per cluster: s_g, the trace of M_g and, if `includes_information`, M_g itself. These
  // add over the parts of a cluster.
  Matrix compute_totals(bool includes_information, ExecutionContext& context) const;
  // The sum of M_g^2 (I - M_g)^-1.
  Matrix sum_leverage_products(ExecutionContext& context) const;
  // Each `hypothesis_size` consecutive columns of `contrasts` form one hypothesis. `between`
  // needs (rank x hypothesis_size)^2 values for each, and is empty unless `includes_between`.
  ContrastMoments sum_contrast_moments(MatrixView contrasts, Index hypothesis_size,
                                       bool includes_between, ExecutionContext& context) const;

 private:
  class Cluster;

  void compute_row_terms(VectorView theta, Information information, ExecutionContext& context);
  void factorize_weights(Index row, Matrix& factor) const;
  void gather_rows(std::span<const Index> rows, Matrix& weight_factor,
                   Eigen::Map<Matrix> tile) const;
  Cluster load_cluster(Index cluster, Scratch<double>& scratch) const;
  // `sum_over_blocks` with a cluster per row, which costs `extra_cost` more than loading it.
  Vector sum_over_clusters(Index size, Index extra_cost, ExecutionContext& context,
                           const auto& add_clusters) const;

  const GlmLikelihood& likelihood_;
  Matrix covariance_factor_;
  GroupIndex clusters_;
  Matrix row_terms_;  // A column per row: the predictors' scores, then their packed weights.
};

}  // namespace logitcore
