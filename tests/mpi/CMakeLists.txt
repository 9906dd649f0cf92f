# A rank that fails on purpose, and what runner_tests needs in order to start programs under mpirun.
add_executable(faulty_rank faulty_rank.cpp)
target_link_libraries(faulty_rank PRIVATE fp_runner)

# Open MPI's, whichever MPI the system's mpirun stands for.
find_program(MPIEXEC_EXECUTABLE NAMES mpirun.openmpi mpirun HINTS /usr/bin /usr/lib64/openmpi/bin)

add_dependencies(runner_tests fabric-probe faulty_rank)
target_compile_definitions(runner_tests PRIVATE
  FABRIC_PROBE_MPIRUN="${MPIEXEC_EXECUTABLE}" FABRIC_PROBE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
