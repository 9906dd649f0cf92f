# Defines the target fp_cuda_headers where the CUDA Toolkit is new enough. Nothing of it is linked: the driver is
# loaded at run time. The GPU self-test, a project of its own, includes this file too.

find_path(FABRIC_PROBE_CUDA_INCLUDE_DIR cudaTypedefs.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include
  DOC "The CUDA Toolkit's headers")

if(FABRIC_PROBE_CUDA_INCLUDE_DIR)
  file(STRINGS ${FABRIC_PROBE_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
  # dma-buf export arrived in 11.7.
  if(cuda_version GREATER_EQUAL 11070)
    add_library(fp_cuda_headers INTERFACE)
    target_include_directories(fp_cuda_headers SYSTEM INTERFACE ${FABRIC_PROBE_CUDA_INCLUDE_DIR})
    target_compile_definitions(fp_cuda_headers INTERFACE FABRIC_PROBE_HAVE_CUDA)
  endif()
endif()
