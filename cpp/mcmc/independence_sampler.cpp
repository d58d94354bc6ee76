#include "mcmc/independence_sampler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "mcmc/adaptation.hpp"

namespace logitcore {
namespace {

constexpr Index proposals_per_batch = 48;

// The proposal in whitened coordinates, where its density depends on the radius alone.
class ProposalMixture {
 public:
  ProposalMixture(Index size, const IndependenceOptions& options)
      : size_(static_cast<double>(size)),
        df_(options.student_df),
        student_probability_(options.student_probability),
        student_scale_(df_ * options.student_variance),
        log_student_constant_(std::log(student_probability_ / (1 - student_probability_)) +
                              log_gamma_ratio(size) - size_ / 2 * std::log(student_scale_ / 2)) {}

  void draw(Eigen::Ref<Vector> u, Random& random) const {
    fill_normal(u, random);
    if (random.draw_uniform() < student_probability_)
      u *= std::sqrt(student_scale_ / 2 / random.draw_gamma(df_ / 2));
  }

  double log_density(double squared_radius) const {
    const double log_normal = -squared_radius / 2;
    const double log_student =
        log_student_constant_ - (df_ + size_) / 2 * std::log(1 + squared_radius / student_scale_);
    return std::max(log_normal, log_student) +
           std::log(1 + std::exp(-std::abs(log_normal - log_student)));
  }

 private:
  // log(Gamma((df + size) / 2) / Gamma(df / 2)), without std::lgamma, which is not thread-safe.
  double log_gamma_ratio(Index size) const {
    const double first = (df_ + static_cast<double>(size % 2)) / 2;
    double sum = std::log(std::tgamma(first) / std::tgamma(df_ / 2));
    for (Index k = 0; k < size / 2; ++k) sum += std::log(first + static_cast<double>(k));
    return sum;
  }

  double size_;
  double df_;
  double student_probability_;
  double student_scale_;  // df times the variance
  double log_student_constant_;
};

// A point and its reflection about the centre.
struct AntitheticPair {
  double log_proposal;
  double log_weight;  // Of their total posterior density over the proposal's.
  double reflection_probability;
  double error;  // A bound on that of either log density.

  void set_log_densities(std::array<double, 2> log_densities, double bound) {
    const auto [point, reflected] = log_densities;
    const double odds = std::exp(-std::abs(point - reflected));
    log_weight = std::max(point, reflected) + std::log(1 + odds) - log_proposal;
    reflection_probability = (reflected > point ? 1 : odds) / (1 + odds);
    error = bound;
  }
};

// Computes the importance weights of pairs. Without a Taylor approximation the reflection would
// cost a second pass over the rows, so its weight is zero.
class AntitheticPairEvaluator {
 public:
  AntitheticPairEvaluator(const McmcInput& input, const Vector& centre,
                          const TaylorApproximation* approximation, ExecutionContext& context)
      : density_(input.density),
        uses_pairs_(approximation != nullptr && input.options.independence.uses_antithetic_pairs),
        centre_(centre),
        approximation_(approximation),
        context_(context),
        pair_points_(centre.size(), 2) {}

  void reflect(VectorView point, Eigen::Ref<Vector> reflected) const {
    reflected = 2 * centre_ - point;
  }

  // Estimates the weights of each column's pair by the cheapest available method.
  void estimate(MatrixView points, std::span<AntitheticPair> pairs) {
    if (approximation_ == nullptr) {
      std::vector<double> values(pairs.size());
      density_.evaluate(points, values, workspace_, context_);
      for (Index i = 0; i < points.cols(); ++i)
        pairs[i].set_log_densities({values[i], log_zero}, 0);
      return;
    }
    estimates_.resize(pairs.size());
    approximation_->estimate(points, estimates_, workspace_, context_);
    for (Index i = 0; i < points.cols(); ++i) {
      const auto [value, reflected_value, error] = estimates_[i];
      pairs[i].set_log_densities({value, uses_pairs_ ? reflected_value : log_zero}, error);
    }
  }

  // Computes the weights of one pair in full precision.
  void evaluate_exactly(VectorView point, AntitheticPair& pair) {
    const Index count = uses_pairs_ ? 2 : 1;
    std::array<double, 2> values = {log_zero, log_zero};
    pair_points_.col(0) = point;
    reflect(point, pair_points_.col(1));
    density_.evaluate(pair_points_.leftCols(count), std::span(values).first(count), workspace_,
                      context_);
    pair.set_log_densities(values, 0);
  }

 private:
  static constexpr double log_zero = -std::numeric_limits<double>::infinity();

  const LogDensity& density_;
  bool uses_pairs_;
  const Vector& centre_;
  const TaylorApproximation* approximation_;
  ExecutionContext& context_;
  Matrix pair_points_;
  std::vector<TaylorApproximation::Estimate> estimates_;
  Workspace workspace_;
};

class IndependenceTransition final : public Transition {
 public:
  IndependenceTransition(const Gaussian& gaussian, const IndependenceOptions& options,
                         AntitheticPairEvaluator evaluator, std::span<Chain> chain_batch)
      : gaussian_(gaussian),
        evaluator_(std::move(evaluator)),
        chain_batch_(chain_batch),
        mixture_(gaussian.dimension(), options),
        whitened_(gaussian.dimension(), proposals_per_batch * std::ssize(chain_batch)),
        points_(whitened_),
        proposed_(proposals_per_batch * chain_batch.size()),
        current_(chain_batch.size()) {
    for (Index c = 0; c < std::ssize(chain_batch_); ++c) refresh_cache(c);
  }

  void refresh_cache(Index c) override {
    const Vector& position = chain_batch_[c].position;
    current_[c].log_proposal = mixture_.log_density(gaussian_.whiten(position).squaredNorm());
    evaluator_.evaluate_exactly(position, current_[c]);
  }

  void step() override {
    if (next_ == proposals_per_batch) propose();
    for (Index c = 0; c < std::ssize(chain_batch_); ++c) {
      const Index k = c * proposals_per_batch + next_;
      try_move(chain_batch_[c], current_[c], points_.col(k), proposed_[k]);
    }
    ++next_;
  }

 private:
  void propose() {
    for (Index k = 0; k < std::ssize(proposed_); ++k) {
      mixture_.draw(whitened_.col(k), chain_batch_[k / proposals_per_batch].random);
      proposed_[k].log_proposal = mixture_.log_density(whitened_.col(k).squaredNorm());
    }
    gaussian_.unwhiten(whitened_, points_);
    evaluator_.estimate(points_.view(), proposed_);
    next_ = 0;
  }

  void try_move(Chain& chain, AntitheticPair& current, VectorView point, AntitheticPair& pair) {
    // A NaN estimate forces an exact evaluation, and an exact NaN is a rejection.
    const double exponential_variate = chain.random.draw_exponential();
    const auto margin = [&] { return pair.log_weight - current.log_weight + exponential_variate; };
    const auto error = [&] { return pair.error + current.error; };
    while (error() != 0 && !(std::abs(margin()) > error())) {
      if (current.error > pair.error) {
        evaluator_.evaluate_exactly(chain.position, current);
      } else {
        evaluator_.evaluate_exactly(point, pair);
      }
    }
    if (!chain.stats.record_proposal(margin() > 0)) return;

    // An error of e in each log density changes `reflection_probability` by at most e / 2.
    const double uniform_variate = chain.random.draw_uniform();
    if (std::abs(uniform_variate - pair.reflection_probability) < pair.error / 2)
      evaluator_.evaluate_exactly(point, pair);
    chain.position = point;
    if (uniform_variate < pair.reflection_probability) evaluator_.reflect(point, chain.position);
    current = pair;
  }

  const Gaussian& gaussian_;
  AntitheticPairEvaluator evaluator_;
  std::span<Chain> chain_batch_;
  ProposalMixture mixture_;
  Points whitened_;
  Points points_;
  std::vector<AntitheticPair> proposed_;  // A batch for each chain in turn.
  std::vector<AntitheticPair> current_;
  Index next_ = proposals_per_batch;
};

}  // namespace

IndependenceSampler::IndependenceSampler(const McmcInput& input, Gaussian gaussian,
                                         ExecutionContext& context)
    : Sampler(input.options.independence.window_count),
      input_(input),
      gaussian_(std::move(gaussian)),
      approximation_(input.density.make_taylor_approximation(gaussian_.mean(), context)) {}

std::unique_ptr<Transition> IndependenceSampler::make_transition(std::span<Chain> chain_batch,
                                                                 ExecutionContext& context) const {
  return std::make_unique<IndependenceTransition>(
      gaussian_, input_.options.independence,
      AntitheticPairEvaluator(input_, gaussian_.mean(), approximation_.get(), context),
      chain_batch);
}

void IndependenceSampler::adapt(const Window& window, ExecutionContext& context) {
  gaussian_ = match_moments(gaussian_, window, input_.options.moments);
  approximation_.reset();
  approximation_ = input_.density.make_taylor_approximation(gaussian_.mean(), context);
}

double IndependenceSampler::estimate_max_log_weight(ExecutionContext& context) const {
  constexpr Index probe_count = 4 * proposals_per_batch;
  constexpr double max_error = 0.3;
  const ProposalMixture mixture(gaussian_.dimension(), input_.options.independence);
  const auto size = static_cast<double>(gaussian_.dimension());
  // A Gaussian has about one draw in a thousand beyond this squared radius.
  const double min_squared_radius = size + 3 * std::sqrt(2 * size) + 6;

  Points whitened(gaussian_.dimension(), proposals_per_batch + probe_count);
  Points points(whitened);
  std::vector<AntitheticPair> pairs(proposals_per_batch + probe_count);
  Random random(0, 0);
  for (Index k = 0; k < std::ssize(pairs); ++k) {
    auto u = whitened.col(k);
    fill_normal(u, random);
    if (k >= proposals_per_batch)
      u *= std::sqrt(min_squared_radius + 30 * random.draw_uniform()) / u.norm();
    pairs[k].log_proposal = mixture.log_density(u.squaredNorm());
  }
  gaussian_.unwhiten(whitened, points);
  AntitheticPairEvaluator evaluator(input_, gaussian_.mean(), approximation_.get(), context);
  evaluator.estimate(points.view(), pairs);
  Eigen::ArrayXd weights(proposals_per_batch + probe_count);
  for (Index k = 0; k < weights.size(); ++k) {
    if (!(pairs[k].error < max_error)) evaluator.evaluate_exactly(points.col(k), pairs[k]);
    weights[k] = pairs[k].log_weight;
  }
  return weights.maxCoeff<Eigen::PropagateNumbers>() - weights.head(proposals_per_batch).mean();
}

const McmcEntry independence_entry{.name = "independence",
                                   .description = "independence Metropolis-Hastings",
                                   .make = make_sampler<IndependenceSampler>};

}  // namespace logitcore
