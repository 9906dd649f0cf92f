# The far-end query against ibsim and a real OpenSM. Exit 77 means that no network namespace could be made.
add_executable(ibsim_probe ibsim_probe.cpp)
target_compile_options(ibsim_probe PRIVATE -O0)
target_link_libraries(ibsim_probe PRIVATE fp_runner)

add_test(NAME ibsim COMMAND ${FABRIC_PROBE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/far_end_test.py
         $<TARGET_FILE:fabric-probe> $<TARGET_FILE:ibsim_probe>)
set_tests_properties(ibsim PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
