#include "fitting/set_intercepts.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "base/memory.hpp"
#include "fitting/cone.hpp"

namespace logitcore {
namespace {

// Bounds on one intercept from below and above, as linear functions of the slopes' coordinates.
struct InterceptBounds {
  Indices lower;
  Indices upper;

  double count_pairs() const { return static_cast<double>(lower.size() * upper.size()); }
};

// Sorts `constraints` by the sign of their entries at `coordinate`.
InterceptBounds split_by_sign(const SparseMatrix& normals, std::span<const Index> constraints,
                              Index coordinate) {
  InterceptBounds bounds;
  for (const Index k : constraints)
    (get_entry(normals, k, coordinate) > 0 ? bounds.lower : bounds.upper).push_back(k);
  return bounds;
}

// Fourier-Motzkin elimination: appends the constraints that each lower bound on `coordinate` is
// below each upper bound. A large set first loses its redundant bounds.
void append_eliminated(SparseMatrix normals, Index coordinate, const Separation& separation,
                       SparseMatrix& out, SparseAccumulator& sum, const ExecutionContext& context) {
  constexpr double max_pairs_per_bound = 16;
  InterceptBounds bounds = split_by_sign(normals, list_indices(normals.row_count()), coordinate);
  if (bounds.count_pairs() > max_pairs_per_bound * static_cast<double>(normals.row_count())) {
    normals = find_extreme_rays(normals, separation.interior, context);
    bounds = split_by_sign(normals, list_indices(normals.row_count()), coordinate);
  }
  check_memory(8 * static_cast<double>(out.entry_count()) +
                   8 * bounds.count_pairs() * static_cast<double>(normals.count_entries(0)),
               "the test for separation within sets");
  for (const Index lower : bounds.lower) {
    context.throw_if_cancelled();
    for (const Index upper : bounds.upper) {
      double max_scale = 0;
      for (const Index k : {lower, upper}) {
        const double scale = 1 / std::abs(get_entry(normals, k, coordinate));
        max_scale = std::max(max_scale, scale);
        sum.add(normals, k, scale);
      }
      sum.flush(out, [&](Index j, double value) {
        return j != coordinate && std::abs(value) > max_scale * separation.tolerance;
      });
      if (out.count_entries(out.row_count() - 1) == 0) out.offsets.pop_back();
    }
  }
}

}  // namespace

GlmModel add_set_intercepts(const GlmModel& model) {
  const ModelColumns& columns = model.columns();
  const std::span<const Index> offsets = model.set_offsets();
  const Index set_count = std::ssize(offsets) - 1;
  const auto codes = std::make_shared<std::vector<std::int32_t>>(columns.row_count);
  for (Index k = 0; k < set_count; ++k)
    std::fill(codes->begin() + offsets[k], codes->begin() + offsets[k + 1], k);
  const Coding coding{
      .codes = std::span<const std::int32_t>(*codes), .values = nullptr, .owner = codes};
  const std::array parts{
      DesignMatrix(make_coded_block(make_unit_vectors(list_indices(set_count), set_count), coding)),
      columns.matrix};
  const auto prepend = [&](double value, const Vector& values) {
    Vector result = Vector::Constant(set_count + values.size(), value);
    result.tail(values.size()) = values;
    return result;
  };
  return model.drop_conditioning(
      {.matrix = DesignMatrix::concatenate(parts),
       .row_count = columns.row_count,
       .precision = {.max_abs = prepend(1, columns.precision.max_abs),
                     .rounding_errors = prepend(0, columns.precision.rounding_errors)},
       .has_intercept = false});
}

// A set whose rows are all separated has a unit vector in the span, and no constraint involves two
// of those. Every other vector has its pivot among the slopes.
Separation eliminate_set_intercepts(Separation separation, Index set_count,
                                    const ExecutionContext& context) {
  const SparseMatrix& cone = separation.cone;
  Indices slope_vectors;
  SparseMatrix projected{.column_count = cone.column_count};
  SparseAccumulator sum(cone.column_count);
  const SparseMatrix by_coordinate = cone.transpose();
  Mask has_intercept(cone.row_count());
  for (Index k = 0; k < cone.column_count; ++k) {
    if (separation.pivots[k] >= set_count) {
      slope_vectors.push_back(k);
      continue;
    }
    Indices constraints;
    by_coordinate.for_each_in_row(k, [&](Index constraint, double) {
      constraints.push_back(constraint);
      has_intercept[constraint] = 1;
    });
    if (!constraints.empty())
      append_eliminated(cone.select_rows(constraints), k, separation, projected, sum, context);
  }
  for (Index k = 0; k < cone.row_count(); ++k) {
    if (!has_intercept[k]) append_scaled(projected, cone, k, 1);
  }

  const Indices slopes = list_complement(list_indices(set_count), separation.span.column_count);
  const SparseMatrix span = separation.span.select_rows(slope_vectors).select_columns(slopes);
  projected = projected.select_columns(slope_vectors);
  Separation result{.is_separated = std::move(separation.is_separated),
                    .span = {.column_count = span.column_count},
                    .pivots = {},
                    .cone = {},
                    .interior = separation.interior(slope_vectors),
                    .tolerance = separation.tolerance};
  Vector norms(span.row_count());
  for (Index k = 0; k < span.row_count(); ++k) {
    norms[k] = view_values(span, k).lpNorm<Eigen::Infinity>();
    append_scaled(result.span, span, k, 1 / norms[k]);
    result.pivots.push_back(separation.pivots[slope_vectors[k]] - set_count);
    result.interior[k] *= norms[k];
    result.tolerance = std::max(result.tolerance, separation.tolerance / norms[k]);
  }
  for (Index k = 0; k < projected.entry_count(); ++k)
    projected.values[k] /= norms[projected.indices[k]];
  result.cone = find_distinct_directions(projected).directions;
  return result;
}

}  // namespace logitcore
