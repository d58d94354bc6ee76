// The search for a point c inside a cone {c: normals c >= 0}, whose normals have unit length.
#pragma once

#include <functional>

#include "families/outcome_constraints.hpp"
#include "fitting/sparse_algebra.hpp"

namespace logitcore {

// A point of the cone that satisfies as many constraints strictly as possible.
struct ConePoint {
  Vector point;
  Mask is_strict;
};

// Solves that problem as a linear programme.
using ConeSolver = std::function<ConePoint(const SparseMatrix& normals)>;

// Calls `solver` only if neither `guess`, which may be empty, nor cheaper methods give a point that
// `is_interior` accepts.
ConePoint find_interior(const SparseMatrix& normals, const Vector& guess,
                        const std::function<bool(const Vector&)>& is_interior,
                        const ConeSolver& solver);

}  // namespace logitcore
