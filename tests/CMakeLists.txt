find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(fp_test_common STATIC ${common_sources})
target_compile_definitions(fp_test_common PRIVATE FABRIC_PROBE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fp_test_common PUBLIC fp_record)

# A sanitizer looks for bad memory accesses, which the first cases of a property show as well as the rest.
if(FABRIC_PROBE_SANITIZE)
  set(property_cases 25)
else()
  set(property_cases 100)
endif()

# One executable, FOLDER_tests, from every file under tests/FOLDER. Further arguments are libraries.
function(fp_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  # Test code is large and runs once: optimising it costs more than it saves.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE fp_test_common GTest::gmock_main rapidcheck ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=${property_cases}" TIMEOUT 2400)
endfunction()

add_subdirectory(doubles)
add_subdirectory(gpu_selftest)

fp_add_tests(support fp_support)
fp_add_tests(record fp_record nlohmann_json::nlohmann_json)
fp_add_tests(topology fp_topology nlohmann_json::nlohmann_json)
fp_add_tests(probes fp_doubles fp_probes)
fp_add_tests(diagnosis fp_diagnosis)
fp_add_tests(triage fp_triage)
fp_add_tests(reports fp_reports fp_diagnosis)
fp_add_tests(runner fp_doubles fp_runner nlohmann_json::nlohmann_json)
set_tests_properties(runner PROPERTIES COST 1000) # the longest, so it starts first

# Debian's interpreter, which has python3-jsonschema whatever else is first on the PATH.
find_program(FABRIC_PROBE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME result_schema COMMAND ${FABRIC_PROBE_PYTHON} -B
         ${CMAKE_CURRENT_SOURCE_DIR}/reports/check_result_schema.py $<TARGET_FILE:fabric-probe>)

add_subdirectory(fuzz)
add_subdirectory(mpi)

# The rest times the product, or runs it beside other programs. None of it gains from a sanitizer.
if(FABRIC_PROBE_SANITIZE)
  return()
endif()

add_test(NAME pages COMMAND ${FABRIC_PROBE_PYTHON} -B
         ${CMAKE_CURRENT_SOURCE_DIR}/reports/check_pages.py $<TARGET_FILE:fabric-probe>)
add_test(NAME technician COMMAND ${FABRIC_PROBE_PYTHON} -B
         ${CMAKE_CURRENT_SOURCE_DIR}/reports/check_technician.py $<TARGET_FILE:fabric-probe>)
add_test(NAME alert_rules COMMAND promtool test rules ${CMAKE_CURRENT_SOURCE_DIR}/reports/alerts_test.yml)

add_subdirectory(bench)
add_subdirectory(ibsim)
add_subdirectory(operations)
add_subdirectory(routers)
