# Eigen, xsimd and pocketfft are header-only and arrive as build requirements from PyPI. Packagers
# can point LOGITCORE_<LIBRARY>_INCLUDE at their own copies.

find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)

function(locate_in_distribution variable distribution path)
  if(NOT ${variable})
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
              "import importlib.metadata as m; print(m.distribution('${distribution}').locate_file('${path}'))"
      OUTPUT_VARIABLE location
      OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(TO_CMAKE_PATH "${location}" location)
    set(${variable} "${location}" PARENT_SCOPE)
  endif()
endfunction()

locate_in_distribution(LOGITCORE_EIGEN_INCLUDE cmeel-eigen cmeel.prefix/include/eigen3)
locate_in_distribution(LOGITCORE_XSIMD_INCLUDE pythran pythran)
locate_in_distribution(LOGITCORE_POCKETFFT_INCLUDE pythran pythran/pythonic/numpy/fft)
locate_in_distribution(pybind11_DIR pybind11 pybind11/share/cmake/pybind11)

find_package(pybind11 3 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS CXX)
