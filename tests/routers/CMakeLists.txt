# The tracer through real Linux routers. Exit 77 means that no network namespace could be made.
add_executable(trace_routes trace_routes.cpp)
target_compile_options(trace_routes PRIVATE -O0)
target_link_libraries(trace_routes PRIVATE fp_probes)

add_test(NAME routers COMMAND ${FABRIC_PROBE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/tracer_test.py
         $<TARGET_FILE:trace_routes>)
set_tests_properties(routers PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
