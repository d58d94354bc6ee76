#include "base/parallel.hpp"
#include "bindings/register.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace logitcore::bindings;
  module.doc() = "The compiled core of logitcore. Private: it changes without notice.";
  bind_design(module);
  bind_text(module);
  bind_model(module);
  bind_callback_density(module);
  bind_polytomous(module);
  bind_conditional(module);
  bind_priors(module);
  bind_information(module);
  bind_optimize(module);
  bind_firth(module);
  bind_regularization(module);
  bind_fitting(module);
  bind_estimability(module);
  bind_clusters(module);
  bind_mixed(module);
  bind_mcmc(module);
  bind_hierarchical(module);
  bind_predictive(module);
  bind_selection(module);
  bind_diagnostics(module);
  bind_metrics(module);
  bind_testing(module);
  module.def("get_openmp_thread_limit", logitcore::get_openmp_thread_limit);
  // It holds the GIL throughout, so no thread can leave `thread_ids` before its exception is set.
  module.def("raise_in_threads", [](const py::set& thread_ids, const py::type& exception) {
    for (const py::handle thread_id : thread_ids)
      PyThreadState_SetAsyncExc(thread_id.cast<unsigned long>(), exception.ptr());
  });
}
