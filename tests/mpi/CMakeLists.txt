# Programs that run under mpirun on loopback, and what runner_tests needs in order to start them.
add_executable(faulty_rank faulty_rank.cpp)
target_link_libraries(faulty_rank PRIVATE fp_runner)

add_executable(bench_control_plane ../bench/control_plane.cpp)
target_link_libraries(bench_control_plane PRIVATE fp_runner)
target_compile_definitions(bench_control_plane PRIVATE FABRIC_PROBE_MPIRUN="${MPIEXEC_EXECUTABLE}")

add_dependencies(runner_tests fabric-probe faulty_rank)
target_link_libraries(runner_tests PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(runner_tests PRIVATE
  FABRIC_PROBE_MPIRUN="${MPIEXEC_EXECUTABLE}" FABRIC_PROBE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
