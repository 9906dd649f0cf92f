file(GLOB double_sources CONFIGURE_DEPENDS *.cpp)
add_library(fp_doubles STATIC ${double_sources})
target_compile_options(fp_doubles PRIVATE -O0)
target_link_libraries(fp_doubles PUBLIC fp_probes fp_test_common PkgConfig::VERBS)

if(TARGET fp_cuda_headers)
  add_subdirectory(cuda)
  target_link_libraries(fp_doubles PUBLIC cuda_double fp_cuda_headers)
endif()
