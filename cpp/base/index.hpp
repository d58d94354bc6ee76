#pragma once

#include <cstddef>

namespace logitcore {

using Index = std::ptrdiff_t;

}  // namespace logitcore
