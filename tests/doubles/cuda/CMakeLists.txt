# A libcuda.so.1 of our own, in a folder that nothing searches unless LD_LIBRARY_PATH names it.
add_library(cuda_double SHARED cuda_double.cpp)
target_link_libraries(cuda_double PRIVATE fp_options fp_cuda_headers Threads::Threads)
set_target_properties(cuda_double PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cuda-double)
target_compile_definitions(cuda_double INTERFACE FABRIC_PROBE_CUDA_DOUBLE="$<TARGET_FILE:cuda_double>")
