#include "fitting/pure_cells.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace logitcore {
namespace {

// Numbers at most `capacity` distinct values, in the order of their first appearance.
class ValueIndex {
 public:
  explicit ValueIndex(Index capacity)
      : capacity_(capacity),
        slots_(std::bit_ceil(static_cast<std::size_t>(4 * capacity))),
        shift_(64 - std::countr_zero(slots_.size())) {}

  // The value's number, or -1 if there is no room for it.
  Index find(double value) {
    const auto key = std::bit_cast<std::uint64_t>(value + 0.0);
    std::size_t index = (key ^ key >> 32U) * 0x9e3779b97f4a7c15U >> shift_;
    for (; slots_[index].number >= 0; index = (index + 1) & (slots_.size() - 1)) {
      if (slots_[index].key == key) return slots_[index].number;
    }
    if (count_ == capacity_) return -1;
    slots_[index] = {.key = key, .number = count_};
    return count_++;
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    Index number = -1;
  };

  Index capacity_;
  Index count_ = 0;
  std::vector<Slot> slots_;
  int shift_;
};

// Columns that assign rows to cells: by their distinct rows or, if `is_sparse`, a cell per column.
struct Grouping {
  DesignMatrix columns;
  bool is_sparse;

  Index max_cell_count() const { return columns.column_count() + (is_sparse ? 0 : 1); }

  // Calls visit(row, cell, whether the row's entry is negative) until is_finished(). Returns false
  // if there are too many distinct rows.
  bool scan(Index row_count, const ExecutionContext& context, const auto& visit,
            const auto& is_finished) const {
    const Vector weights = make_generic_weights(is_sparse ? 0 : columns.column_count());
    ValueIndex cells(weights.size() + 1);
    alignas(cache_line_bytes) std::array<double, block_rows> hashes;  // NOLINT(*-member-init)
    // A numeric column fails within a few rows, so the first block is short.
    for (RowRange rows{.first = 0, .count = kernels::row_multiple};
         rows.first < row_count && !is_finished();
         rows = {.first = rows.first + rows.count, .count = block_rows}) {
      context.throw_if_cancelled();
      const Index count = std::min(rows.count, row_count - rows.first);
      if (is_sparse) {
        const SparseMatrix tile =
            columns.copy_to_sparse(RowRange{.first = rows.first, .count = count});
        for (Index i = 0; i < count; ++i)
          tile.for_each_in_row(i,
                               [&](Index j, double value) { visit(rows.first + i, j, value < 0); });
        continue;
      }
      columns.multiply({.first = rows.first, .count = kernels::pad_count(count)},
                       kernels::view_vector(weights.data()), nullptr,
                       kernels::view_vector(hashes.data()));
      for (Index i = 0; i < count; ++i) {
        const Index cell = cells.find(hashes[i]);
        if (cell < 0) return false;
        visit(rows.first + i, cell, false);
      }
    }
    return true;
  }
};

enum class ScanResult : std::uint8_t { no_cells, unchanged, separated };

class PureCellSearch {
 public:
  PureCellSearch(const OutcomeConstraints& constraints, Index row_count,
                 const ExecutionContext& context)
      : constraints_(constraints), row_count_(row_count), context_(context) {}

  ScanResult separate(const Grouping& grouping) {
    const ShiftSet all_shifts = ~ShiftSet() >> (ShiftSet().size() - constraints_.shift_count);
    std::vector<Cell> cells(grouping.max_cell_count());
    Mask is_mixed(cells.size());
    std::size_t mixed_count = 0;
    const auto count_row = [&](Index row, Index index, bool is_negative) {
      if (is_mixed[index]) return;
      Cell& cell = cells[index];
      for_each_remaining(row, [&](Index, const ConstraintType& type) {
        cell.rising |= is_negative ? type.falling : type.rising;
        cell.falling |= is_negative ? type.rising : type.falling;
      });
      is_mixed[index] = (cell.rising & cell.falling) == all_shifts;
      mixed_count += is_mixed[index];
    };
    if (!grouping.scan(row_count_, context_, count_row,
                       [&] { return mixed_count == cells.size(); }))
      return ScanResult::no_cells;
    if (std::ranges::all_of(cells, [](const Cell& cell) { return cell.rising == cell.falling; }))
      return ScanResult::unchanged;

    is_separated_.resize(constraints_.is_active.size());
    const auto mark_row = [&](Index row, Index index, bool /*is_negative*/) {
      if (is_mixed[index]) return;
      const ShiftSet free_shifts = cells[index].rising ^ cells[index].falling;
      for_each_remaining(row, [&](Index constraint, const ConstraintType& type) {
        is_separated_[constraint] = ((type.rising | type.falling) & free_shifts).any();
      });
    };
    grouping.scan(row_count_, context_, mark_row, [] { return false; });
    return ScanResult::separated;
  }

  Mask release() { return std::move(is_separated_); }

 private:
  // The shifts that raise some constraint of the cell, and those that lower one.
  struct Cell {
    ShiftSet rising;
    ShiftSet falling;
  };

  void for_each_remaining(Index row, const auto& visit) const {
    for (Index slot = 0; slot < constraints_.slot_count; ++slot) {
      const Index index = row * constraints_.slot_count + slot;
      if (constraints_.is_active[index] && (is_separated_.empty() || !is_separated_[index]))
        visit(index, constraints_.get_type(row, slot));
    }
  }

  const OutcomeConstraints& constraints_;
  Index row_count_;
  const ExecutionContext& context_;
  Mask is_separated_;
};

std::vector<Indices> list_column_groups(const ModelColumns& columns,
                                        const std::vector<Indices>& term_groups) {
  std::vector<Indices> groups;
  for (const Indices& terms : term_groups) {
    Indices& group = groups.emplace_back(list_indices(std::ssize(columns.terms)));
    std::erase_if(group, [&](Index j) { return std::ranges::count(terms, columns.terms[j]) == 0; });
  }
  // The indicators of a sparse matrix can be a factor too.
  Indices exclusive = columns.matrix.find_exclusive_columns();
  if (std::ranges::find(groups, exclusive) == groups.end()) groups.push_back(std::move(exclusive));
  std::erase(groups, Indices());
  return groups;
}

}  // namespace

Mask find_pure_cells(const ModelColumns& columns, const std::vector<Indices>& term_groups,
                     const OutcomeConstraints& constraints, const ExecutionContext& context) {
  PureCellSearch search(constraints, columns.row_count, context);
  std::vector<Grouping> groupings;
  Index unchanged_count = 0;  // Of the groupings that were scanned since the last separation.
  const auto add_grouping = [&](std::span<const Index> indices, bool is_sparse) {
    Grouping grouping{.columns = columns.matrix.select_columns(indices), .is_sparse = is_sparse};
    const ScanResult result = search.separate(grouping);
    if (result == ScanResult::no_cells) return false;
    unchanged_count = result == ScanResult::separated ? 0 : unchanged_count + 1;
    groupings.push_back(std::move(grouping));
    return true;
  };

  Indices grouped(columns.has_intercept ? 1 : 0);
  for (const Indices& group : list_column_groups(columns, term_groups)) {
    if (add_grouping(group, false)) grouped.insert(grouped.end(), group.begin(), group.end());
  }
  Indices sparse;
  for (const Index j : list_complement(grouped, columns.count())) {
    if (columns.matrix.is_dense_column(j)) {
      add_grouping(std::array{j}, false);
    } else {
      sparse.push_back(j);
    }
  }
  if (!sparse.empty()) add_grouping(sparse, true);

  for (Index k = 0; unchanged_count < std::ssize(groupings); k = (k + 1) % std::ssize(groupings))
    unchanged_count =
        search.separate(groupings[k]) == ScanResult::separated ? 0 : unchanged_count + 1;
  return search.release();
}

}  // namespace logitcore
