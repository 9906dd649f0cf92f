find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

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

# What `./dev test` builds. It runs the tests labelled quick, and `./dev test all` runs the others.
add_custom_target(quick_tests)
add_dependencies(quick_tests fabric-probe)

# fp_add_cases(NAME FOLDER FILTER [VARIABLE=VALUE...]): one ctest test, of the cases of FOLDER_tests that match.
function(fp_add_cases name folder filter)
  add_test(NAME ${name} COMMAND ${folder}_tests --gtest_brief=1 --gtest_filter=${filter})
  set(environment "RC_PARAMS=seed=1 max_success=${property_cases}" ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS quick TIMEOUT 2400)
endfunction()

# One executable, FOLDER_tests, from every file under tests/FOLDER. Further arguments are libraries.
function(fp_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  add_dependencies(quick_tests ${folder}_tests)
  # Test code is large and runs once: optimising it costs more than it saves.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE fp_test_common GTest::gmock_main rapidcheck ${ARGN})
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

foreach(folder support record topology probes diagnosis triage reports)
  fp_add_cases(${folder} ${folder} *)
endforeach()
# The runner's cases take longer than all the others together, so they start first, in shares that the cores divide.
# Those that start several ranks stay in one share, so that two such jobs never compete.
set(runner_shares 6)
foreach(share RANGE 1 ${runner_shares})
  math(EXPR index "${share} - 1")
  fp_add_cases(runner_${share} runner -*Mpi* GTEST_TOTAL_SHARDS=${runner_shares} GTEST_SHARD_INDEX=${index})
  set_tests_properties(runner_${share} PROPERTIES COST 1000)
endforeach()
fp_add_cases(runner_mpi runner *Mpi*)

# Debian's interpreter, which has python3-jsonschema whatever else is first on the PATH.
find_program(FABRIC_PROBE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME result_schema COMMAND ${FABRIC_PROBE_PYTHON} -B
         ${CMAKE_CURRENT_SOURCE_DIR}/reports/check_result_schema.py $<TARGET_FILE:fabric-probe>)
set_tests_properties(result_schema PROPERTIES LABELS quick)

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
