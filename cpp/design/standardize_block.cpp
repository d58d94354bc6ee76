#include "design/standardize_block.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/huge_pages.hpp"
#include "design/column_summary.hpp"
#include "design/sparse_block.hpp"

namespace logitcore {
namespace {

// Indicators are stored as they are, and need only their counts.
void measure_indicators(const ColumnBlock& block, bool centre,
                        std::vector<BlockColumnScale>& scales, const ExecutionContext& context) {
  const Vector ones = Vector::Ones(block_rows);
  Vector counts = Vector::Zero(block.column_count());
  for_each_block({.first = 0, .count = block.row_count()}, context, [&](RowRange rows) {
    block.add_transpose_product(rows, view_vectors(ones), view_vectors(counts));
  });
  for (const double count : counts) {
    const bool is_all_ones = count == static_cast<double>(block.row_count());
    const double max_abs = count > 0 ? 1 : 0;
    scales.push_back({.scale = {.shift = centre && is_all_ones ? 1.0 : 0.0,
                                .scale = 1,
                                .max_abs = max_abs,
                                .inlier_max_abs = max_abs,
                                .is_two_valued = true},
                      .is_shifted = false});
  }
}

// Calls visit(row, tile, i) on each row of the block, which is row i of `tile`.
void for_each_row(const ColumnBlock& block, const ExecutionContext& context, const auto& visit) {
  const SparseMatrix* stored = get_sparse_rows(block);
  SparseMatrix tile;
  for (Index first = 0; first < block.row_count(); first += block_rows) {
    context.throw_if_cancelled();
    const Index count = std::min(block_rows, block.row_count() - first);
    if (stored == nullptr) block.read_rows(RowRange{.first = first, .count = count}, tile);
    for (Index row = first; row < first + count; ++row)
      visit(row, stored != nullptr ? *stored : tile, stored != nullptr ? row : row - first);
  }
}

std::vector<ColumnSummary> summarize_columns(const ColumnBlock& block, const double* weights,
                                             const ExecutionContext& context) {
  std::vector<ColumnSummary> summaries(block.column_count());
  for_each_row(block, context, [&](Index row, const SparseMatrix& tile, Index i) {
    const double weight = weights != nullptr ? weights[row] : 1;
    tile.for_each_in_row(i, [weight, data = summaries.data()](Index column, double value) {
      if (value != 0) data[column].add_entry(value, weight);
    });
  });
  return summaries;
}

// The transpose of `columns`, whose entry counts are known.
SparseMatrix extract_columns(const ColumnBlock& block, std::span<const Index> columns,
                             std::span<const ColumnSummary> summaries,
                             const ExecutionContext& context) {
  SparseMatrix result{.column_count = block.row_count()};
  if (columns.empty()) return result;
  std::vector<Index> next(block.column_count(), -1);
  for (const Index j : columns) {
    next[j] = result.entry_count();
    result.offsets.push_back(next[j] + summaries[j].entry_count());
  }
  result.indices.resize(result.entry_count());
  result.values.resize(result.entry_count());
  for_each_row(block, context, [&](Index row, const SparseMatrix& tile, Index i) {
    tile.for_each_in_row(i, [&](Index column, double value) {
      if (next[column] < 0 || value == 0) return;
      result.indices[next[column]] = static_cast<std::int32_t>(row);
      result.values[next[column]++] = value;
    });
  });
  return result;
}

// Divides each column by its divisor. Those whose divisor is negative are `replaced_columns`, which
// take the columns of `replacements` in turn. The result has `entry_count` entries.
SparseMatrix assemble_rows(const ColumnBlock& block, std::span<const double> divisors,
                           std::span<const Index> replaced_columns,
                           const SparseMatrix& replacements, Index entry_count,
                           const ExecutionContext& context) {
  SparseMatrix result{.column_count = block.column_count()};
  result.offsets.reserve(block.row_count() + 1);
  reserve_huge_pages(result.indices, entry_count + 1);
  reserve_huge_pages(result.values, entry_count + 1);
  for_each_row(block, context, [&](Index row, const SparseMatrix& tile, Index i) {
    // The arrays grow in chunks, which are still in cache when they are overwritten.
    constexpr Index chunk_size = 4096;
    const Index size =
        result.entry_count() + tile.count_entries(i) + replacements.count_entries(row);
    if (size >= std::ssize(result.values)) {
      result.indices.resize(std::min(size + chunk_size, entry_count + 1));
      result.values.resize(result.indices.size());
    }
    std::int32_t* indices = result.indices.data();
    double* values = result.values.data();
    // The kept entries are written without a branch, and so with one entry of slack.
    Index end = result.entry_count();
    const Index first = end;
    tile.for_each_in_row(i, [&](std::int32_t column, double value) {
      indices[end] = column;
      values[end] = value / divisors[column];
      end += static_cast<Index>(divisors[column] > 0) & static_cast<Index>(value != 0);
    });
    // The replacements are merged in from the end of the row.
    Index target = end + replacements.count_entries(row);
    result.offsets.push_back(target);
    for (Index k = replacements.offsets[row + 1] - 1; target > end; --k) {
      const auto column = static_cast<std::int32_t>(replaced_columns[replacements.indices[k]]);
      while (end > first && indices[end - 1] > column) {
        indices[--target] = indices[--end];
        values[target] = values[end];
      }
      indices[--target] = column;
      values[target] = replacements.values[k];
    }
  });
  result.indices.resize(entry_count);
  result.values.resize(entry_count);
  return result;
}

// Standardises columns one by one. They are the rows of `source`.
class ColumnStandardizer {
 public:
  ColumnStandardizer(SparseMatrix source, const double* weights, double total_weight, bool centre)
      : source_(std::move(source)),
        result_{.column_count = source_.column_count},
        weights_(weights),
        total_weight_(total_weight),
        centre_(centre) {
    result_.indices.reserve(source_.entry_count());
    result_.values.reserve(source_.entry_count());
  }

  BlockColumnScale append_column(Index j, ColumnRequest request, const DesignMatrix& design) {
    rows_.clear();
    if (request.anchor >= 0) {
      design.for_each_entry(request.anchor, [&](Index row, double) { rows_.push_back(row); });
    } else if (2 * source_.count_entries(j) > source_.column_count) {
      rows_.resize(source_.column_count);
      std::iota(rows_.begin(), rows_.end(), 0);
    }
    const bool is_shifted = !rows_.empty();
    const ColumnScale scale =
        is_shifted ? append_shifted(j, request) : append_scaled(j, request.gap_factor);
    result_.finish_row();
    return {.scale = scale, .is_shifted = is_shifted};
  }

  SparseMatrix release_rows() && {
    source_ = {};
    return result_.transpose();
  }

 private:
  // Standardises the column's values in `rows_`.
  ColumnScale append_shifted(Index j, ColumnRequest request) {
    Vector values = Vector::Zero(std::ssize(rows_));
    auto next = rows_.begin();
    source_.for_each_in_row(j, [&](Index row, double value) {
      next = std::find(next, rows_.end(), row);
      if (next == rows_.end())
        throw std::invalid_argument("a column is nonzero outside its anchor");
      values[next - rows_.begin()] = value;
    });
    Vector weights;
    if (weights_ != nullptr) weights = Vector::Map(weights_, source_.column_count)(rows_);
    const ColumnScale scale = standardize(values, weights_ != nullptr ? weights.data() : nullptr,
                                          centre_ || request.anchor >= 0, request.gap_factor);
    for (Index k = 0; k < values.size(); ++k) result_.append(rows_[k], values[k]);
    return scale;
  }

  // The first row stands for all the zeros.
  ColumnScale append_scaled(Index j, double gap_factor) {
    const Index count = source_.count_entries(j);
    Vector values(count + 1), weights(count + 1);
    Index k = 0;
    source_.for_each_in_row(j, [&](Index row, double value) {
      values[++k] = value;
      weights[k] = weights_ != nullptr ? weights_[row] : 1;
    });
    values[0] = 0;
    weights[0] = std::max(0.0, total_weight_ - weights.tail(count).sum());
    ColumnScale scale = standardize(values, weights.data(), centre_, gap_factor);

    const bool has_outliers = scale.max_abs > scale.inlier_max_abs;
    const double inlier_bound = std::exchange(scale.inlier_max_abs, 0);
    scale.max_abs = 0;
    k = 0;
    source_.for_each_in_row(j, [&](Index row, double value) {
      value /= scale.scale;
      result_.append(row, value);
      scale.max_abs = std::max(scale.max_abs, std::abs(value));
      if (std::abs(values[++k]) <= inlier_bound || !has_outliers)
        scale.inlier_max_abs = std::max(scale.inlier_max_abs, std::abs(value));
    });
    return scale;
  }

  SparseMatrix source_;
  SparseMatrix result_;
  const double* weights_;
  double total_weight_;
  bool centre_;
  std::vector<Index> rows_;
};

}  // namespace

BlockPointer standardize_block(const ColumnBlock& block, std::span<const ColumnRequest> requests,
                               const DesignMatrix& design, const double* weights, bool centre,
                               std::vector<BlockColumnScale>& scales,
                               const ExecutionContext& context) {
  if (block.traits().has_only_indicators) {
    measure_indicators(block, centre, scales, context);
    return nullptr;
  }
  const double total_weight = weights != nullptr ? Vector::Map(weights, block.row_count()).sum()
                                                 : static_cast<double>(block.row_count());
  const std::vector<ColumnSummary> summaries = summarize_columns(block, weights, context);
  scales.resize(scales.size() + summaries.size());
  const auto block_scales = std::span(scales).last(summaries.size());

  // Most columns are scaled from their summaries. The remaining ones need all their values.
  std::vector<double> divisors(summaries.size(), -1);
  std::vector<Index> remaining;
  Index entry_count = 0;
  for (Index j = 0; j < block.column_count(); ++j) {
    const auto scale = summaries[j].find_scale(total_weight, centre, requests[j].gap_factor);
    if (!scale || requests[j].anchor >= 0 || 2 * summaries[j].entry_count() > block.row_count()) {
      remaining.push_back(j);
      continue;
    }
    block_scales[j] = {.scale = *scale, .is_shifted = false};
    divisors[j] = scale->scale;
    entry_count += summaries[j].entry_count();
  }
  ColumnStandardizer standardizer(extract_columns(block, remaining, summaries, context), weights,
                                  total_weight, centre);
  for (Index k = 0; k < std::ssize(remaining); ++k) {
    context.throw_if_cancelled();
    block_scales[remaining[k]] = standardizer.append_column(k, requests[remaining[k]], design);
  }
  SparseMatrix replacements = std::move(standardizer).release_rows();
  if (remaining.size() == summaries.size()) return make_sparse_block(std::move(replacements));
  return make_sparse_block(assemble_rows(block, divisors, remaining, replacements,
                                         entry_count + replacements.entry_count(), context));
}

}  // namespace logitcore
