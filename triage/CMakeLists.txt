fp_add_folder(fp_triage)
target_link_libraries(fp_triage PUBLIC fp_record fp_diagnosis)
