fp_add_folder(fp_reports)
target_link_libraries(fp_reports PUBLIC fp_record)
