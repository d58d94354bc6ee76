#include "hierarchical/trajectories.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numbers>

namespace logitcore::hierarchical {
namespace {

constexpr int max_reflection_count = 100;

// The exact dynamics of a standard normal distribution, over some time.
struct Rotation {
  explicit Rotation(double time) : cosine(std::cos(time)), sine(std::sin(time)) {}

  void apply(double* u, double* momentum, Index count) const {
    for (Index j = 0; j < count; ++j) {
      const double position = u[j];
      u[j] = cosine * position + sine * momentum[j];
      momentum[j] = cosine * momentum[j] - sine * position;
    }
  }

  double cosine;
  double sine;
};

// One chain's point in phase space. Its coordinates u are the whitened sparse effects, followed by
// the whitened coordinates of the metric.
class PhasePoint {
 public:
  PhasePoint(const JointModel& model, const Tuning& tuning, ExecutionContext& context)
      : model_(model),
        tuning_(tuning),
        context_(context),
        map_(model, tuning.conditional),
        size_(model.covariance_parameter_count()),
        // The harmonic flow is inaccurate in heavy tails.
        harmonic_count_(model.fixed_prior().has_heavy_tails() ? model.sparse_count()
                                                              : model.coefficient_count()),
        u_(model.coefficient_count() + size_),
        momentum_(u_.size()),
        force_(u_.size()),
        v_(u_.size()),
        parameters_(size_),
        metric_input_(tuning.metric.dimension(), 1),
        metric_output_(metric_input_) {}

  const Vector& u() const { return u_; }
  const Vector& parameters() const { return parameters_; }
  double compute_kinetic_energy() const { return momentum_.squaredNorm() / 2; }

  // The inverse of `compute_coefficients`.
  void set_position(VectorView parameters, const double* x) {
    map_.set_covariance_parameters(parameters.data());
    map_.whiten(x, u_.data());
    u_.tail(size_) = tuning_.convert_to_coordinates(parameters);
    const Index dimension = tuning_.metric.dimension();
    u_.tail(dimension) = tuning_.metric.whiten(u_.tail(dimension));
  }

  void start_trajectory(const Vector& u, Random& random) {
    u_ = u;
    fill_normal(momentum_, random);
  }

  void compute_coefficients(double* x) {
    const Index dimension = tuning_.metric.dimension();
    metric_input_.col(0) = u_.tail(dimension);
    tuning_.metric.unwhiten(metric_input_, metric_output_);
    v_ << u_.head(model_.sparse_count()), metric_output_.col(0);
    parameters_ = v_.tail(size_);
    for (const auto [index, unit] : tuning_.sd_coordinates)
      parameters_[index] = unit * std::sinh(parameters_[index]);
    map_.set_covariance_parameters(parameters_.data());
    map_.transform(v_.data(), x);
  }

  // The log density of u at the last `compute_coefficients`, without the log likelihood.
  double compute_log_weight(const double* x) {
    double sum = map_.compute_log_weight(x, context_);
    for (const auto [index, unit] : tuning_.sd_coordinates)
      sum += std::log(std::hypot(unit, parameters_[index]));
    return sum;
  }

  // Applies the force at the last `compute_coefficients`. Overwrites `likelihood_gradient`.
  void kick(const double* x, double* likelihood_gradient, double time) {
    auto by_parameter = force_.tail(size_);
    map_.backpropagate(x, likelihood_gradient, force_.data(), by_parameter.data(), context_);
    for (const auto [index, unit] : tuning_.sd_coordinates) {
      const double sd = parameters_[index], slope = std::sqrt(unit * unit + sd * sd);
      by_parameter[index] = by_parameter[index] * slope + sd / slope;
    }
    const Index dimension = tuning_.metric.dimension();
    metric_input_.col(0) = force_.tail(dimension);
    metric_output_.flatten().setZero();
    tuning_.metric.add_whitened_gradient(metric_input_, metric_output_);
    force_.tail(dimension) = metric_output_.col(0);
    // The harmonic flow applies the standard normal's force, -u, so the kick omits it.
    force_.head(harmonic_count_) += u_.head(harmonic_count_);
    force_.tail(size_) += u_.tail(size_);
    momentum_ += time * force_;
  }

  void drift(double time) {
    const Rotation rotation(time);
    rotation.apply(u_.data(), momentum_.data(), harmonic_count_);
    const Index count = model_.coefficient_count() - harmonic_count_;
    u_.segment(harmonic_count_, count) += time * momentum_.segment(harmonic_count_, count);
    drift_covariance_parameters(time);
  }

 private:
  // The flow is reflected wherever a standard deviation reaches zero (Pakman and Paninski, 2014).
  // The metric's factor is upper triangular, so those boundaries involve no other coordinate.
  void drift_covariance_parameters(double time) {
    const auto factor = tuning_.metric.covariance_factor().bottomRightCorner(size_, size_);
    const auto mean = tuning_.metric.mean().tail(size_);
    auto u = u_.tail(size_);
    auto momentum = momentum_.tail(size_);
    for (int count = 0; count < max_reflection_count; ++count) {
      double free_time = time;
      Index boundary = -1;
      for (const auto [index, unit] : tuning_.sd_coordinates) {
        const double deviation = factor.row(index).dot(u), speed = factor.row(index).dot(momentum);
        const double amplitude = std::sqrt(deviation * deviation + speed * speed);
        if (!(amplitude > mean[index])) continue;
        const double hit_time = std::atan2(speed, deviation) + std::acos(-mean[index] / amplitude);
        if (hit_time < free_time) {
          free_time = hit_time;
          boundary = index;
        }
      }
      Rotation(free_time).apply(u.data(), momentum.data(), size_);
      if (boundary < 0) return;
      const auto normal = factor.row(boundary).transpose();
      momentum -= 2 * normal.dot(momentum) / normal.squaredNorm() * normal;
      time -= free_time;
    }
    momentum.setConstant(NAN);  // Rejects the trajectory.
  }

  const JointModel& model_;
  const Tuning& tuning_;
  ExecutionContext& context_;
  CoefficientMap map_;
  Index size_;            // The number of covariance parameters.
  Index harmonic_count_;  // The remaining coefficients take leapfrog steps.
  Vector u_, momentum_, force_, v_, parameters_;
  Points metric_input_, metric_output_;
};

class Trajectories final : public Transition {
 public:
  Trajectories(const JointModel& model, const Tuning& tuning,
               const GradientFunction& likelihood_gradient, const HmcOptions& options,
               std::span<Chain> chain_batch, ExecutionContext& context)
      : model_(model),
        tuning_(tuning),
        likelihood_gradient_(likelihood_gradient),
        options_(options),
        chain_batch_(chain_batch),
        context_(context),
        states_(chain_batch.size()),
        x_(model.coefficient_count(), std::ssize(chain_batch)),
        gradients_(x_.rows(), x_.cols()),
        log_densities_(chain_batch.size()) {
    for (Index c = 0; c < x_.cols(); ++c) {
      points_.emplace_back(model, tuning, context);
      refresh_cache(c);
    }
  }

  void refresh_cache(Index c) override {
    const Vector& position = chain_batch_[c].position;
    State& state = states_[c];
    double* x = x_.col(c).data();
    read_coefficients(model_, position, x_.col(c));
    points_[c].set_position(position.head(model_.covariance_parameter_count()), x);
    points_[c].compute_coefficients(x);
    model_.likelihood().evaluate(x_.col(c), {&state.log_density, 1}, workspace_, context_);
    state.log_density += points_[c].compute_log_weight(x);
    state.u = points_[c].u();
  }

  void step() override {
    const double step_count = std::ceil(tuning_.step_count);
    for (Index c = 0; c < x_.cols(); ++c)
      start_trajectory(c, tuning_.duration * std::numbers::pi / 2 / step_count);
    for (auto i = std::lround(std::min(step_count, options_.max_step_count)); i > 0; --i) {
      compute_coefficients();
      likelihood_gradient_(x_, gradients_, workspace_, context_);
      for (Index c = 0; c < x_.cols(); ++c) {
        const double step_size = states_[c].step_size;
        points_[c].kick(x_.col(c).data(), gradients_.col(c).data(), step_size);
        points_[c].drift(i > 1 ? step_size : step_size / 2);
      }
    }
    evaluate_log_densities();
    for (Index c = 0; c < x_.cols(); ++c) finish_trajectory(c);
  }

 private:
  struct State {
    Vector u;
    double log_density = 0;
    double kinetic_energy = 0;
    double step_size = 0;
  };

  void compute_coefficients() {
    for (Index c = 0; c < x_.cols(); ++c) points_[c].compute_coefficients(x_.col(c).data());
  }

  void evaluate_log_densities() {
    compute_coefficients();
    model_.likelihood().evaluate(x_, log_densities_, workspace_, context_);
    for (Index c = 0; c < x_.cols(); ++c)
      log_densities_[c] += points_[c].compute_log_weight(x_.col(c).data());
  }

  void start_trajectory(Index c, double step_size) {
    State& state = states_[c];
    Random& random = chain_batch_[c].random;
    if (random.draw_uniform() < options_.short_step_probability)
      step_size *= options_.short_step_factor;
    state.step_size = step_size * (1 + options_.step_size_jitter * (2 * random.draw_uniform() - 1));
    points_[c].start_trajectory(state.u, random);
    state.kinetic_energy = points_[c].compute_kinetic_energy();
    points_[c].drift(state.step_size / 2);
  }

  void finish_trajectory(Index c) {
    State& state = states_[c];
    Chain& chain = chain_batch_[c];
    const double gain = log_densities_[c] - state.log_density;
    double error = points_[c].compute_kinetic_energy() - state.kinetic_energy - gain;
    // At equilibrium the gain has a standard deviation of about the root of the dimension.
    const double ascent = gain - 3 * std::sqrt(static_cast<double>(state.u.size()));
    if (ascent > 0) error -= tuning_.ascent_tolerance * ascent;
    if (!(error < tuning_.divergent_energy_error)) ++chain.stats.divergence_count;
    if (chain.accept_or_reject(-error)) {
      state.u = points_[c].u();
      state.log_density = log_densities_[c];
      chain.position.head(model_.covariance_parameter_count()) = points_[c].parameters();
      write_coefficients(model_, x_.col(c), chain.position);
    }
    if (const Index count = model_.sparse_count(); tuning_.sums_effects)
      chain.position.tail(count) += chain.position.tail(2 * count).head(count);
  }

  const JointModel& model_;
  const Tuning& tuning_;
  const GradientFunction& likelihood_gradient_;
  const HmcOptions& options_;
  std::span<Chain> chain_batch_;
  ExecutionContext& context_;
  std::deque<PhasePoint> points_;  // They hold pointers into themselves, so they must not move.
  std::vector<State> states_;
  Matrix x_, gradients_;
  std::vector<double> log_densities_;
  Workspace workspace_;
};

}  // namespace

void read_coefficients(const JointModel& model, const Vector& position, Eigen::Ref<Vector> x) {
  const Index first = model.covariance_parameter_count(), size = model.border_count();
  x.tail(size) = position.segment(first, size);
  x.head(model.sparse_count()) = position.segment(first + size, model.sparse_count());
}

void write_coefficients(const JointModel& model, VectorView x, Vector& position) {
  const Index first = model.covariance_parameter_count(), size = model.border_count();
  position.segment(first, size) = x.tail(size);
  position.segment(first + size, model.sparse_count()) = x.head(model.sparse_count());
}

Vector Tuning::convert_to_coordinates(Vector parameters) const {
  for (const auto [index, unit] : sd_coordinates)
    parameters[index] = std::asinh(parameters[index] / unit);
  return parameters;
}

std::unique_ptr<Transition> make_trajectories(const JointModel& model, const Tuning& tuning,
                                              const GradientFunction& likelihood_gradient,
                                              const HmcOptions& options,
                                              std::span<Chain> chain_batch,
                                              ExecutionContext& context) {
  return std::make_unique<Trajectories>(model, tuning, likelihood_gradient, options, chain_batch,
                                        context);
}

}  // namespace logitcore::hierarchical
