// Polson, Scott and Windle's (2013) Gibbs sampler for the binomial logit model: given a
// Pólya-Gamma weight for each row, the coefficients are Gaussian.
#include <stdexcept>

#include "density/glm_likelihood.hpp"
#include "linalg/cholesky.hpp"
#include "mcmc/polya_gamma.hpp"
#include "mcmc/sampler.hpp"
#include "priors/linear_prior.hpp"

namespace logitcore {
namespace {

class GibbsTransition final : public Transition {
 public:
  GibbsTransition(GlmFactors factors, Chain& chain, ExecutionContext& context)
      : likelihood_(*factors.likelihood), prior_(*factors.prior), chain_(chain), context_(context) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `check_gibbs_applicability` has passed.
    const auto counts = likelihood_.family().logistic_counts().value();
    const Eigen::Map<const Vector> successes(counts.successes, counts.row_count);
    const Eigen::Map<const Vector> failures(counts.failures, counts.row_count);
    const Vector centred = (successes - failures) / 2;
    ExecutionContext serial_context(1);
    trials_ = successes + failures;
    data_shift_ = likelihood_.design(0).transpose_matvec(centred.data(), serial_context);
  }

  void step() override {
    Vector shift = data_shift_;
    Matrix precision = Matrix::Zero(shift.size(), shift.size());
    for (Index first = 0; first < likelihood_.row_count(); first += chunk_rows) {
      const Index count = std::min(chunk_rows, likelihood_.row_count() - first);
      add_rows({.first = first, .count = count}, precision, shift);
    }
    prior_.add_gaussian(prior_.draw_precisions(chain_.position, chain_.random), precision, shift);

    // With precision L L', the draw is L'^-1 (L^-1 shift + noise).
    const Cholesky factor(std::move(precision));
    factor.solve_lower(shift);
    for (double& value : shift) value += chain_.random.draw_normal();
    factor.solve_upper(shift);
    chain_.position = std::move(shift);
    chain_.stats.record_proposal(true);
  }

 private:
  // Longer than a block, as the last few rejections of each call leave the SIMD lanes idle.
  static constexpr Index chunk_rows = 8 * block_rows;

  void add_rows(RowRange rows, Matrix& precision, Vector& shift) {
    const DesignMatrix& design = likelihood_.design(0);
    likelihood_.predict(chain_.position, rows, eta_.data());
    if (!std::isfinite(Eigen::Map<Vector>(eta_.data(), rows.count).squaredNorm())) {
      throw std::range_error("the linear predictor overflowed; use a prior with lighter tails");
    }
    polya_gamma_.draw(std::span(&trials_[rows.first], rows.count), eta_.data(), weights_.data(),
                      chain_.random, context_);
    design.add_gram(rows, design, weights_.data(), precision.data(), precision.rows());
    if (const double* offset = likelihood_.offset()) {
      for (Index i = 0; i < rows.count; ++i) weights_[i] *= -offset[rows.first + i];
      design.add_transpose_product(rows, kernels::view_vector<const double>(weights_.data()),
                                   view_vectors(shift));
    }
  }

  const GlmLikelihood& likelihood_;
  const LinearPrior& prior_;
  Chain& chain_;
  ExecutionContext& context_;
  Vector trials_;
  Vector data_shift_;  // X' (successes - trials / 2)
  Buffer<double> eta_ = Buffer<double>(chunk_rows);
  Buffer<double> weights_ = Buffer<double>(chunk_rows);
  PolyaGamma polya_gamma_;
};

class GibbsSampler final : public Sampler {
 public:
  explicit GibbsSampler(const McmcInput& input) : factors_(input.density.glm_factors()) {}

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    return std::make_unique<GibbsTransition>(factors_, chain_batch.front(), context);
  }

 private:
  GlmFactors factors_;
};

void check_gibbs_applicability(const McmcInput& input) {
  constexpr double max_observation_count = 1e8;
  const auto [likelihood, prior] = input.density.glm_factors();
  const auto require = [](bool condition, const std::string& requirement) {
    if (condition) return;
    throw std::invalid_argument("sampler=\"gibbs\" requires " + requirement +
                                "; use the default sampler");
  };
  require(likelihood != nullptr, "independent rows, which strata= does not have");
  require(likelihood->family().logistic_counts().has_value(),
          "the binomial family with the logit link");
  require(prior != nullptr, "a normal, Student t or flat prior");
  const double count = input.density.traits().observation_count;
  require(count <= max_observation_count,
          "at most 1e8 observations, as it draws a variate for each in every iteration, but got " +
              std::to_string(std::llround(std::min(count, 1e18))));
}

}  // namespace

const McmcEntry gibbs_entry{.name = "gibbs",
                            .description = "Pólya-Gamma Gibbs",
                            .make = make_sampler<GibbsSampler>,
                            .check_applicability = check_gibbs_applicability};

}  // namespace logitcore
