#pragma once

#include <span>
#include <vector>

#include "design/design_matrix.hpp"
#include "design/standardize.hpp"

namespace logitcore {

// How to standardise one column of a block.
struct ColumnRequest {
  double gap_factor;
  // A 0/1 column of the design that is 1 wherever this one is nonzero, or -1 for none.
  Index anchor;
};

struct BlockColumnScale {
  ColumnScale scale;
  // Whether the shift was subtracted, in the anchor's rows or else in all rows. The magnitudes in
  // `scale` are those of the stored column in either case.
  bool is_shifted;
};

// Scales each column of `block` as `standardize` does, and keeps it sparse. A column with an anchor
// is standardised within the anchor's rows. Any other is shifted only if most of its entries are
// nonzero, since otherwise its mean is at most its standard deviation. Appends to `scales`, and
// returns null if no value changes.
BlockPointer standardize_block(const ColumnBlock& block, std::span<const ColumnRequest> requests,
                               const DesignMatrix& design, const double* weights, bool centre,
                               std::vector<BlockColumnScale>& scales,
                               const ExecutionContext& context);

}  // namespace logitcore
