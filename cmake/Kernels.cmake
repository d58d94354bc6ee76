# Compiles the SIMD kernels once per instruction set and links them into `target`.
# `dispatch_target` contains kernels/dispatch.cpp.
#
# The linker keeps one copy of each inline function, whichever instruction set it was built for.
# Each build therefore has its own namespaces, xsimd's included; .ci/lint checks the symbols.

function(add_kernel_path target path)
  add_library(kernels_${path} OBJECT cpp/kernels/simd/table.cpp)
  target_compile_definitions(kernels_${path} PRIVATE LOGITCORE_SIMD_PATH=${path}
                             LOGITCORE_SIMD_NAME="${path}" xsimd=xsimd_${path})
  target_compile_options(kernels_${path} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE kernels_${path})
endfunction()

function(add_kernels target dispatch_target)
  add_kernel_path(${target} baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
    target_compile_definitions(${dispatch_target} PRIVATE LOGITCORE_X86)
    if(MSVC)
      add_kernel_path(${target} avx2 /arch:AVX2)
      add_kernel_path(${target} avx512 /arch:AVX512)
    else()
      add_kernel_path(${target} avx2 -mavx2 -mfma)
      add_kernel_path(${target} avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma)
      # GCC 12 warns about the undefined registers in its own AVX-512 header.
      target_compile_options(
        kernels_avx512 PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
    endif()
  endif()
endfunction()
