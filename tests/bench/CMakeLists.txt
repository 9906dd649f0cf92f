find_package(benchmark REQUIRED)
find_package(Boost 1.66 REQUIRED COMPONENTS program_options)

# bench_NAME, from NAME.cpp; `./dev bench` runs every such program.
function(fp_add_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 with "" "" "SOURCES;LIBRARIES")
  add_executable(bench_${name} ${name}.cpp ${with_SOURCES})
  target_link_libraries(bench_${name} PRIVATE fp_options ${with_LIBRARIES})
endfunction()

add_library(fp_simulated_run STATIC ../runner/simulated/simulated_run.cpp)
target_link_libraries(fp_simulated_run PUBLIC fp_runner)

fp_add_benchmark(accuracy
  SOURCES accuracy_cases.cpp accuracy_kinds.cpp accuracy_layout.cpp accuracy_score.cpp accuracy_sections.cpp
          accuracy_uplink_score.cpp accuracy_uplinks.cpp
  LIBRARIES fp_simulated_run Boost::program_options)
# The same targets, on a few of the development seeds.
add_test(NAME accuracy COMMAND bench_accuracy --seeds dev --count 12 --link-runs 30000 --misses
         --section inferred read-back between capacity five many healthy least-harm)
set_tests_properties(accuracy PROPERTIES TIMEOUT 600)

fp_add_benchmark(verdict_time LIBRARIES fp_simulated_run)
fp_add_benchmark(scale LIBRARIES fp_simulated_run benchmark::benchmark_main)
fp_add_benchmark(scale_run LIBRARIES fp_test_common nlohmann_json::nlohmann_json)
target_compile_definitions(bench_scale_run PRIVATE FABRIC_PROBE_PROGRAM="$<TARGET_FILE:fabric-probe>")
add_dependencies(bench_scale_run fabric-probe)
fp_add_benchmark(post_loop LIBRARIES fp_doubles benchmark::benchmark)
fp_add_benchmark(control_plane LIBRARIES fp_runner)
target_compile_definitions(bench_control_plane PRIVATE FABRIC_PROBE_MPIRUN="${MPIEXEC_EXECUTABLE}")
fp_add_benchmark(triage SOURCES triage_real_logs.cpp triage_runs.cpp LIBRARIES fp_runner fp_test_common)
