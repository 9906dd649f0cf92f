pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
find_package(pugixml REQUIRED)

fp_add_folder(fp_topology)
target_link_libraries(fp_topology
  PUBLIC fp_record
  PRIVATE PkgConfig::HWLOC PkgConfig::YAML pugixml::pugixml ${CMAKE_DL_LIBS})
