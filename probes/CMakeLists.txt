pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs)
pkg_check_modules(MAD REQUIRED IMPORTED_TARGET libibnetdisc libibmad libibumad)
pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)
find_package(nlohmann_json 3.10 REQUIRED)

fp_add_folder(fp_probes)
target_link_libraries(fp_probes
  PUBLIC fp_record fp_topology Threads::Threads
  PRIVATE PkgConfig::VERBS PkgConfig::MAD PkgConfig::MNL nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::MAD)
set(CMAKE_REQUIRED_QUIET ON)
check_cxx_symbol_exists(umad_get_smi_gsi_pair_by_ca_name infiniband/umad.h FABRIC_PROBE_UMAD_HAS_SMI_DEVICES)
if(FABRIC_PROBE_UMAD_HAS_SMI_DEVICES)
  target_compile_definitions(fp_probes PRIVATE FABRIC_PROBE_UMAD_HAS_SMI_DEVICES)
endif()

option(FABRIC_PROBE_CUDA "Build GPUDirect support where the CUDA Toolkit is found" ON)
if(FABRIC_PROBE_CUDA)
  include(gpu/cuda_headers.cmake)
endif()
if(TARGET fp_cuda_headers)
  target_link_libraries(fp_probes PRIVATE fp_cuda_headers)
else()
  message(STATUS "Building without GPU support: it needs FABRIC_PROBE_CUDA=ON and the CUDA Toolkit 11.7 or later")
endif()
