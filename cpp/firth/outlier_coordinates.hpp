// Coordinates in which Firth's penalty stays accurate when a row has an extreme value.
#pragma once

#include <vector>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// On the standardised scale.
constexpr double firth_outlier_threshold = 1e3;

inline bool has_firth_outlier(const GlmLikelihood& likelihood) {
  return (likelihood.column_max_abs().array() > firth_outlier_threshold).any();
}

// The coordinates x in theta = B x, where B has determinant 1. Gauss-Jordan elimination confines an
// outlier's row to one column, so that its weight scales only a diagonal entry of the information.
// Only the columns in which a pivot row is nonzero are copied.
class OutlierCoordinates {
 public:
  // The rows with the largest `weights` are the first pivots.
  OutlierCoordinates(const GlmLikelihood& likelihood, Vector weights);

  const GlmLikelihood& likelihood() const { return likelihood_; }
  // B x and B^-1 theta, for each column.
  Matrix to_parameters(Matrix coordinates) const;
  Matrix from_parameters(Matrix parameters) const;
  // A basis of `plane` in which an outlier's coordinate depends on few columns. It is triangular,
  // with the coordinates that have most information first.
  Matrix convert_plane(const Matrix& plane, ExecutionContext& context) const;

 private:
  // Subtracts the pivot column times `multipliers[j]` from each column j.
  struct Elimination {
    Index pivot_column;
    Vector multipliers;
  };

  GlmLikelihood eliminate_outliers(const GlmLikelihood& likelihood);

  Vector weights_;
  std::vector<Elimination> eliminations_;
  GlmLikelihood likelihood_;
};

}  // namespace logitcore
