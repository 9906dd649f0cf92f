find_package(nlohmann_json 3.11 REQUIRED)

fp_add_folder(fp_reports)
target_link_libraries(fp_reports PUBLIC fp_record PRIVATE nlohmann_json::nlohmann_json)
