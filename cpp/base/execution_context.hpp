#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

namespace logitcore {

struct Cancelled : std::exception {};

// The thread count, cancellation flag and progress counter of a computation.
class ExecutionContext {
 public:
  explicit ExecutionContext(int thread_count) : thread_count_(thread_count) {}
  // A part of `parent`'s threads, which shares its flag and its counter.
  ExecutionContext(ExecutionContext& parent, int thread_count)
      : thread_count_(thread_count), root_(parent.root_) {}

  int thread_count() const { return thread_count_; }

  void cancel() { root_->cancelled_.store(true, std::memory_order_relaxed); }
  void throw_if_cancelled() const {
    if (root_->cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  }

  void add_progress(std::int64_t step_count) {
    root_->progress_.fetch_add(step_count, std::memory_order_relaxed);
  }
  std::int64_t progress() const { return root_->progress_.load(std::memory_order_relaxed); }

 private:
  int thread_count_;
  ExecutionContext* root_ = this;
  std::atomic<bool> cancelled_ = false;
  std::atomic<std::int64_t> progress_ = 0;
};

}  // namespace logitcore
