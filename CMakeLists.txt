cmake_minimum_required(VERSION 3.22)
project(logitcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move AVX code into functions that every processor runs.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

option(LOGITCORE_WERROR "Treat compiler warnings as errors" OFF)
option(LOGITCORE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(cmake/CompileTime.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Kernels.cmake)

include_directories(cpp)
include_directories(SYSTEM "${LOGITCORE_EIGEN_INCLUDE}" "${LOGITCORE_XSIMD_INCLUDE}"
                    "${LOGITCORE_POCKETFFT_INCLUDE}")
if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -fno-math-errno
                      $<$<BOOL:${LOGITCORE_WERROR}>:-Werror>)
endif()
if(LOGITCORE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(LOGITCORE_CHECK_BOUNDS)
endif()

# The bindings only convert arguments, and full optimisation would add half to their compile time.
# They are linked last, so the linker takes any inline function that they share from `numerics`.
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core ${binding_sources})
if(NOT MSVC)
  target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER sources EXCLUDE REGEX "/cpp/(bindings|kernels/simd)/")
add_library(numerics OBJECT ${sources})
target_link_libraries(_core PRIVATE numerics)
add_kernels(_core numerics)

foreach(target _core numerics)
  group_by_directory(${target})
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
  target_link_libraries(${target} PRIVATE Threads::Threads
                                          $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
endforeach()
if(SKBUILD)
  shorten_cold_build()
endif()

install(TARGETS _core DESTINATION logitcore)
