#include <cmath>
#include <utility>
#include <vector>

#include "design/rowwise_block.hpp"

namespace logitcore {
namespace {

// The table as readers use it: row 0 is that of the missing code, and under `is_exclusive` every
// row has exactly one entry, so that reading takes no branch.
SparseMatrix build_lookup_table(const SparseMatrix& table, bool is_exclusive) {
  SparseMatrix lookup{.column_count = table.column_count};
  lookup.append(0, NAN);
  lookup.finish_row();
  for (Index row = 0; row < table.row_count(); ++row, lookup.finish_row()) {
    table.for_each_in_row(row, [&](Index column, double value) { lookup.append(column, value); });
    if (is_exclusive && table.count_entries(row) == 0) lookup.append(0, 0);
  }
  return lookup;
}

template <class Code, bool is_exclusive>
class CodedBlock final : public RowwiseBlock<CodedBlock<Code, is_exclusive>> {
 public:
  CodedBlock(SparseMatrix table, Coding coding, std::span<const Code> codes)
      : RowwiseBlock<CodedBlock>(
            {.row_count = std::ssize(codes),
             .column_count = table.column_count,
             .entry_count = static_cast<double>(codes.size()) *
                            std::ceil(static_cast<double>(table.entry_count()) /
                                      static_cast<double>(std::max<Index>(1, table.row_count()))),
             .is_exclusive = is_exclusive,
             .has_only_indicators = coding.values == nullptr && table.has_only_indicators()}),
        lookup_(build_lookup_table(table, is_exclusive)),
        table_(std::move(table)),
        coding_(std::move(coding)),
        codes_(codes.data()) {}

  auto make_reader() const {
    return [codes = codes_, values = coding_.values, offsets = lookup_.offsets.data(),
            indices = lookup_.indices.data(),
            entries = lookup_.values.data()](Index row, const auto& visit) {
      const auto visit_entry = [&](Index k) {
        visit(indices[k], values != nullptr ? values[row] * entries[k] : entries[k]);
      };
      const Index lookup_row = Index{codes[row]} + 1;  // NOLINT(bugprone-signed-char-misuse)
      if (is_exclusive) return visit_entry(lookup_row);
      for (Index k = offsets[lookup_row]; k < offsets[lookup_row + 1]; ++k) visit_entry(k);
    };
  }

  BlockPointer select_columns(std::span<const Index> columns) const override {
    return make_coded_block(table_.select_columns(columns), coding_);
  }

  BlockPointer gather_rows(RowSelection rows) const override {
    const auto copy = std::make_shared<std::pair<std::vector<Code>, std::vector<double>>>(
        rows.count, coding_.values != nullptr ? rows.count : 0);
    auto& [codes, values] = *copy;
    for (Index i = 0; i < rows.count; ++i) codes[i] = codes_[rows[i]];
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = coding_.values[rows[i]];
    return make_coded_block(table_, {.codes = std::span<const Code>(codes),
                                     .values = values.empty() ? nullptr : values.data(),
                                     .owner = copy});
  }

  BlockContents copy_contents() const override { return {.table = table_, .coding = &coding_}; }

 private:
  SparseMatrix lookup_;
  SparseMatrix table_;
  Coding coding_;
  const Code* codes_;
};

}  // namespace

BlockPointer make_coded_block(SparseMatrix table, Coding coding) {
  const auto make = [&]<class Code>(std::span<const Code> codes) -> BlockPointer {
    if (table.is_exclusive())
      return std::make_shared<CodedBlock<Code, true>>(std::move(table), coding, codes);
    return std::make_shared<CodedBlock<Code, false>>(std::move(table), coding, codes);
  };
  return std::visit(make, coding.codes);
}

}  // namespace logitcore
