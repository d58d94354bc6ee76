// The values of linear functions of the parameters on the directions that a fit leaves open.
#pragma once

#include "design/design_matrix.hpp"
#include "fitting/sparse_algebra.hpp"

namespace logitcore {

// A function per row of `design`, whose entry j is `weights[j]` times column `columns[j]`.
struct Functionals {
  DesignMatrix design;
  Index row_count;
  Indices columns;
  Vector weights;
};

struct Subspace {
  SparseMatrix basis;   // A row per parameter, and a column per direction.
  Vector error_bounds;  // Of the entries in each row.
};

// The functionals that are nonzero on a subspace. A row with a missing value is not among them.
struct Projections {
  Indices rows;
  SparseMatrix values;
  std::vector<double> error_bounds;
};

Projections project_functionals(const Functionals& functionals, const Subspace& subspace,
                                ExecutionContext& context);

// Each projection's sign on the cone {c: normals c >= 0}, or NaN if it varies. `interior` is in it.
Vector compute_limit_signs(const Projections& projections, const SparseMatrix& normals,
                           VectorView interior, const ExecutionContext& context);

}  // namespace logitcore
