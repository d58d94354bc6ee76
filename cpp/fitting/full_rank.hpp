// Reduction of a model to its identifiable parameters.
#pragma once

#include <optional>

#include "fitting/echelon.hpp"
#include "fitting/glm_model.hpp"

namespace logitcore {

struct ColumnSpace {
  Reparameterization working;  // Of full rank. It leaves out the aliased parameters.
  SparseMatrix null_vectors;   // One per aliased parameter.
};

// The ascending columns that depend on earlier ones.
Indices find_aliased_columns(const ModelColumns& columns, ExecutionContext& context);

// Drops the aliased parameters, and replaces each nearly collinear column by its residual. The
// other columns keep their storage. The result is empty if the model needs neither.
std::optional<ColumnSpace> reduce_to_full_rank(const GlmModel& model, ExecutionContext& context);

}  // namespace logitcore
