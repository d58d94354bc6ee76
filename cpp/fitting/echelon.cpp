#include "fitting/echelon.hpp"

#include <cmath>
#include <map>
#include <utility>

namespace logitcore {
namespace {

// A null vector, whose indices are positions in the order of the columns.
class NullVector {
 public:
  using Entry = std::pair<Index, double>;

  // Position `anchor` is zero in all other vectors, so it can always be the pivot.
  NullVector(std::vector<Entry> entries, Index anchor, double tolerance, const Vector& magnitudes)
      : entries_(std::move(entries)),
        anchor_(anchor),
        tolerance_(tolerance),
        magnitudes_(&magnitudes) {
    std::ranges::sort(entries_);
  }

  const std::vector<Entry>& entries() const { return entries_; }
  double get_last_accuracy() const { return std::abs(entries_.back().second) / tolerance_; }

  // Removes the trailing entries that rounding error explains, and returns the last position.
  Index trim() {
    while (entries_.back().first > anchor_ && is_below(entries_.back(), 2)) entries_.pop_back();
    return entries_.back().first;
  }

  // Subtracts the multiple of `pivot` that removes `entry`, which is at the last position of that.
  void eliminate(Entry entry, const NullVector& pivot) {
    const double multiplier = entry.second / pivot.entries_.back().second;
    tolerance_ += std::abs(multiplier) * pivot.tolerance_;
    std::vector<Entry> merged;
    auto next = entries_.begin();
    for (const auto& [position, value] : pivot.entries_) {
      while (next != entries_.end() && next->first < position) merged.push_back(*next++);
      Entry difference{position, -multiplier * value};
      if (next != entries_.end() && next->first == position) difference.second += next++->second;
      if (position != entry.first && !is_below(difference, residue_fraction))
        merged.push_back(difference);
    }
    merged.insert(merged.end(), next, entries_.end());
    entries_ = std::move(merged);
  }

 private:
  bool is_below(Entry entry, double factor) const {
    return std::abs(entry.second) * (*magnitudes_)[entry.first] <= factor * tolerance_;
  }

  std::vector<Entry> entries_;
  Index anchor_;
  double tolerance_;
  const Vector* magnitudes_;
};

// Gaussian elimination from the last position backwards. Returns the vectors by their last one.
std::map<Index, NullVector> triangularize(std::vector<NullVector> vectors,
                                          const ExecutionContext& context) {
  std::map<Index, std::vector<NullVector>> pending;
  const auto enqueue = [&](NullVector& vector) {
    const Index last = vector.trim();
    pending[last].push_back(std::move(vector));
  };
  std::ranges::for_each(vectors, enqueue);
  std::map<Index, NullVector> result;
  while (!pending.empty()) {
    context.throw_if_cancelled();
    const auto node = pending.extract(std::prev(pending.end()));
    NullVector& pivot =
        *std::ranges::max_element(node.mapped(), {}, &NullVector::get_last_accuracy);
    for (NullVector& vector : node.mapped()) {
      if (&vector == &pivot) continue;
      vector.eliminate(vector.entries().back(), pivot);
      enqueue(vector);
    }
    result.emplace(node.key(), std::move(pivot));
  }
  return result;
}

}  // namespace

NullSpace reduce_to_echelon_form(const NullSpace& space, std::span<const Index> order,
                                 const ColumnPrecision& precision,
                                 const ExecutionContext& context) {
  Indices positions(order.size());
  for (Index k = 0; k < std::ssize(order); ++k) positions[order[k]] = k;
  const Vector magnitudes = precision.compute_inlier_bounds()(order);
  const Vector tolerances = compute_weighted_norms(space.vectors, precision.compute_tolerances());
  std::vector<NullVector> vectors;
  for (Index k = 0; k < tolerances.size(); ++k) {
    std::vector<NullVector::Entry> entries;
    space.vectors.for_each_in_row(
        k, [&](Index j, double x) { entries.emplace_back(positions[j], x); });
    vectors.emplace_back(std::move(entries), positions[space.pivots[k]], tolerances[k], magnitudes);
  }

  std::map<Index, NullVector> by_pivot = triangularize(std::move(vectors), context);
  std::map<Index, std::vector<NullVector::Entry>> by_column;
  for (auto& [pivot, vector] : by_pivot) {
    context.throw_if_cancelled();
    for (const NullVector::Entry& entry : std::vector(vector.entries())) {
      const auto earlier = by_pivot.find(entry.first);
      if (earlier != by_pivot.end() && entry.first != pivot)
        vector.eliminate(entry, earlier->second);
    }
    auto& entries = by_column[order[pivot]] = vector.entries();
    for (auto& [index, value] : entries) {
      index = order[index];
      value /= vector.entries().back().second;
    }
    std::ranges::sort(entries);
  }

  NullSpace result{.pivots = {}, .vectors = {.column_count = std::ssize(order)}};
  for (const auto& [column, entries] : by_column) {
    result.pivots.push_back(column);
    for (const auto& [index, value] : entries) result.vectors.append(index, value);
    result.vectors.finish_row();
  }
  return result;
}

}  // namespace logitcore
