#pragma once

#include <pybind11/pybind11.h>

#include "mcmc/options.hpp"
#include "selection/options.hpp"

namespace logitcore::bindings {

struct PySamplingOptions : SamplingOptions {
  SelectionOptions selection{};
};

// Returns each sampler's description by its name.
pybind11::dict describe_samplers(const auto& table) {
  pybind11::dict descriptions;
  for (const auto* entry : table) descriptions[pybind11::str(entry->name)] = entry->description;
  return descriptions;
}

// Binds the private switches of the ablation benchmark, and the policy's test hook.
void bind_ablation(pybind11::module_& module, pybind11::class_<PySamplingOptions>& options);

}  // namespace logitcore::bindings
