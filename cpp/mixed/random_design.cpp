#include "mixed/random_design.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/group_index.hpp"

namespace logitcore {
namespace {

using TermLayout = RandomDesign::TermLayout;

// Terms with more levels are eliminated first, so nested terms cause no fill.
std::vector<Index> order_terms(std::span<const RandomTerm> terms) {
  std::vector<Index> order(terms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index t) { return terms[t].level_count; });
  return order;
}

std::vector<TermLayout> lay_out_terms(std::span<const RandomTerm> terms) {
  std::vector<TermLayout> layouts(terms.size());
  Index covariate_count = 0, effect_count = 0;
  for (Index t = 0; t < std::ssize(terms); ++t) {
    layouts[t].level_count = terms[t].level_count;
    layouts[t].covariate_count = terms[t].covariates.cols();
    layouts[t].first_covariate = covariate_count;
    covariate_count += layouts[t].covariate_count;
  }
  for (const Index t : order_terms(terms)) {
    layouts[t].first_effect = effect_count;
    effect_count += layouts[t].level_count * layouts[t].covariate_count;
  }
  return layouts;
}

FillPattern analyze_pattern(std::span<const RandomTerm> terms,
                            std::span<const TermLayout> layouts) {
  const std::vector<Index> order = order_terms(terms);
  const auto get_end = [&](Index t) {
    return layouts[t].first_effect + layouts[t].level_count * layouts[t].covariate_count;
  };
  auto current = order.begin();
  std::optional<GroupIndex> groups;
  // A level's later effects are children of its first one, and so inherit its rows.
  const auto list_rows = [&](Index effect, std::vector<std::int32_t>& rows) {
    for (; effect >= get_end(*current); ++current) groups.reset();
    const TermLayout& own = layouts[*current];
    if ((effect - own.first_effect) % own.covariate_count != 0) return;
    const auto append = [&](Index first, Index count) {
      for (Index j = 0; j < count; ++j) rows.push_back(static_cast<std::int32_t>(first + j));
    };
    append(effect + 1, own.covariate_count - 1);
    if (current + 1 == order.end()) return;
    if (!groups) groups.emplace(terms[*current].codes);
    const Index level = (effect - own.first_effect) / own.covariate_count;
    if (level >= groups->group_count()) return;
    for (const Index t : std::span(current + 1, order.end())) {
      const Index count = layouts[t].covariate_count;
      for (const Index row : groups->rows(level))
        append(layouts[t].first_effect + terms[t].codes[row] * count, count);
    }
  };
  return {get_end(order.back()), get_end(order.front()), list_rows};
}

}  // namespace

void RandomDesign::for_each_pair(RowRange rows, const auto& visit) const {
  auto positions = pair_positions_.begin();
  for (Index a = 0; a < covariate_count(); ++a) {
    for (Index b = 0; b < a; ++b) visit(a, b, (positions++)->data() + rows.first);
  }
}

void RandomDesign::for_each_factor_entry(const auto& visit) const {
  Index entry = 0;
  for (const TermLayout& term : terms_) {
    for (Index a = 0; a < term.covariate_count; ++a) {
      for (Index b = 0; b <= a; ++b)
        visit(entry++, term.first_covariate + a, term.first_covariate + b);
    }
  }
}

// Padding has covariates of 0, and refers to the first effect and position.
RandomDesign::RandomDesign(std::span<const RandomTerm> terms, Index padded_row_count)
    : terms_(lay_out_terms(terms)), pattern_(analyze_pattern(terms, terms_)) {
  const Index row_count = terms.front().covariates.rows();
  for (Index t = 0; t < std::ssize(terms); ++t) {
    for (Index j = 0; j < terms_[t].covariate_count; ++j) {
      std::copy_n(terms[t].covariates.col(j).data(), row_count,
                  covariates_.emplace_back(padded_row_count).data());
      const auto find_effect = [&](Index level) {
        return static_cast<std::int32_t>(terms_[t].first_effect +
                                         level * terms_[t].covariate_count + j);
      };
      std::ranges::transform(terms[t].codes, effects_.emplace_back(padded_row_count).begin(),
                             find_effect);
    }
  }
  for (Index a = 0; a < covariate_count(); ++a) {
    for (Index b = 0; b < a; ++b) {
      auto& positions = pair_positions_.emplace_back(padded_row_count);
      for (Index i = 0; i < row_count; ++i) {
        positions[i] =
            static_cast<std::int32_t>(pattern_.find_position(effects_[a][i], effects_[b][i]));
      }
    }
  }
}

Index RandomDesign::factor_entry_count() const {
  Index count = 0;
  for_each_factor_entry([&](Index, Index, Index) { ++count; });
  return count;
}

void RandomDesign::compute_loadings(RowRange rows, const double* factors, double* loadings) const {
  for_each_factor_entry([&](Index entry, Index a, Index b) {
    Eigen::Map<Vector> out(loadings + b * rows.count, rows.count);
    const auto product = factors[entry] * Vector::Map(covariate(a, rows), rows.count);
    if (a == b) {
      out = product;
    } else {
      out += product;
    }
  });
}

void RandomDesign::add_product(RowRange rows, const double* loadings, const double* effects,
                               double* out) const {
  for (Index a = 0; a < covariate_count(); ++a, loadings += rows.count) {
    const std::int32_t* index = this->effects(a, rows);
    for (Index i = 0; i < rows.count; ++i) out[i] += loadings[i] * effects[index[i]];
  }
}

void RandomDesign::add_transpose_product(RowRange rows, const double* loadings,
                                         const double* values, double* out) const {
  for (Index a = 0; a < covariate_count(); ++a, loadings += rows.count) {
    const std::int32_t* index = effects(a, rows);
    for_each_row_interleaved(rows, [&](Index i) { out[index[i]] += loadings[i] * values[i]; });
  }
}

void RandomDesign::add_derivatives(RowRange rows, const double* loadings, const double* scores,
                                   const double* weights, double* gradient,
                                   double* information) const {
  for (Index a = 0; a < covariate_count(); ++a) {
    const std::int32_t* index = effects(a, rows);
    const double* values = loadings + a * rows.count;
    for_each_row_interleaved(rows, [&](Index i) {
      const double loading = values[i], weight = weights[i];
      gradient[index[i]] += loading * scores[i];
      information[index[i]] += loading * loading * weight;
    });
  }
  for_each_pair(rows, [&](Index a, Index b, const std::int32_t* positions) {
    const double *first = loadings + a * rows.count, *second = loadings + b * rows.count;
    for_each_row_interleaved(
        rows, [&](Index i) { information[positions[i]] += first[i] * second[i] * weights[i]; });
  });
}

void RandomDesign::multiply_rows(RowRange rows, const double* loadings, const double* matrix,
                                 double* out) const {
  const Index count = rows.count;
  for (Index a = 0; a < covariate_count(); ++a) {
    const std::int32_t* index = effects(a, rows);
    for (Index i = 0; i < count; ++i)
      out[a * count + i] = matrix[index[i]] * loadings[a * count + i];
  }
  for_each_pair(rows, [&](Index a, Index b, const std::int32_t* positions) {
    for (Index i = 0; i < count; ++i) {
      const double entry = matrix[positions[i]];
      out[a * count + i] += entry * loadings[b * count + i];
      out[b * count + i] += entry * loadings[a * count + i];
    }
  });
}

BlockArray RandomDesign::compute_leverages(RowRange rows, const double* loadings,
                                           const double* matrix, double* scratch) const {
  multiply_rows(rows, loadings, matrix, scratch);
  BlockArray leverages = BlockArray::Zero(rows.count);
  for (Index first = 0; first < covariate_count() * rows.count; first += rows.count) {
    leverages += Eigen::ArrayXd::Map(loadings + first, rows.count) *
                 Eigen::ArrayXd::Map(scratch + first, rows.count);
  }
  return leverages;
}

void RandomDesign::add_factor_gradient(RowRange rows, const double* by_loading,
                                       double* gradient) const {
  for_each_factor_entry([&](Index entry, Index a, Index b) {
    gradient[entry] += Vector::Map(covariate(a, rows), rows.count)
                           .dot(Vector::Map(by_loading + b * rows.count, rows.count));
  });
}

}  // namespace logitcore
