#include "density/conditional_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "density/row_segments.hpp"
#include "design/dense_columns.hpp"
#include "families/conditional_binomials.hpp"

namespace logitcore {
namespace {

// Returns visit(size), with a constant for the usual sizes of a set so that its loops are unrolled.
template <Index candidate = 2>
auto with_constant_size(Index size, const auto& visit) {
  if constexpr (candidate > 6) {
    return visit(size);
  } else {
    if (size == candidate) return visit(std::integral_constant<Index, candidate>());
    return with_constant_size<candidate + 1>(size, visit);
  }
}

}  // namespace

// The sets that start in one block of rows. Its vectors cover the aligned range around their rows.
//
// A set with one success or one failure is a multinomial trial, whose probabilities are a softmax.
class ConditionalLikelihood::Tile {
 public:
  Tile(const ConditionalLikelihood& likelihood, RowRange block) : likelihood_(likelihood) {
    const auto find_set = [&](Index row) {
      return std::ranges::lower_bound(likelihood.sets_, row, {}, &Set::first);
    };
    sets_ = {find_set(block.first), find_set(block.first + block.count)};
    if (sets_.empty()) return;
    rows_.first = sets_.front().first / kernels::row_multiple * kernels::row_multiple;
    rows_.count = kernels::pad_count(sets_.back().first + sets_.back().size) - rows_.first;
  }

  std::span<const Set> sets() const { return sets_; }
  Index first_set() const { return sets_.data() - likelihood_.sets_.data(); }

  // Calls add(point, index in `sets()`, log likelihood) for the informative sets.
  void evaluate(MatrixView thetas, Scratch<double>& scratch, const ExecutionContext& context,
                const auto& add) {
    constexpr Index max_batch_values = 16 * block_rows;
    if (sets_.empty()) return;
    const Index batch_size = std::clamp<Index>(max_batch_values / rows_.count, 1, thetas.cols());
    double* terms = scratch.reserve((1 + batch_size) * rows_.count);
    for (Index first = 0; first < thetas.cols(); first += batch_size) {
      context.throw_if_cancelled();
      const Index count = std::min(batch_size, thetas.cols() - first);
      double* eta = terms + rows_.count;
      likelihood_.unconditional_.predict(thetas.middleCols(first, count), rows_, eta);
      for (Index point = first; point < first + count; ++point, eta += rows_.count) {
        exponentiate(eta, terms);
        for (Index k = 0; k < std::ssize(sets_); ++k) {
          const Set& set = sets_[k];
          const Index start = set.first - rows_.first;
          if (set.kind == SetKind::general) {
            add(point, k, binomials_.evaluate(likelihood_.get_counts(set), eta + start));
          } else if (is_multinomial(set)) {
            double total = 0;
            for (Index i = start; i < start + set.size; ++i) total += terms[i];
            add(point, k, eta[start + set.single_row] - std::log(total));
          }
        }
      }
    }
  }

  // Returns the log likelihood. Unless `information` is null, it adds to its lower triangle.
  double differentiate(VectorView theta, Scratch<double>& scratch, double* information) {
    const Index size = information != nullptr ? theta.size() : 0;
    const Index stride = compute_padded_height(rows_.count + kernels::row_multiple);
    double* eta = scratch.reserve((3 + size) * stride);
    scores_ = eta + stride;
    weights_ = scores_ + stride;
    columns_ = {.data = weights_ + stride, .count = size, .stride = stride};
    likelihood_.unconditional_.predict(theta, rows_, eta);
    exponentiate(eta, weights_);
    std::fill_n(scores_, rows_.count, 0);
    if (size > 0) {
      likelihood_.unconditional_.design(0).copy_columns(rows_, columns_);
      view_columns().bottomRows(stride - rows_.count).setZero();
    }

    double value = 0;
    Index end = 0;  // Of the rows whose weights are set.
    for (const Set& set : sets_) {
      if (set.kind == SetKind::uninformative) continue;
      const Index start = set.first - rows_.first;
      std::fill(weights_ + end, weights_ + start, 0);
      end = start + set.size;
      if (set.kind == SetKind::general) {
        value += differentiate_general(set, eta, information);
      } else {
        value += with_constant_size(
            set.size, [&](auto count) { return differentiate_multinomial(set, count, eta); });
      }
    }
    std::fill(weights_ + end, weights_ + rows_.count, 0);
    add_gram(columns_, rows_.count, weights_, information);
    return value;
  }

  // These two follow `differentiate`.
  void add_gradient(double* gradient) const {
    likelihood_.unconditional_.add_gradient(rows_, scores_, gradient);
  }
  void copy_scores(double* all_rows) const {
    const Index first = sets_.front().first, end = sets_.back().first + sets_.back().size;
    std::copy_n(scores_ + (first - rows_.first), end - first, all_rows + first);
  }

 private:
  static bool is_multinomial(const Set& set) {
    return set.kind == SetKind::one_success || set.kind == SetKind::one_failure;
  }

  static void add_gram(Vectors<const double> columns, Index row_count, const double* weights,
                       double* out) {
    if (columns.count == 0) return;
    const DenseColumns<double> dense(columns);
    const auto slice = dense.slice({.first = 0, .count = row_count}, 0, columns.count);
    kernels::get_active_table().compute_gram(slice, slice, weights, out, columns.count);
  }

  Eigen::Map<Matrix> view_columns() const {
    return {columns_.data, columns_.stride, columns_.count};
  }

  // In the multinomial sets, replaces `eta` by the log odds of the single outcome against those of
  // the most probable row, and sets `terms` to the odds times the trials.
  void exponentiate(double* eta, double* terms) const {
    bool has_multinomial_set = false;
    for (const Set& set : sets_) {
      if (!is_multinomial(set)) continue;
      has_multinomial_set = true;
      double* values = eta + (set.first - rows_.first);
      const double sign = set.kind == SetKind::one_success ? 1 : -1;
      with_constant_size(set.size, [&](auto size) {
        double top = sign * values[0];
        for (Index i = 1; i < size; ++i) top = std::max(top, sign * values[i]);
        for (Index i = 0; i < size; ++i) values[i] = sign * values[i] - top;
      });
    }
    if (!has_multinomial_set) return;
    const auto view = [&](auto* data) { return Eigen::ArrayXd::MapAligned(data, rows_.count); };
    get_logit_link().probability(eta, rows_.count, terms, nullptr, nullptr);
    view(terms) /= 1 - view(terms);
    const kernels::BinomialCounts<double>& counts = likelihood_.counts_;
    if (!counts.is_binary)
      view(terms) *= view(counts.successes + rows_.first) + view(counts.failures + rows_.first);
  }

  // Subtracts the weighted mean from the rows of a set, so that its information has no
  // cancellation.
  void centre_columns(Index start, auto size) const {
    const double* weights = weights_ + start;
    for (Index j = 0; j < columns_.count; ++j) {
      double* column = columns_.data + j * columns_.stride + start;
      double mean = 0;
      for (Index i = 0; i < size; ++i) mean += weights[i] * column[i];
      for (Index i = 0; i < size; ++i) column[i] -= mean;
    }
  }

  double differentiate_multinomial(const Set& set, auto size, const double* eta) const {
    const Index start = set.first - rows_.first, single = start + set.single_row;
    const double single_term = std::exchange(weights_[single], 0);
    double others = 0;  // 1 minus the single row's probability would cancel under separation.
    for (Index i = 0; i < size; ++i) others += weights_[start + i];
    weights_[single] = single_term;
    const double total = others + single_term, scale = 1 / total;
    const double sign = set.kind == SetKind::one_success ? 1 : -1;
    for (Index i = 0; i < size; ++i) scores_[start + i] = -sign * (weights_[start + i] *= scale);
    scores_[single] = sign * others * scale;
    centre_columns(start, size);
    return eta[single] - std::log(total);
  }

  // Adds the low-rank part of the set's covariance to `information`.
  double differentiate_general(const Set& set, const double* eta, double* information) {
    const Index start = set.first - rows_.first, size = columns_.count;
    const double value = binomials_.evaluate(likelihood_.get_counts(set), eta + start);
    auto weights = Vector::Map(weights_ + start, set.size);
    if (size > 0) {
      for (Index i = 0; i < set.size; ++i) weights[i] = binomials_.get_variance(i);
      if (const double total = weights.sum(); total > 0) weights /= total;
      centre_columns(start, set.size);
    }

    const Index count = binomials_.factor_count(), padded_count = kernels::pad_count(count);
    const Index stride = compute_padded_height(std::min(set.size, block_rows));
    const Vectors<double> factors{
        .data = factor_scratch_.reserve(count * stride + (size + 1) * padded_count),
        .count = count,
        .stride = stride};
    const Vectors<double> products{
        .data = factors.data + count * stride, .count = size, .stride = padded_count};
    std::fill_n(products.data, (size + 1) * padded_count, 0);
    factor_columns_.pointers.resize(count);
    for (Index k = 0; k < count; ++k) factor_columns_.pointers[k] = factors.data + k * stride;
    for (Index first = 0; first < set.size; first += block_rows) {
      const Index row_count = std::min(block_rows, set.size - first);
      binomials_.differentiate(first, row_count, scores_ + start + first,
                               size > 0 ? &weights[first] : nullptr, factors);
      if (size == 0) continue;
      const RowRange padded{.first = 0, .count = kernels::pad_count(row_count)};
      for (Index k = 0; k < count; ++k)
        std::fill_n(factors.data + k * stride + row_count, padded.count - row_count, 0);
      kernels::get_linear_kernels<double>().transpose_multiply(
          factor_columns_.slice(padded, 0, count), skip_elements(columns_, start + first),
          products);
    }
    double* signs = products.data + size * padded_count;
    std::fill_n(std::fill_n(signs, count / 2, 1), count / 2, -1);
    add_gram(products, padded_count, signs, information);
    return value;
  }

  const ConditionalLikelihood& likelihood_;
  std::span<const Set> sets_;
  RowRange rows_{};
  double* scores_ = nullptr;
  double* weights_ = nullptr;
  Vectors<double> columns_{};  // A copy of the design's rows, if the information is needed.
  ConditionalBinomials binomials_;
  Scratch<double> factor_scratch_;
  DenseColumns<double> factor_columns_;
};

ConditionalLikelihood::ConditionalLikelihood(GlmLikelihood unconditional,
                                             std::span<const Index> set_offsets)
    : unconditional_(std::move(unconditional)), counts_(), traits_(unconditional_.traits()) {
  const auto counts = unconditional_.family().logistic_counts();
  if (!counts) throw std::invalid_argument("a conditional likelihood requires the logit link");
  counts_ = *counts;
  // In multiplications per row.
  constexpr double multinomial_cost = 100, general_cost = 1000;
  sets_.reserve(set_offsets.size());
  for (Index k = 0; k + 1 < std::ssize(set_offsets); ++k) {
    Set set{.first = set_offsets[k],
            .size = set_offsets[k + 1] - set_offsets[k],
            .kind = SetKind::general,
            .single_row = 0};
    const auto successes = Vector::Map(counts_.successes + set.first, set.size);
    const auto failures = Vector::Map(counts_.failures + set.first, set.size);
    const double success_count = successes.sum(), failure_count = failures.sum();
    if (success_count == 0 || failure_count == 0) {
      set.kind = SetKind::uninformative;
    } else if (success_count == 1 || failure_count == 1) {
      set.kind = success_count == 1 ? SetKind::one_success : SetKind::one_failure;
      (success_count == 1 ? successes : failures).maxCoeff(&set.single_row);
    }
    const auto row_count = static_cast<double>(set.size);
    traits_.gradient_cost +=
        row_count * (set.kind == SetKind::general ? general_cost : multinomial_cost);
    sets_.push_back(set);
  }
  traits_.gram_cost += unconditional_.estimate_gradient_cost();
}

void ConditionalLikelihood::evaluate(MatrixView thetas, std::span<double> values,
                                     Workspace& workspace, ExecutionContext& context) const {
  if (values.empty()) return;
  const auto sum_segment = [&](RowRange segment, Workspace& memory, Eigen::Ref<Matrix> sums) {
    sums.setZero();
    for_each_block(segment, context, [&](RowRange block) {
      Tile(*this, block)
          .evaluate(thetas, memory.doubles, context,
                    [&](Index point, Index, double value) { sums(point, 0) += value; });
    });
  };
  sum_over_segments(traits_.row_count, count_row_segments(traits_.row_count, traits_.gradient_cost),
                    Matrix::Map(values.data(), thetas.cols(), 1), workspace, context, sum_segment);
}

void ConditionalLikelihood::evaluate_sets(
    RowRange block, MatrixView thetas, const ExecutionContext& context,
    const std::function<void(Index, std::span<const double>)>& visit) const {
  Tile tile(*this, block);
  Matrix values = Matrix::Zero(thetas.cols(), std::ssize(tile.sets()));
  Scratch<double> scratch;
  tile.evaluate(thetas, scratch, context,
                [&](Index point, Index set, double value) { values(point, set) = value; });
  for (Index k = 0; k < values.cols(); ++k)
    visit(tile.first_set() + k, std::span(values.col(k).data(), values.rows()));
}

Derivatives ConditionalLikelihood::differentiate(VectorView theta, DerivativeOrder order,
                                                 ExecutionContext& context) const {
  const Index size = parameter_count();
  const Index matrix_size = order == DerivativeOrder::second ? size : 0;
  const auto add_block = [&](RowRange block, Scratch<double>& scratch, double* sums) {
    Tile tile(*this, block);
    if (tile.sets().empty()) return;
    sums[0] += tile.differentiate(theta, scratch, matrix_size > 0 ? sums + 1 + size : nullptr);
    tile.add_gradient(sums + 1);
  };
  const double cost = (traits_.gradient_cost + (matrix_size > 0 ? traits_.gram_cost : 0)) /
                      static_cast<double>(traits_.row_count);
  const Vector sums = sum_over_blocks(traits_.row_count, cost, 1 + size + matrix_size * matrix_size,
                                      context, add_block);
  return {.value = sums[0],
          .gradient = sums.segment(1, size),
          .information = Matrix::Map(sums.data() + 1 + size, matrix_size, matrix_size)};
}

Vector ConditionalLikelihood::compute_scores(VectorView theta, ExecutionContext& context) const {
  Vector scores = Vector::Zero(traits_.row_count);
  const auto visit = [&](RowRange block, Scratch<double>& scratch) {
    Tile tile(*this, block);
    if (tile.sets().empty()) return;
    tile.differentiate(theta, scratch, nullptr);
    tile.copy_scores(scores.data());
  };
  map_blocks(traits_.row_count, traits_.gradient_cost / static_cast<double>(traits_.row_count),
             context, visit);
  return scores;
}

Vector ConditionalLikelihood::fit_intercepts(VectorView theta, ExecutionContext& context) const {
  Vector eta(traits_.row_count), intercepts = Vector::Zero(set_count());
  unconditional_.design(0).multiply(theta, unconditional_.offset(), eta.data(), context);
  ConditionalBinomials binomials;
  for (Index k = 0; k < set_count(); ++k) {
    if (const Set& set = sets_[k]; set.kind != SetKind::uninformative)
      intercepts[k] = binomials.fit_intercept(get_counts(set), &eta[set.first]).value_or(0);
  }
  return intercepts;
}

void subtract_reference_rows(Eigen::Ref<Matrix> columns, std::span<const Index> set_offsets,
                             VectorView priorities) {
  const Index set_count = std::ssize(set_offsets) - 1;
  std::vector<Index> reference_rows(set_count), set_by_row(set_offsets.back());
  for (Index k = 0; k < set_count; ++k) {
    const double* all = priorities.data();
    reference_rows[k] = std::max_element(all + set_offsets[k], all + set_offsets[k + 1]) - all;
    std::fill(set_by_row.begin() + set_offsets[k], set_by_row.begin() + set_offsets[k + 1], k);
  }
  Vector references(set_count);
  for (auto column : columns.colwise()) {
    for (Index k = 0; k < set_count; ++k) references[k] = column[reference_rows[k]];
    for (Index i = 0; i < set_offsets.back(); ++i) column[i] -= references[set_by_row[i]];
  }
}

}  // namespace logitcore
