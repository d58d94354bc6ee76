#pragma once

#include <Eigen/Core>

#include "base/index.hpp"

namespace logitcore {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using VectorView = Eigen::Ref<const Vector>;
using MatrixView = Eigen::Ref<const Matrix>;

}  // namespace logitcore
