pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs)
pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)
find_package(nlohmann_json 3.11 REQUIRED)

fp_add_folder(fp_probes)
target_link_libraries(fp_probes
  PUBLIC fp_record fp_topology Threads::Threads
  PRIVATE PkgConfig::VERBS PkgConfig::MNL nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
