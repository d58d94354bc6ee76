#include "linalg/precompiled.hpp"

LOGITCORE_INSTANTIATE_EIGEN_KERNELS()
