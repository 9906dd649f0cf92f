# Management queries against ibsim and a real OpenSM. Exit 77 means that no network namespace could be made.
add_executable(ibsim_probe ibsim_probe.cpp)
add_executable(ibsim_paths ibsim_paths.cpp)
foreach(program ibsim_probe ibsim_paths)
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE fp_runner)
endforeach()

foreach(test far_end switches)
  add_test(NAME ibsim_${test} COMMAND ${FABRIC_PROBE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py
           $<TARGET_FILE_DIR:fabric-probe>)
  set_tests_properties(ibsim_${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
