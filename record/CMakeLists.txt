find_package(nlohmann_json 3.10 REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

fp_add_folder(fp_record)
target_link_libraries(fp_record PUBLIC fp_support PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson PkgConfig::zstd)
