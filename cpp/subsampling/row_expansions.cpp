#include "subsampling/row_expansions.hpp"

#include <algorithm>
#include <functional>

namespace logitcore {

void RowExpansions::reset(const Family& family, RowSelection rows, const double* eta) {
  predictor_count_ = family.predictor_count();
  padded_count_ = kernels::pad_count(rows.count);
  family_ = family.gather_rows(rows, padded_count_);
  const Index size = predictor_count_ * padded_count_;
  terms_.resize(size * (predictor_count_ + 5) / 2);
  values_.resize(padded_count_);
  std::copy_n(eta, size, terms_.data());
  const RowRange all{.first = 0, .count = padded_count_};
  family_->differentiate(all, eta, Information::observed, terms_.data() + size,
                         terms_.data() + 2 * size);
  family_->row_log_likelihoods(all, eta, values_.data());
}

void RowExpansions::compute_remainders(const double* eta_changes, double* out) {
  const Index size = predictor_count_ * padded_count_;
  double* eta = eta_.reserve(size);
  std::transform(eta_changes, eta_changes + size, terms_.data(), eta, std::plus());
  family_->row_log_likelihoods({.first = 0, .count = padded_count_}, eta, out);
  for (Index row = 0; row < padded_count_; ++row)
    out[row] = compute_remainder(row, out[row], eta_changes + row, padded_count_);
}

}  // namespace logitcore
