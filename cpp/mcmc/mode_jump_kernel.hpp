#pragma once

#include <utility>

#include "mcmc/options.hpp"
#include "mcmc/transition.hpp"
#include "priors/linear_prior.hpp"

namespace logitcore {

// A normal prior, which makes the mode finite even under separation.
LinearPrior make_vague_prior(Index size, double sd);
// The factors of `GlmFactors`, but for any likelihood, as jumps need no rows.
std::pair<const LogDensity*, const LinearPrior*> split_posterior(const LogDensity& density);
// A row's residual changes by this vector's product with a step.
Vector get_row_coefficients(const LinearPrior::Row& row, Index size);

// A narrow prior that conflicts with the data gives the posterior one mode at the prior's centre
// and another at the data's estimate, and no local move connects them. The candidates are the rows
// of a Student t prior, or the outlying rows under Jeffreys' prior. This class finds the bimodal
// rows, and makes Metropolis jumps between their modes. The jumps accompany another kernel and are
// not counted in `SamplerStats`.
class ModeJumpKernel {
 public:
  // A Gaussian, by its precision's lower triangle and its precision times its mean.
  struct CanonicalGaussian {
    Matrix precision;
    Vector shift;
  };

  // Bimodal row k is centred where normals.row(k) * theta = centres[k], and has unit scale.
  struct BimodalRows {
    Matrix normals;
    Vector centres;
    CanonicalGaussian remainder;  // Approximates the posterior without these rows.
  };

  // Returns nothing if there is no bimodal row.
  static std::optional<ModeJumpKernel> find(const LogDensity& density, const Vector& mode,
                                            const ModeJumpOptions& options,
                                            ExecutionContext& context);

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const;
  BimodalRows get_bimodal_rows(const Vector& mode) const;

 private:
  ModeJumpKernel(const LogDensity& density, const ModeJumpOptions& options, LinearPrior prior,
                 CanonicalGaussian likelihood)
      : density_(density),
        options_(options),
        prior_(std::move(prior)),
        likelihood_(std::move(likelihood)) {}

  // The data's Gaussian times the prior's, when its rows are normal with these precisions.
  CanonicalGaussian condition_on_precisions(const Vector& precisions) const;
  void add_bimodal_rows(const Vector& precisions);
  void attempt_jump(Chain& chain, Index index, Index other_index, Workspace& workspace,
                    ExecutionContext& context) const;

  const LogDensity& density_;
  ModeJumpOptions options_;
  LinearPrior prior_;  // The density's prior, or an approximation to it.
  CanonicalGaussian likelihood_;
  std::vector<Index> bimodal_rows_;
};

}  // namespace logitcore
