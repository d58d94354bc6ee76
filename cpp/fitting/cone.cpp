#include "fitting/cone.hpp"

#include <cmath>
#include <ranges>
#include <utility>

namespace logitcore {
namespace {

constexpr double min_cone_tolerance = 1e-7;
constexpr double product_rounding_error = 1e-14;
// A generator of an earlier solution is taken if its cosine with the residual exceeds this.
constexpr double min_reused_cosine = 1e-2;
// A smaller entry of a generator may be within the tolerance without being cancelled.
constexpr double min_uncancelled_entry = 1e-3;

Index get_axis(Index coordinate, double value) { return 2 * coordinate + (value < 0 ? 1 : 0); }

}  // namespace

// Lawson and Hanson's non-negative least squares, on the coordinates that it has met so far.
class Cone::LeastSquares {
 public:
  LeastSquares(Cone& cone, const SparseMatrix& targets, Index index, double sign)
      : generators_(cone.generators_), local_indices_(cone.local_indices_) {
    target_ = sign * to_local(targets, index);
  }
  LeastSquares(const LeastSquares&) = delete;
  LeastSquares& operator=(const LeastSquares&) = delete;
  ~LeastSquares() {
    for (const Index coordinate : support_) local_indices_[coordinate] = -1;
  }

  const Indices& support() const { return support_; }

  Vector compute_residual() const {
    Vector residual = Vector::Zero(std::ssize(support_));
    residual.head(target_.size()) = target_;
    for (const Column& column : columns_)
      residual.head(column.q.size()) -= column.projection * column.q;
    return residual;
  }

  // Adds `generator`, and then removes those whose weights would become negative.
  void add(Index generator) {
    append(generator, 0);
    while (true) {
      const Vector solution = solve();
      double step = 1;
      Index blocking = -1;
      for (Index k = 0; k < solution.size(); ++k) {
        const double weight = columns_[k].weight;
        if (solution[k] > 0 || weight > step * (weight - solution[k])) continue;
        step = weight > 0 ? weight / (weight - solution[k]) : 0;
        blocking = k;
      }
      for (Index k = 0; k < solution.size(); ++k)
        columns_[k].weight = std::max(0.0, std::lerp(columns_[k].weight, solution[k], step));
      if (blocking < 0) return;
      const std::vector<Column> later(columns_.begin() + blocking + 1, columns_.end());
      columns_.resize(blocking);
      for (const Column& column : later) append(column.generator, column.weight);
    }
  }

 private:
  // A generator with its columns of the QR decomposition.
  struct Column {
    Index generator;
    double weight;
    Vector q;
    Vector r;
    double projection;  // Of the target on `q`.
  };

  Vector to_local(const SparseMatrix& vectors, Index index) {
    vectors.for_each_in_row(index, [&](Index j, double) {
      if (local_indices_[j] >= 0) return;
      local_indices_[j] = std::ssize(support_);
      support_.push_back(j);
    });
    Vector local = Vector::Zero(std::ssize(support_));
    vectors.for_each_in_row(index,
                            [&](Index j, double value) { local[local_indices_[j]] = value; });
    return local;
  }

  void append(Index generator, double weight) {
    Vector q = to_local(generators_, generator);
    const auto count = std::ssize(columns_);
    Vector r = Vector::Zero(count + 1);
    for (Index k = 0; k < 2 * count; ++k) {  // The second pass reorthogonalises.
      const Vector& other = columns_[k % count].q;
      const double product = other.dot(q.head(other.size()));
      q.head(other.size()) -= product * other;
      r[k % count] += product;
    }
    r[count] = q.norm();
    if (r[count] < product_rounding_error) return;
    q /= r[count];
    const double projection = target_.dot(q.head(target_.size()));
    columns_.push_back({.generator = generator,
                        .weight = weight,
                        .q = std::move(q),
                        .r = std::move(r),
                        .projection = projection});
  }

  Vector solve() const {
    Vector solution = Vector::Zero(std::ssize(columns_));
    for (Index k = solution.size() - 1; k >= 0; --k) {
      solution[k] = (solution[k] + columns_[k].projection) / columns_[k].r[k];
      solution.head(k) -= solution[k] * columns_[k].r.head(k);
    }
    return solution;
  }

  const SparseMatrix& generators_;
  Indices& local_indices_;
  Indices support_;
  Vector target_;
  std::vector<Column> columns_;
};

Cone::Cone(const SparseMatrix& generators)
    : generators_(generators),
      is_enabled_(generators.row_count()),
      is_pooled_(generators.row_count()),
      was_used_(generators.row_count()),
      all_(generators.column_count),
      used_(generators.column_count),
      axis_generators_(2 * generators.column_count, -1),
      local_indices_(generators.column_count, -1),
      products_(generators.row_count()) {}

void Cone::add_to_pool(Pool& pool, Index generator) const {
  generators_.for_each_in_row(
      generator, [&](Index j, double value) { pool[j].emplace_back(generator, value); });
}

void Cone::enable(Index generator) {
  is_enabled_[generator] = 1;
  if (std::exchange(is_pooled_[generator], 1)) return;
  add_to_pool(all_, generator);
  if (generators_.count_entries(generator) > 1) return;
  generators_.for_each_in_row(
      generator, [&](Index j, double value) { axis_generators_[get_axis(j, value)] = generator; });
}

bool Cone::has_orthant(const SparseMatrix& targets, Index index, double sign) const {
  bool has_axes = true;
  targets.for_each_in_row(index, [&](Index j, double value) {
    const Index generator = axis_generators_[get_axis(j, sign * value)];
    has_axes = has_axes && generator >= 0 && is_enabled_[generator];
  });
  return has_axes;
}

Index Cone::find_steepest(const Pool& pool, const Indices& support, const Vector& residual,
                          double min_product) {
  for (Index k = 0; k < residual.size(); ++k) {
    for (const auto& [generator, value] : pool[support[k]])
      products_[generator] += value * residual[k];
  }
  // No other generator can cancel an entry in a new coordinate where all have the same sign.
  const auto is_usable = [&](Index generator) {
    bool can_cancel = true;
    generators_.for_each_in_row(generator, [&](Index j, double value) {
      if (local_indices_[j] >= 0 || std::abs(value) < min_uncancelled_entry) return;
      const auto is_opposite = [&](const auto& entry) { return entry.second * value < 0; };
      can_cancel = can_cancel && std::ranges::any_of(all_[j], is_opposite);
    });
    return can_cancel;
  };
  Index steepest = -1;
  for (const Index coordinate : support) {
    for (const auto& [generator, _] : pool[coordinate]) {
      const double product = std::exchange(products_[generator], 0);
      if (product <= min_product || !is_enabled_[generator] || !is_usable(generator)) continue;
      min_product = product;
      steepest = generator;
    }
  }
  return steepest;
}

bool Cone::contains(const SparseMatrix& targets, Index index, double sign, double tolerance) {
  if (has_orthant(targets, index, sign)) return true;
  LeastSquares fit(*this, targets, index, sign);
  for (double last_distance = HUGE_VAL;;) {
    const Vector residual = fit.compute_residual();
    const double distance = residual.norm();
    if (distance <= min_cone_tolerance + tolerance) return true;
    if (!(distance < std::exchange(last_distance, distance))) return false;
    Index generator = find_steepest(used_, fit.support(), residual, min_reused_cosine * distance);
    if (generator < 0)
      generator = find_steepest(all_, fit.support(), residual, product_rounding_error);
    if (generator < 0) return false;
    if (!std::exchange(was_used_[generator], 1)) add_to_pool(used_, generator);
    fit.add(generator);
  }
}

SparseMatrix find_extreme_rays(const SparseMatrix& generators, VectorView interior,
                               const ExecutionContext& context) {
  // The generators nearest the boundary come first, as they make most of the others redundant.
  const Vector products = compute_dot_products(generators, interior);
  Indices order = list_indices(generators.row_count());
  std::ranges::stable_sort(order, {}, [&](Index k) { return products[k]; });
  Cone cone(generators);
  const auto keep_needed = [&](const auto& candidates) {
    Indices rays;
    for (const Index k : candidates) {
      context.throw_if_cancelled();
      cone.disable(k);
      if (cone.contains(generators, k, 1, 0)) continue;
      cone.enable(k);
      rays.push_back(k);
    }
    return rays;
  };
  const Indices candidates = keep_needed(order);
  return generators.select_rows(keep_needed(std::views::reverse(candidates)));
}

}  // namespace logitcore
