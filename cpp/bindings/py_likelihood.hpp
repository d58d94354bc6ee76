#pragma once

#include <memory>
#include <variant>

#include "bindings/arrays.hpp"
#include "density/jeffreys.hpp"
#include "linalg/cholesky.hpp"

namespace logitcore::bindings {

// Python's `None | Jeffreys | Prior`, where None is flat.
using PyPrior = std::variant<std::monostate, const Jeffreys*, const Prior*>;

// Any likelihood, for the functions that need only a `LogDensity`.
struct PyDensity {
  virtual ~PyDensity() = default;
  virtual const LogDensity& density() const = 0;

  std::unique_ptr<Posterior> make_posterior(PyPrior prior) const;

  void check_parameter_count(Index size) const {
    check_argument(size == density().parameter_count(), "expected one coefficient per column");
  }
  // Approximate operation counts, which decide whether a computation uses threads.
  virtual double estimate_gradient_cost() const { return density().traits().gradient_cost; }
  virtual double estimate_information_cost() const {
    const DensityTraits traits = density().traits();
    return traits.gradient_cost + traits.gram_cost +
           estimate_cholesky_cost(density().parameter_count());
  }
};

// A likelihood of independent rows, together with the memory that it points into.
struct PyLikelihood final : PyDensity {
  PyLikelihood(PyDesign columns, std::shared_ptr<const Buffer<double>> padded_offset,
               GlmLikelihood glm)
      : design(std::move(columns)), offset(std::move(padded_offset)), likelihood(std::move(glm)) {}

  // `designs` are views of `design`.
  static PyLikelihood create(const PyDesign& design, std::shared_ptr<const Family> family,
                             std::vector<DesignMatrix> designs, Vector column_max_abs,
                             const std::optional<Vector>& offset);

  const LogDensity& density() const override { return likelihood; }

  PyDesign design;
  std::shared_ptr<const Buffer<double>> offset;
  GlmLikelihood likelihood;
};

}  // namespace logitcore::bindings
