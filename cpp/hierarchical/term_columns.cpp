#include "hierarchical/term_columns.hpp"

#include <algorithm>
#include <utility>

namespace logitcore::hierarchical {
namespace {

// Shorter runs lose more to mispredicted branches than they gain from vector instructions.
constexpr Index min_mean_run_length = 12;

// Consecutive rows of one level.
struct Run {
  Index end;
  Index level;
};

std::vector<Run> find_runs(const std::vector<Index>& codes) {
  std::vector<Run> runs;
  for (Index end = 1; end <= std::ssize(codes); ++end) {
    if (end == std::ssize(codes) || codes[end] != codes[end - 1])
      runs.push_back({.end = end, .level = codes[end - 1]});
  }
  return runs;
}

// Indicators whose products handle a run at a time. Tables are usually sorted by a grouping factor.
class RunLengthBlock final : public ColumnBlock {
 public:
  RunLengthBlock(BlockPointer coded, std::vector<Run> runs)
      : ColumnBlock(coded->traits()), coded_(std::move(coded)), runs_(std::move(runs)) {}

  void add_product(RowRange rows, Vectors<const double> coefficients,
                   Vectors<double> out) const override {
    multiply(rows, coefficients, out);
  }
  void add_product(RowRange rows, Vectors<const float> coefficients,
                   Vectors<float> out) const override {
    multiply(rows, coefficients, out);
  }
  // A sampler calls this only to adapt.
  void add_transpose_product(RowRange rows, Vectors<const double> vectors,
                             Vectors<double> out) const override {
    coded_->add_transpose_product(rows, vectors, out);
  }
  void add_transpose_product(RowRange rows, Vectors<const float> vectors,
                             Vectors<float> out) const override {
    for_each_run(rows, [=](Index first, Index count, Index level) {
      for (Index k = 0; k < out.count; ++k) {
        out.data[k * out.stride + level] +=
            sum_values(vectors.data + k * vectors.stride + first, count);
      }
    });
  }

  void read_rows(RowSelection rows, SparseMatrix& out) const override {
    coded_->read_rows(rows, out);
  }
  void copy_columns(RowSelection rows, Vectors<double> out) const override {
    coded_->copy_columns(rows, out);
  }
  BlockPointer select_columns(std::span<const Index> columns) const override {
    return coded_->select_columns(columns);
  }

 private:
  // Unlike Eigen's sum, its order does not depend on the address.
  static float sum_values(const float* values, Index count) {
    Eigen::Array4f sums = Eigen::Array4f::Zero();
    Index i = 0;
    for (; i + 4 <= count; i += 4) sums += Eigen::Array4f::Map(values + i);
    float sum = sums.sum();
    for (; i < count; ++i) sum += values[i];
    return sum;
  }

  // Calls visit(first, count, level), with `first` counted from the start of `rows`.
  void for_each_run(RowRange rows, const auto& visit) const {
    auto run = std::ranges::upper_bound(runs_, rows.first, {}, &Run::end);
    for (Index first = 0; first < rows.count && run != runs_.end(); ++run) {
      const Index end = std::min(run->end - rows.first, rows.count);
      visit(first, end - first, run->level);
      first = end;
    }
  }

  template <class T>
  void multiply(RowRange rows, Vectors<const T> coefficients, Vectors<T> out) const {
    for_each_run(rows, [=](Index first, Index count, Index level) {
      for (Index k = 0; k < out.count; ++k) {
        const T effect = coefficients.data[k * coefficients.stride + level];
        for (T& value : std::span(out.data + k * out.stride + first, count)) value += effect;
      }
    });
  }

  BlockPointer coded_;
  std::vector<Run> runs_;
};

}  // namespace

void append_term_columns(const RandomTerm& term, std::vector<DesignMatrix>& parts) {
  const auto codes =
      std::make_shared<std::vector<std::int32_t>>(term.codes.begin(), term.codes.end());
  SparseMatrix identity{.column_count = term.level_count};
  for (Index level = 0; level < term.level_count; ++level, identity.finish_row())
    identity.append(level, 1);
  for (Index j = 0; j < term.covariates.cols(); ++j) {
    const std::span covariate(term.covariates.col(j).data(), term.codes.size());
    const bool is_intercept = std::ranges::all_of(covariate, [](double x) { return x == 1; });
    BlockPointer block =
        make_coded_block(identity, {.codes = std::span<const std::int32_t>(*codes),
                                    .values = is_intercept ? nullptr : covariate.data(),
                                    .owner = codes});
    if (is_intercept) {
      std::vector<Run> runs = find_runs(term.codes);
      if (std::ssize(runs) * min_mean_run_length <= std::ssize(term.codes))
        block = std::make_shared<RunLengthBlock>(block, std::move(runs));
    }
    parts.emplace_back(block);
  }
}

}  // namespace logitcore::hierarchical
