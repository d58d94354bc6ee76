#include "base/parallel.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <limits>
#include <mutex>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace logitcore {
namespace {

// Keeps the first exception of concurrent tasks, and cancels the others.
class TaskGroup {
 public:
  explicit TaskGroup(ExecutionContext& context) : context_(context) {}

  void run_task(const auto& task) {
    try {
      context_.throw_if_cancelled();
      task();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!first_error_) first_error_ = std::current_exception();
      context_.cancel();
    }
  }
  void rethrow_first_error() const {
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  ExecutionContext& context_;
  std::exception_ptr first_error_;
  std::mutex mutex_;
};

}  // namespace

int get_openmp_thread_limit() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return std::numeric_limits<int>::max();
#endif
}

int get_available_thread_count([[maybe_unused]] const ExecutionContext& context) {
#ifdef _OPENMP
  return omp_in_parallel() != 0 ? 1 : context.thread_count();
#else
  return 1;
#endif
}

void parallel_for(ExecutionContext& context, Index count, const std::function<void(Index)>& task) {
  const auto thread_count =
      static_cast<int>(std::min<Index>(get_available_thread_count(context), count));
  if (thread_count <= 1) {
    for (Index i = 0; i < count; ++i) {
      context.throw_if_cancelled();
      task(i);
    }
    return;
  }

  TaskGroup group(context);
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) num_threads(thread_count)
#endif
  for (Index i = 0; i < count; ++i) group.run_task([&] { task(i); });
  group.rethrow_first_error();
}

// A nested OpenMP region would start its threads at every call. A thread outside OpenMP keeps a
// pool of its own, which ends with the task, so a forked child never inherits it.
void parallel_for_with_teams(ExecutionContext& context, Index count,
                             const std::function<void(Index, ExecutionContext&)>& task) {
  const Index team_size = count > 1 ? get_available_thread_count(context) / count : 1;
  if (team_size <= 1) return parallel_for(context, count, [&](Index i) { task(i, context); });

  TaskGroup group(context);
  std::vector<std::future<void>> results(count);
  for (Index i = 0; i < count; ++i) {
    results[i] = std::async(std::launch::async, [&, i] {
      ExecutionContext team(context, static_cast<int>(team_size));
      group.run_task([&] { task(i, team); });
    });
  }
  for (auto& result : results) result.get();
  group.rethrow_first_error();
}

}  // namespace logitcore
