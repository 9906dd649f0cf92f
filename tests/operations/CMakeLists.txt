# The installed product, and the examples of configs/ under the real schedulers.
foreach(name compression examples fleet local mpi package slurm)
  add_test(NAME ${name} COMMAND ${FABRIC_PROBE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT FABRIC_PROBE_BIN=$<TARGET_FILE:fabric-probe> SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
