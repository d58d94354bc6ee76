#include "fitting/glm_model.hpp"

#include <Eigen/LU>
#include <array>
#include <utility>

namespace logitcore {
namespace {

// The column of each parameter in the full layout.
Indices list_layout_columns(Index column_count, const GlmModel::Outcome& outcome) {
  const Index predictor_count = outcome.family->predictor_count();
  Indices columns(outcome.is_parallel ? column_count + predictor_count - 2
                                      : column_count * predictor_count);
  for (Index k = 0; k < std::ssize(columns); ++k) {
    const Index parallel_column = k + 1 < column_count ? k + 1 : 0;
    columns[k] = outcome.is_parallel ? parallel_column : k % column_count;
  }
  return columns;
}

GlmLikelihood make_likelihood(const ModelColumns& columns, const GlmModel::Outcome& outcome) {
  constexpr std::array<Index, 1> first{0};
  std::vector<DesignMatrix> designs(
      outcome.family->predictor_count(),
      outcome.is_parallel ? columns.matrix.select_columns(first) : columns.matrix);
  if (outcome.is_parallel)
    designs.front() = columns.matrix.select_columns(list_complement(first, columns.count()));
  return {outcome.family, std::move(designs),
          columns.precision.max_abs(list_layout_columns(columns.count(), outcome)),
          outcome.offset->empty() ? nullptr : outcome.offset->data()};
}

// The offsets of the sets among the ascending `rows`, without the sets that have none.
Indices select_set_rows(Indices offsets, std::span<const Index> rows) {
  for (Index& offset : offsets) offset = std::ranges::lower_bound(rows, offset) - rows.begin();
  offsets.erase(std::ranges::unique(offsets).begin(), offsets.end());
  return offsets;
}

}  // namespace

GlmModel::GlmModel(ModelColumns columns, Outcome outcome)
    : columns_(std::move(columns)),
      outcome_(std::move(outcome)),
      likelihood_(make_likelihood(columns_, outcome_)) {
  parameters_ = list_indices(parameter_count());
  if (outcome_.set_offsets) conditional_.emplace(likelihood_, *outcome_.set_offsets);
}

GlmModel GlmModel::drop_conditioning(ModelColumns columns) const {
  Outcome outcome = outcome_;
  outcome.set_offsets = nullptr;
  return {std::move(columns), std::move(outcome)};
}

bool GlmModel::has_full_layout() const {
  return list_layout_columns(columns_.count(), outcome_).size() == parameters_.size();
}

Indices GlmModel::list_columns() const {
  Indices columns = list_layout_columns(columns_.count(), outcome_);
  for (Index k = 0; k < parameter_count(); ++k) columns[k] = columns[parameters_[k]];
  columns.resize(parameter_count());
  return columns;
}

void GlmModel::keep_parameters(std::span<const Index> indices) {
  likelihood_ = likelihood_.select_parameters(indices);
  for (Index k = 0; k < std::ssize(indices); ++k) parameters_[k] = parameters_[indices[k]];
  parameters_.resize(indices.size());
}

GlmModel GlmModel::select_parameters(std::span<const Index> indices) const {
  const Indices columns = list_columns();
  Mask is_used(columns_.count());
  for (const Index index : indices) is_used[columns[index]] = 1;
  Indices used = list_indices(columns_.count());
  std::erase_if(used, [&](Index j) { return !is_used[j]; });
  const bool has_thresholds = !outcome_.is_parallel || is_used.front();
  if (has_thresholds && list_layout_columns(std::ssize(used), outcome_).size() == indices.size())
    return with_columns(columns_.select(used));
  GlmModel result = *this;
  result.keep_parameters(indices);
  return result;
}

GlmModel GlmModel::restrict_to_limit(const FamilyLimit& limit) const {
  ModelColumns columns = columns_;
  Outcome outcome = outcome_;
  outcome.family = limit.family;
  if (limit.rows) {
    const std::span<const Index> rows = *limit.rows;
    columns.matrix = columns.matrix.gather_rows(rows);
    columns.row_count = std::ssize(rows);
    if (const Buffer<double>& offset = *outcome_.offset; !offset.empty()) {
      const auto selected = std::make_shared<Buffer<double>>(columns.matrix.row_count());
      std::ranges::transform(rows, selected->begin(), [&](Index row) { return offset[row]; });
      outcome.offset = selected;
    }
    if (conditional_)
      outcome.set_offsets = std::make_shared<Indices>(select_set_rows(*outcome.set_offsets, rows));
  }
  GlmModel result(std::move(columns), std::move(outcome));
  if (!has_full_layout()) result.keep_parameters(parameters_);
  return result;
}

SparseMatrix GlmModel::expand_combinations(const SparseMatrix& combinations, bool is_basis) const {
  const Index column_count = columns_.count();
  SparseMatrix expanded{.column_count = parameter_count()};
  if (!outcome_.is_parallel) {
    for (Index first = 0; first < parameter_count(); first += column_count) {
      for (Index k = 0; k < combinations.row_count(); ++k, expanded.finish_row())
        combinations.for_each_in_row(k, [&](Index j, double x) { expanded.append(first + j, x); });
    }
    return expanded;
  }
  for (Index k = is_basis ? 1 : 0; k < combinations.row_count(); ++k, expanded.finish_row()) {
    combinations.for_each_in_row(k, [&](Index j, double value) {
      if (j > 0) expanded.append(j - 1, value);
    });
    const double shift = get_entry(combinations, k, 0);
    for (Index j = column_count - 1; j < parameter_count() && shift != 0; ++j)
      expanded.append(j, shift);
  }
  for (Index j = column_count - 1; j < parameter_count() && is_basis; ++j) {
    expanded.append(j, 1);
    expanded.finish_row();
  }
  return expanded;
}

Indices GlmModel::expand_indices(std::span<const Index> indices) const {
  const Indices columns = list_columns();
  Indices expanded = list_indices(parameter_count());
  std::erase_if(expanded,
                [&](Index k) { return !std::ranges::binary_search(indices, columns[k]); });
  return expanded;
}

Reparameterization Reparameterization::select_parameters(const GlmModel& outer, Indices indices) {
  return {.model = outer.select_parameters(indices),
          .basis = make_unit_vectors(indices, outer.parameter_count()),
          .replaced = std::move(indices)};
}

Reparameterization Reparameterization::replace_columns(const GlmModel& outer, ModelColumns columns,
                                                       std::span<const Index> indices,
                                                       const SparseMatrix& combinations) {
  SparseMatrix basis{.column_count = columns.count()};
  for (Index j = 0, k = 0; j < columns.count(); ++j) {
    if (k < std::ssize(indices) && indices[k] == j) {
      append_scaled(basis, combinations, k++, 1);
    } else {
      basis.append(j, 1);
      basis.finish_row();
    }
  }
  return {.model = outer.with_columns(std::move(columns)),
          .basis = outer.expand_combinations(basis, true),
          .replaced = list_indices(outer.parameter_count())};
}

Reparameterization Reparameterization::compose(Reparameterization inner) const {
  inner.basis = multiply(inner.basis, basis);
  for (Index& index : inner.replaced) index = replaced[index];
  return inner;
}

Vector Reparameterization::to_inner(VectorView point) const {
  Indices changed = list_indices(basis.row_count());
  std::erase_if(changed, [&](Index k) {
    return basis.count_entries(k) == 1 && get_entry(basis, k, replaced[k]) == 1;
  });
  Vector result = point(replaced);
  if (changed.empty()) return result;
  const SparseMatrix vectors = basis.select_rows(changed).select_columns(replaced);
  Matrix block(changed.size(), changed.size());
  for (Index k = 0; k < block.cols(); ++k) block.col(k) = expand_vector(vectors, k)(changed);
  const Vector coordinates = block.partialPivLu().solve(Vector(result(changed)));
  result -= combine_vectors(vectors, coordinates);
  result(changed) = coordinates;
  return result;
}

}  // namespace logitcore
