find_package(Boost 1.66 REQUIRED COMPONENTS program_options)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

fp_add_folder(fp_runner)
target_compile_definitions(fp_runner PRIVATE FABRIC_PROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(fp_runner
  PUBLIC fp_record fp_topology fp_probes fp_diagnosis fp_triage fp_reports
  PRIVATE Boost::program_options nlohmann_json::nlohmann_json LibArchive::LibArchive ZLIB::ZLIB ${CMAKE_DL_LIBS})
add_subdirectory(mpi/module)

add_executable(fabric-probe main.cpp)
target_link_libraries(fabric-probe PRIVATE fp_runner)
