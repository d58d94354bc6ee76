#include "design/column_views.hpp"

namespace logitcore {

std::vector<ColumnView> view_columns(const DesignMatrix& design) {
  std::vector<ColumnView> views;
  views.reserve(design.column_count());
  Scratch<double> unused;
  for (const DesignMatrix& part : design.split()) {
    const ColumnBlock* block = part.get_single_block();
    for (Index j = 0; j < part.column_count(); ++j) {
      if (block == nullptr) {
        views.push_back({.values = part.view_column(j, unused),
                         .rows = nullptr,
                         .count = part.row_count(),
                         .is_dense = true,
                         .is_indicator = false});
        continue;
      }
      const SparseMatrix& columns = block->by_column();
      views.push_back({.values = columns.values.data() + columns.offsets[j],
                       .rows = columns.indices.data() + columns.offsets[j],
                       .count = columns.count_entries(j),
                       .is_dense = false,
                       .is_indicator = block->traits().has_only_indicators});
    }
  }
  return views;
}

}  // namespace logitcore
