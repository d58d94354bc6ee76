#include "mcmc/transition.hpp"

namespace logitcore {
namespace {

class CompositeTransition final : public Transition {
 public:
  CompositeTransition(std::vector<std::unique_ptr<Transition>> parts, std::span<Chain> chain_batch,
                      Index repeat_count)
      : parts_(std::move(parts)),
        chain_batch_(chain_batch),
        repeat_count_(repeat_count),
        cached_positions_(parts_.size(), collect_positions(chain_batch)) {}

  void step() override {
    for (Index repeat = 0; repeat < repeat_count_; ++repeat) {
      for (std::size_t k = 0; k < parts_.size(); ++k) step_part(*parts_[k], cached_positions_[k]);
    }
  }

 private:
  void step_part(Transition& part, Matrix& positions) {
    for (Index c = 0; c < positions.cols(); ++c) {
      if (positions.col(c) != chain_batch_[c].position) part.refresh_cache(c);
    }
    part.step();
    for (Index c = 0; c < positions.cols(); ++c) positions.col(c) = chain_batch_[c].position;
  }

  std::vector<std::unique_ptr<Transition>> parts_;
  std::span<Chain> chain_batch_;
  Index repeat_count_;
  std::vector<Matrix> cached_positions_;  // After each part's last step.
};

}  // namespace

Matrix collect_positions(std::span<const Chain> chains) {
  Matrix result(chains.front().position.size(), chains.size());
  for (Index c = 0; c < result.cols(); ++c) result.col(c) = chains[c].position;
  return result;
}

std::unique_ptr<Transition> compose_transitions(std::vector<std::unique_ptr<Transition>> parts,
                                                std::span<Chain> chain_batch, Index repeat_count) {
  if (parts.size() == 1 && repeat_count == 1) return std::move(parts.front());
  return std::make_unique<CompositeTransition>(std::move(parts), chain_batch, repeat_count);
}

TransitionFactory compose_factories(std::vector<TransitionFactory> factories) {
  std::erase(factories, nullptr);
  if (factories.empty()) return {};
  return
      [factories = std::move(factories)](std::span<Chain> chain_batch, ExecutionContext& context) {
        std::vector<std::unique_ptr<Transition>> parts;
        parts.reserve(factories.size());
        for (const TransitionFactory& make : factories) parts.push_back(make(chain_batch, context));
        return compose_transitions(std::move(parts), chain_batch);
      };
}

}  // namespace logitcore
