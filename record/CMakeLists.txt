find_package(nlohmann_json 3.10 REQUIRED)

fp_add_folder(fp_record)
target_link_libraries(fp_record PUBLIC fp_support PRIVATE nlohmann_json::nlohmann_json)
