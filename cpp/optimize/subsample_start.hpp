#pragma once

#include <optional>

#include "density/glm_likelihood.hpp"

namespace logitcore {

struct SubsampleStart {
  Vector point;
  Matrix information;  // An estimate for all rows. Only the lower triangle is defined.
};

// Takes the first Newton steps from `start` on a fixed fraction of the rows. The result is empty if
// that is unlikely to save time: if there are few rows, if `start` is already as accurate, or if
// the subsample determines some coefficient poorly, as with an outlier or a rare indicator.
std::optional<SubsampleStart> fit_subsample(const GlmLikelihood& likelihood, Vector start,
                                            ExecutionContext& context);

}  // namespace logitcore
