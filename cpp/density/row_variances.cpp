#include "density/row_variances.hpp"

#include <span>
#include <utility>

#include "linalg/products.hpp"

namespace logitcore {
namespace {

// Costs relative to a multiplication in a SIMD kernel: of one on a scattered entry, and of
// extracting an entry from the design.
constexpr double scattered_product_cost = 4;
constexpr double entry_extraction_cost = 40;

}  // namespace

RowVariances::RowVariances(const DesignMatrix& design, const CovarianceFactor& factor,
                           bool is_well_conditioned, ExecutionContext& context)
    : design_(design), factor_(factor) {
  const auto row_count = static_cast<double>(design.row_count());
  const auto width = static_cast<double>(factor.shared.cols());
  const auto dense_count = static_cast<double>(design.dense_column_count());
  const double row_size = design.entry_count() / row_count;
  cost_ = width * (dense_count + scattered_product_cost * (row_size - dense_count));
  const double reading_cost =
      row_size * (entry_extraction_cost + scattered_product_cost * row_size) +
      static_cast<double>(factor.shared.size()) * width / row_count;
  if (!is_well_conditioned || reading_cost >= cost_) return;
  cost_ = reading_cost;
  tabulate_covariance(context);
}

void RowVariances::tabulate_covariance(ExecutionContext& context) {
  const auto& [shared, sds] = factor_;
  diagonal_ = shared.rowwise().squaredNorm();
  if (sds.size() > 0) diagonal_ += sds.cwiseAbs2();
  std::vector<Index> retained;
  retained_indices_.assign(shared.rows(), -1);
  for (Index j = 0; j < shared.rows(); ++j) {
    if (sds.size() > 0 && sds[j] != 0) continue;
    retained_indices_[j] = std::ssize(retained);
    retained.push_back(j);
  }
  covariance_.setZero(std::ssize(retained), shared.rows());
  add_product(1, Matrix(shared(std::span(retained), Eigen::all)), shared, covariance_, Entries::all,
              context);
}

void RowVariances::read_covariance(RowRange rows, double* out) const {
  const SparseMatrix entries = design_.copy_to_sparse(rows);
  std::vector<std::pair<Index, double>> retained_entries;
  for (Index i = 0; i < rows.count; ++i) {
    double variance = 0;
    // Adds an entry's square, and its products with the retained entries so far.
    const auto add_entry = [&](Index column, double value) {
      double sum = 0;
      for (const auto& [index, other] : retained_entries) sum += covariance_(index, column) * other;
      variance += value * (2 * sum + value * diagonal_[column]);
    };
    std::pair<Index, double> eliminated_entry{0, 0};
    retained_entries.clear();
    entries.for_each_in_row(i, [&](Index column, double value) {
      if (retained_indices_[column] < 0) {
        eliminated_entry = {column, value};
        return;
      }
      add_entry(column, value);
      retained_entries.emplace_back(retained_indices_[column], value);
    });
    add_entry(eliminated_entry.first, eliminated_entry.second);
    out[i] = variance;
  }
}

void RowVariances::compute_block(RowRange rows, Scratch<double>& scratch, double* out) const {
  if (!retained_indices_.empty()) return read_covariance(rows, out);
  design_.compute_row_quadratic_forms(factor_.shared, rows, scratch, out);
  if (factor_.independent_sds.size() == 0) return;
  // A row has at most one nonzero among the eliminated columns.
  auto sds = Vector::Map(scratch.reserve(rows.count), rows.count);
  design_.multiply(rows, view_vectors(factor_.independent_sds), nullptr,
                   kernels::view_vector(sds.data()));
  Vector::Map(out, rows.count) += sds.cwiseAbs2();
}

Vector RowVariances::compute_all(ExecutionContext& context) const {
  Vector variances(design_.row_count());
  map_blocks(variances.size(), cost_, context, [&](RowRange rows, Scratch<double>& scratch) {
    compute_block(rows, scratch, &variances[rows.first]);
  });
  return variances;
}

}  // namespace logitcore
