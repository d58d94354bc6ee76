#include "bindings/run_interruptible.hpp"

#include <pybind11/eval.h>

#include <chrono>
#include <future>

namespace py = pybind11;

namespace logitcore::bindings {
namespace {

// Below this operation count, starting threads costs about as much as the computation.
constexpr double min_threaded_operations = 2e7;
constexpr std::chrono::milliseconds poll_interval{50};

bool wait_for_result(const std::future<void>& result) {
  const py::gil_scoped_release release;
  return result.wait_for(poll_interval) == std::future_status::ready;
}

int resolve_thread_count(int thread_count) {
  if (thread_count > 0) return thread_count;
  return py::module_::import("logitcore._utils.threads")
      .attr("get_default_thread_count")()
      .cast<int>();
}

// Runs signal handlers, and raises any exception that another thread has set for this one. Python
// 3.14 delivers the latter only while it executes bytecode.
void check_interrupts() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  py::exec("pass", py::dict());
}

}  // namespace

void run_without_gil(int thread_count, double operation_count,
                     const std::function<void(ExecutionContext&)>& work,
                     const py::object& on_progress) {
  if (operation_count < min_threaded_operations) {
    ExecutionContext context(1);
    const py::gil_scoped_release release;
    work(context);
    return;
  }

  // An OpenMP pool belongs to the thread that started it. This one ends with the computation, so a
  // forked child never inherits a pool whose threads are gone.
  ExecutionContext context(resolve_thread_count(thread_count));
  auto result = std::async(std::launch::async, [&] { work(context); });
  try {
    while (!wait_for_result(result)) {
      check_interrupts();
      if (!on_progress.is_none()) on_progress(context.progress());
    }
  } catch (...) {
    context.cancel();
    const py::gil_scoped_release release;
    result.wait();
    throw;
  }
  result.get();
}

}  // namespace logitcore::bindings
