#include "fitting/estimability.hpp"

#include <utility>

#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "bindings/sparse_arrays.hpp"
#include "fitting/cone.hpp"

namespace logitcore::bindings {
namespace {

// The approximate operations of a test of membership in a cone, per entry of its generators.
constexpr double cone_test_cost = 100;

Projections project_py_functionals(const PyDesign& design, const Array<Index>& columns,
                                   Vector weights, const TableArrays& basis, Vector error_bounds,
                                   int thread_count) {
  const Subspace subspace{.basis = read_table(basis), .error_bounds = std::move(error_bounds)};
  check_argument(columns.size() == weights.size() && columns.size() == subspace.basis.row_count() &&
                     columns.size() == subspace.error_bounds.size(),
                 "expected a column, a weight, a row of the basis and an error per parameter");
  check_indices(view_array(columns), design.design.column_count(), "column index out of range");
  const Functionals functionals{.design = design.design,
                                .row_count = design.row_count,
                                .columns = {columns.data(), columns.data() + columns.size()},
                                .weights = std::move(weights)};
  return run_interruptible(thread_count, 32 * design.entry_count(), [&](ExecutionContext& context) {
    return project_functionals(functionals, subspace, context);
  });
}

SparseMatrix read_normals(const TableArrays& arrays, const Vector& interior) {
  SparseMatrix normals = read_table(arrays);
  check_argument(normals.column_count == interior.size(), "expected a normal per direction");
  return normals;
}

Vector compute_py_limit_signs(const Projections& self, const TableArrays& arrays,
                              const Vector& interior) {
  const SparseMatrix normals = read_normals(arrays, interior);
  check_argument(self.values.column_count == interior.size(), "expected a normal per direction");
  const double cost = cone_test_cost * static_cast<double>(normals.entry_count()) *
                      static_cast<double>(self.rows.size());
  return run_interruptible(1, cost, [&](const ExecutionContext& context) {
    return compute_limit_signs(self, normals, interior, context);
  });
}

TableArrays find_py_extreme_rays(const TableArrays& arrays, const Vector& interior) {
  const SparseMatrix normals = read_normals(arrays, interior);
  const double cost = cone_test_cost * static_cast<double>(normals.entry_count()) *
                      static_cast<double>(normals.row_count());
  return write_table(run_interruptible(1, cost, [&](const ExecutionContext& context) {
    return find_extreme_rays(normals, interior, context);
  }));
}

}  // namespace

void bind_estimability(py::module_& module) {
  py::class_<Projections>(module, "Projections")
      .def(py::init(&project_py_functionals))
      .def_property_readonly(
          "rows", [](const Projections& self) { return copy_to_array<Index>(self.rows); })
      .def("compute_limit_signs", compute_py_limit_signs);
  module.def("find_extreme_rays", find_py_extreme_rays);
}

}  // namespace logitcore::bindings
