#pragma once

#include <functional>

#include "base/execution_context.hpp"
#include "base/index.hpp"

namespace logitcore {

// The calling thread's OpenMP limit, which threadpoolctl sets. Without OpenMP there is none, and it
// returns the largest int.
int get_openmp_thread_limit();

// How many threads `parallel_for` would use here. It is 1 inside another `parallel_for`, so that
// OpenMP regions are never nested.
int get_available_thread_count(const ExecutionContext& context);

// Calls task(0), ..., task(count - 1) in any order. The first exception cancels the remaining tasks
// and is rethrown.
void parallel_for(ExecutionContext& context, Index count, const std::function<void(Index)>& task);

// The same, but if there are at least two threads per task, they are divided between the tasks for
// their own calls of `parallel_for`. That starts a thread per task.
void parallel_for_with_teams(ExecutionContext& context, Index count,
                             const std::function<void(Index, ExecutionContext& team)>& task);

}  // namespace logitcore
