#include "mcmc/hmc_sampler.hpp"

#include <cmath>
#include <numbers>

#include "mcmc/adaptation.hpp"

namespace logitcore {

// One trajectory per chain, in lockstep so that they share each pass over the rows.
class HmcSampler::Trajectories final : public Transition {
 public:
  Trajectories(const HmcSampler& sampler, std::span<Chain> chain_batch, ExecutionContext& context)
      : sampler_(sampler),
        gaussian_(sampler.gaussian_),
        chain_batch_(chain_batch),
        context_(context),
        fixed_directions_(sampler.compute_fixed_directions()),
        is_harmonic_(sampler.options_.uses_harmonic_integrator && fixed_directions_.cols() == 0 &&
                     !sampler.density_.traits().has_heavy_tails),
        states_(chain_batch.size()),
        u_(gaussian_.dimension(), std::ssize(chain_batch)),
        momentum_(u_),
        theta_(u_),
        gradient_(u_),
        force_(u_),
        end_log_densities_(chain_batch.size()) {
    for (Index c = 0; c < std::ssize(states_); ++c) refresh_cache(c);
  }

  void refresh_cache(Index c) override {
    const Vector& position = chain_batch_[c].position;
    states_[c].whitened_position = gaussian_.whiten(position);
    sampler_.density_.evaluate(position, {&states_[c].log_density, 1}, workspace_, context_);
  }

  void step() override {
    const double step_count = std::ceil(sampler_.step_count_);
    const double step_size = std::numbers::pi / 2 / step_count;
    for (Index c = 0; c < std::ssize(states_); ++c) start_trajectory(c, step_size);
    for (auto i = std::lround(std::min(step_count, sampler_.options_.max_step_count)); i > 0; --i) {
      compute_force();
      for (Index c = 0; c < std::ssize(states_); ++c)
        advance(c, states_[c].step_size, i > 1 ? states_[c].full_drift : states_[c].half_drift);
    }
    gaussian_.unwhiten(u_, theta_);
    sampler_.density_.evaluate(theta_.view(), end_log_densities_, workspace_, context_);

    for (Index c = 0; c < std::ssize(states_); ++c) {
      Chain& chain = chain_batch_[c];
      const double error =
          momentum_.col(c).squaredNorm() / 2 - end_log_densities_[c] - states_[c].start_energy;
      if (!(error < sampler_.options_.divergent_energy_error)) ++chain.stats.divergence_count;
      if (!chain.accept_or_reject(-error)) continue;
      chain.position = theta_.col(c);
      states_[c].whitened_position = u_.col(c);
      states_[c].log_density = end_log_densities_[c];
    }
  }

 private:
  // The exact flow of the analytically solvable part of the dynamics, over some time.
  struct Drift {
    double cos_term = 1;
    double position_sin_term = 0;
    double momentum_sin_term = 0;

    Drift double_duration() const {
      return {.cos_term = 1 - 2 * position_sin_term * momentum_sin_term,
              .position_sin_term = 2 * cos_term * position_sin_term,
              .momentum_sin_term = 2 * cos_term * momentum_sin_term};
    }
  };

  struct State {
    Vector whitened_position;
    double log_density = 0;
    double start_energy = 0;
    double step_size = 0;
    Drift half_drift;
    Drift full_drift;
  };

  void start_trajectory(Index c, double mean_step_size) {
    State& state = states_[c];
    Random& random = chain_batch_[c].random;
    const HmcOptions& options = sampler_.options_;
    if (random.draw_uniform() < options.short_step_probability)
      mean_step_size *= options.short_step_factor;
    const double jitter = options.step_size_jitter * (2 * random.draw_uniform() - 1);
    state.step_size = mean_step_size * (1 + jitter);
    const double half_step = state.step_size / 2;
    state.half_drift = {.position_sin_term = half_step};
    if (is_harmonic_) {
      const double sine = std::sin(half_step);
      state.half_drift = {
          .cos_term = std::cos(half_step), .position_sin_term = sine, .momentum_sin_term = sine};
    }
    state.full_drift = state.half_drift.double_duration();
    u_.col(c) = state.whitened_position;
    fill_normal(momentum_.col(c), random);
    remove_fixed_directions(momentum_.col(c));
    state.start_energy = momentum_.col(c).squaredNorm() / 2 - state.log_density;
    force_.col(c).setZero();
    advance(c, 0, state.half_drift);
  }

  void compute_force() {
    if (sampler_.prewhitened_gradient_) {
      sampler_.prewhitened_gradient_(u_, force_, workspace_, context_);
    } else {
      gaussian_.unwhiten(u_, theta_);
      sampler_.gradient_function_(theta_.view(), gradient_.view(), workspace_, context_);
      force_.flatten().setZero();
      gaussian_.add_whitened_gradient(gradient_, force_);
    }
    for (Index c = 0; c < std::ssize(states_); ++c) remove_fixed_directions(force_.col(c));
  }

  // Applies the force for the time `kick_duration`, and then `drift`.
  void advance(Index c, double kick_duration, Drift drift) {
    // The harmonic flow applies the Gaussian's force, -u, so the kick omits it.
    const double stiffness = is_harmonic_ ? 1 : 0;
    double* u = u_.col(c).data();
    double* momentum = momentum_.col(c).data();
    const double* force = force_.col(c).data();
    for (Index j = 0; j < gaussian_.dimension(); ++j) {
      const double position = u[j];
      const double velocity = momentum[j] + kick_duration * (force[j] + stiffness * position);
      u[j] = drift.cos_term * position + drift.position_sin_term * velocity;
      momentum[j] = drift.cos_term * velocity - drift.momentum_sin_term * position;
    }
  }

  void remove_fixed_directions(auto vector) const {
    for (const auto direction : fixed_directions_.colwise())
      vector -= direction.dot(vector) * direction;
  }

  const HmcSampler& sampler_;
  const Gaussian& gaussian_;
  std::span<Chain> chain_batch_;
  ExecutionContext& context_;
  Matrix fixed_directions_;
  // Whether to integrate the Gaussian's dynamics exactly, and apply only the residual force in the
  // momentum update (Shahbaba, Lan, Johnson and Neal, 2014). Otherwise the integrator is leapfrog,
  // which remains accurate in heavy tails.
  bool is_harmonic_;
  std::vector<State> states_;
  Points u_, momentum_, theta_, gradient_, force_;
  std::vector<double> end_log_densities_;
  Workspace workspace_;
};

HmcSampler::HmcSampler(const McmcInput& input, Gaussian gaussian,
                       std::vector<Index> fixed_parameters)
    : density_(input.density),
      options_(input.options.hmc),
      moment_options_(input.options.moments),
      gaussian_(std::move(gaussian)),
      fixed_parameters_(std::move(fixed_parameters)),
      stages_(options_.stages),
      step_count_(options_.initial_step_count) {
  const bool is_well_conditioned = input.precision_factor.min_pivot() > 1e-5;
  if (is_well_conditioned && options_.uses_prewhitening && supports_prewhitening(density_)) {
    prewhitened_gradient_ = make_prewhitened_gradient(density_, gaussian_);
  } else {
    gradient_function_ =
        density_.make_gradient_function(is_well_conditioned ? Precision::mixed : Precision::full);
  }
}

// Orthonormal columns in whitened coordinates, by Gram-Schmidt. A parameter is constant along
// whatever is orthogonal to its row of the covariance factor.
Matrix HmcSampler::compute_fixed_directions() const {
  Matrix directions = gaussian_.covariance_factor()(fixed_parameters_, Eigen::all).transpose();
  for (Index k = 0; k < directions.cols(); ++k) {
    auto direction = directions.col(k);
    for (Index j = 0; j < k; ++j) direction -= directions.col(j).dot(direction) * directions.col(j);
    direction.normalize();
  }
  return directions;
}

std::unique_ptr<Transition> HmcSampler::make_transition(std::span<Chain> chain_batch,
                                                        ExecutionContext& context) const {
  return std::make_unique<Trajectories>(*this, chain_batch, context);
}

Index HmcSampler::start_window(Index remaining) {
  if (is_adapted()) return 0;
  double total_length = 0;
  for (const auto& stage : stages_) total_length += stage.length;
  const Index length =
      std::lround(static_cast<double>(remaining) * stages_.front().length / total_length);
  return std::min(remaining, std::clamp(length, min_window_length / 2, max_window_length));
}

// The rejection rate is proportional to the energy error, which is quadratic in the step size while
// the integrator is stable.
void HmcSampler::adapt(const Window& window, ExecutionContext& context) {
  const double target_rate = options_.target_rejection_rate;
  const auto count = static_cast<double>(window.stats.proposal_count);
  const double rejection_rate =
      ((1 - window.stats.compute_acceptance_rates()[0]) * count + target_rate) / (count + 1);
  const double factor = rejection_rate > 0.7 ? 3 : std::sqrt(rejection_rate / target_rate);
  // The final step size is never larger than one that was tested.
  const double min_factor = stages_.size() == 1 ? 1 : 0.5;
  step_count_ = std::min(std::ceil(step_count_) * std::max(factor, min_factor), 1e6);

  if (stages_.front().updates_metric) {
    if (options_.matches_curvature)
      gaussian_ = match_curvature(density_, window, gaussian_.mean(), context);
    if (options_.matches_moments) gaussian_ = match_moments(gaussian_, window, moment_options_);
    if (prewhitened_gradient_)
      prewhitened_gradient_ = make_prewhitened_gradient(density_, gaussian_);
  }
  stages_ = stages_.subspan(1);
}

const McmcEntry hmc_entry{
    .name = "hmc", .description = "Hamiltonian Monte Carlo", .make = make_sampler<HmcSampler>};

}  // namespace logitcore
