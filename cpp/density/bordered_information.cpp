#include "density/bordered_information.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

Index count_retained(const GlmLikelihood& likelihood) {
  return likelihood.parameter_count() - std::ssize(likelihood.exclusive_parameters());
}

// A bound on the nonzero entries in a row of the border, on average.
double estimate_border_row_size(const GlmLikelihood& likelihood) {
  const double entry_count = likelihood.entry_count() - static_cast<double>(likelihood.row_count());
  return entry_count / static_cast<double>(likelihood.exclusive_parameters().size());
}

// A dense border is faster to fill, and so is used unless it is much larger than the design.
bool has_sparse_border(const GlmLikelihood& likelihood) {
  return static_cast<double>(count_retained(likelihood)) > 2 * estimate_border_row_size(likelihood);
}

}  // namespace

BorderedInformation::BorderedInformation(const GlmLikelihood& likelihood)
    : likelihood_(likelihood),
      partition_(std::make_shared<Partition>(likelihood.exclusive_parameters(),
                                             likelihood.parameter_count())),
      predictor_(likelihood.get_predictor_index(partition_->eliminated.front())),
      eliminated_(
          likelihood.design(predictor_)
              .select_columns(partition_->eliminated, likelihood.first_parameter(predictor_))),
      retained_(likelihood.select_parameters(partition_->retained)) {
  if (has_sparse_border(likelihood)) sparse_border_ = build_sparse_border();
}

BorderedInformation::SparseBorder BorderedInformation::build_sparse_border() const {
  // The design's rows, in the order of the eliminated columns.
  std::vector<Index> rows, ends;
  std::vector<double> values;
  for (Index j = 0; j < eliminated_.column_count(); ++j) {
    eliminated_.for_each_entry(j, [&](Index row, double value) {
      rows.push_back(row);
      values.push_back(value);
    });
    ends.push_back(std::ssize(rows));
  }
  std::vector<std::pair<Index, SparseMatrix>> entries_by_predictor;
  for (Index k = 0; k < likelihood_.family().predictor_count(); ++k) {
    if (likelihood_.find_weight_index(k, predictor_))
      entries_by_predictor.emplace_back(k, retained_.design(k).copy_to_sparse({rows}));
  }

  struct Term {
    Index column;
    Index weight_index;
    double value;
  };
  std::vector<Term> terms;
  SparseBorder border{.pattern = {.column_count = retained_.parameter_count()}, .terms = {}};
  Index begin = 0;
  for (const Index end : ends) {
    terms.clear();
    for (const auto& [k, entries] : entries_by_predictor) {
      const Index first_column = retained_.first_parameter(k);
      const Index first_weight = k * likelihood_.row_count();
      for (Index i = begin; i < end; ++i) {
        entries.for_each_in_row(i, [&](Index column, double value) {
          terms.push_back({.column = first_column + column,
                           .weight_index = first_weight + rows[i],
                           .value = values[i] * value});
        });
      }
    }
    std::ranges::sort(terms, {}, [](const Term& x) { return std::pair(x.column, x.weight_index); });
    for (auto term = terms.begin(); term != terms.end(); ++term) {
      border.terms.append(term->weight_index, term->value);
      if (term + 1 != terms.end() && term[1].column == term->column) continue;
      border.terms.finish_row();
      border.pattern.append(term->column, 0);
    }
    border.pattern.finish_row();
    begin = end;
  }
  return border;
}

DesignMatrix BorderedInformation::compute_sparse_border(const SparseBorder& border,
                                                        const Matrix& weights) {
  SparseMatrix matrix = border.pattern;
  for (Index k = 0; k < matrix.entry_count(); ++k) {
    border.terms.for_each_in_row(
        k, [&](Index index, double value) { matrix.values[k] += weights(index) * value; });
  }
  return DesignMatrix(make_sparse_block(std::move(matrix)));
}

BorderedDerivatives BorderedInformation::differentiate(VectorView theta, Information information,
                                                       ExecutionContext& context) const {
  const auto compute_terms = [&](RowRange rows, Scratch<double>& scratch) {
    return likelihood_.differentiate_rows(theta, rows, information, scratch);
  };
  return sum_row_terms(compute_terms, context);
}

BorderedDerivatives BorderedInformation::sum_row_terms(
    const std::function<RowDerivatives(RowRange, Scratch<double>&)>& compute_terms,
    ExecutionContext& context) const {
  const Index size = likelihood_.parameter_count(), height = eliminated_.column_count();
  const Index width = size - height, predictor_count = likelihood_.family().predictor_count();
  // The sums are the value, the gradient, the diagonal, the corner, and a dense border.
  const Index diagonal_start = 1 + size, corner_start = diagonal_start + height;
  const Index border_start = corner_start + width * width;
  Matrix border_weights(sparse_border_ ? likelihood_.row_count() : 0, predictor_count);

  const auto add_block = [&](RowRange rows, Scratch<double>& scratch, double* sums) {
    const RowDerivatives terms = compute_terms(rows, scratch);
    sums[0] += terms.log_likelihood;
    likelihood_.add_gradient(rows, terms.scores, sums + 1);
    retained_.add_information(rows, terms.weights, sums + corner_start);
    for (Index k = 0; k < predictor_count; ++k) {
      const std::optional<Index> pair = likelihood_.find_weight_index(k, predictor_);
      if (!pair) continue;
      const double* weights = terms.weights + *pair * rows.count;
      if (k == predictor_) eliminated_.add_gram_diagonal(rows, weights, sums + diagonal_start);
      if (sparse_border_) {
        std::copy_n(weights, rows.count, &border_weights(rows.first, k));
      } else {
        double* block = sums + border_start + retained_.first_parameter(k) * height;
        eliminated_.add_gram(rows, retained_.design(k), weights, block, height);
      }
    }
  };
  const double cost = likelihood_.estimate_gradient_cost() + likelihood_.estimate_gram_cost();
  const Vector sums =
      sum_over_blocks(likelihood_.row_count(), cost / static_cast<double>(likelihood_.row_count()),
                      border_start + (sparse_border_ ? 0 : height * width), context, add_block);
  auto border = std::make_shared<DesignMatrix>(
      sparse_border_ ? compute_sparse_border(*sparse_border_, border_weights)
                     : DesignMatrix(Matrix::Map(sums.data() + border_start, height, width)));
  return {.value = sums[0],
          .gradient = sums.segment(1, size),
          .information = {.corner = Matrix::Map(sums.data() + corner_start, width, width),
                          .partition = partition_,
                          .diagonal = sums.segment(diagonal_start, height),
                          .border = std::move(border)}};
}

double estimate_elimination_cost(const GlmLikelihood& likelihood) {
  constexpr double sparse_product_cost = 8;  // Relative to a multiplication in a SIMD kernel.
  const auto width = static_cast<double>(count_retained(likelihood));
  const double row_size = estimate_border_row_size(likelihood);
  const double row_cost =
      has_sparse_border(likelihood) ? sparse_product_cost * row_size * row_size : width * width;
  return static_cast<double>(likelihood.exclusive_parameters().size()) * row_cost / 2 +
         estimate_cholesky_cost(count_retained(likelihood));
}

}  // namespace logitcore
