#pragma once

#include "bindings/py_likelihood.hpp"
#include "density/conditional_likelihood.hpp"

namespace logitcore::bindings {

// A conditional likelihood together with the memory that it points into.
struct PyConditionalLikelihood final : PyDensity {
  PyConditionalLikelihood(PyLikelihood rows, std::shared_ptr<const std::vector<Index>> offsets)
      : unconditional(std::move(rows)),
        set_offsets(std::move(offsets)),
        likelihood(unconditional.likelihood, *set_offsets) {}

  const LogDensity& density() const override { return likelihood; }

  PyLikelihood unconditional;
  std::shared_ptr<const std::vector<Index>> set_offsets;
  ConditionalLikelihood likelihood;
};

}  // namespace logitcore::bindings
