find_package(ICU REQUIRED COMPONENTS uc)

fp_add_folder(fp_support)
target_link_libraries(fp_support PRIVATE ICU::uc Threads::Threads)
