#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "design/design_matrix.hpp"

namespace logitcore {

// The unit vector of each whitened row R' x of a dense design, at one byte per column. A step
// changes a row's predictor by its standard deviation, times the step's distance, times the cosine
// of their angle. Reading a row's bytes costs one or two cache misses, and its entries one each.
class RowDirections {
 public:
  // A unit vector in fixed point, padded with zeros.
  struct Probe {
    std::vector<std::int16_t> entries;
    double error = 0;  // A bound on that of a cosine.
  };

  // `covariance_factor` is R, and is upper triangular.
  RowDirections(const DesignMatrix& design, const Matrix& covariance_factor);

  // Stores the directions of these rows, and writes their standard deviations |R' x|. Threads may
  // call it on different rows.
  void store_rows(RowRange rows, Scratch<double>& scratch, double* sds);

  // Sets the direction of `step`. One of distance below 1 is not lengthened.
  void set_probe(VectorView step, Probe& probe, Scratch<double>& scratch) const;
  // Upper bounds on the magnitudes of the cosines between these rows and the probe.
  void bound_cosines(std::span<const Index> rows, const Probe& probe, double* out) const;

 private:
  Index size_;
  Matrix covariance_factor_;
  DesignMatrix inverse_factor_;
  // For each group of R's columns, the design's columns that they do not multiply by zero.
  std::vector<DesignMatrix> leading_columns_;
  std::vector<std::uint8_t> bytes_;  // Row by row.
};

}  // namespace logitcore
