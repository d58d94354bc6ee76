# Settings that shorten the build.

# Under CMAKE_UNITY_BUILD each directory is compiled as one file.
function(group_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME directory)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${directory})
  endforeach()
endfunction()

function(merge_directories group)
  foreach(directory IN LISTS ARGN)
    file(GLOB sources "cpp/${directory}/*.cpp")
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# For a build from scratch. A precompiled header would defeat a compiler cache and clang-tidy.
function(shorten_cold_build)
  target_precompile_headers(numerics PRIVATE cpp/linalg/precompiled.hpp)
  # Directories that share a file also share their instances of Eigen's templates.
  # With the bindings there are three large files, which Ninja starts together on two cores.
  merge_directories(loops base design linalg families priors density firth regularization mixed
                    hierarchical diagnostics metrics predictive)
  merge_directories(drivers optimize fitting inference subsampling mcmc selection)
  # The drivers spend most of their time in the kernels, and -O2 compiles faster.
  set_source_files_properties(
    "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/numerics.dir/Unity/unity_drivers_cxx.cxx"
    PROPERTIES COMPILE_OPTIONS $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU,Clang>>:-O2>)
  # GCC otherwise spends a tenth of its time on garbage collection. The unit is a kilobyte.
  set_property(TARGET _core numerics APPEND PROPERTY
               COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
endfunction()
