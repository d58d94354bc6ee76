#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <type_traits>

#include "base/execution_context.hpp"

namespace logitcore::bindings {

void run_without_gil(int thread_count, double operation_count,
                     const std::function<void(ExecutionContext&)>& work,
                     const pybind11::object& on_progress);

// Returns work(context), which runs without the GIL. It raises KeyboardInterrupt on Ctrl-C, and
// passes the progress counter to `on_progress`. `operation_count` is approximate; small
// computations run on the calling thread alone. A `thread_count` of 0 selects the default, which is
// resolved only for a large computation.
template <class Work>
auto run_interruptible(int thread_count, double operation_count, const Work& work,
                       const pybind11::object& on_progress = pybind11::none()) {
  using Result = std::invoke_result_t<Work, ExecutionContext&>;
  if constexpr (std::is_void_v<Result>) {
    run_without_gil(thread_count, operation_count, work, on_progress);
  } else {
    Result result{};
    run_without_gil(
        thread_count, operation_count, [&](ExecutionContext& context) { result = work(context); },
        on_progress);
    return result;
  }
}

}  // namespace logitcore::bindings
