# Each NAME.cpp here is one libFuzzer target, fuzz_NAME, with a few small seeds in seeds/NAME/. A target defines
# LLVMFuzzerTestOneInput with the helpers of fuzz.hpp; InputError is the one acceptable way to refuse an input.
#
# The targets are linked only with FABRIC_PROBE_SANITIZE=address under Clang. ctest then runs each from a fixed seed
# for a fixed number of inputs, and leaves a failing input in the build folder. Other builds only list them as objects,
# so that lint knows their flags. For a longer hunt:
#
#   mkdir /tmp/corpus && BUILD/bin/fuzz_journal -max_total_time=600 /tmp/corpus tests/fuzz/seeds/journal

# Inputs per test, chosen to take under 10 s. Set runs_NAME for a target that is much slower or faster.
set(runs_default 5000)
set(runs_journal 2500)
set(runs_logs 600)
# These need no hardware or MPI library, so they build sooner. The rest link every folder.
set(offline_targets baseline journal local_state pairs_csv wire)

file(GLOB fuzz_sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS fuzz_sources)
  cmake_path(GET source STEM name)
  if(FABRIC_PROBE_FUZZ)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    if(NOT DEFINED runs_${name})
      set(runs_${name} ${runs_default})
    endif()
    # Given as a list, since libFuzzer writes into a folder of seeds.
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
    list(JOIN seeds "," seeds)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=${runs_${name}} -max_len=16384 -timeout=30
             -verbosity=0 -seed_inputs=${seeds} -artifact_prefix=${CMAKE_CURRENT_BINARY_DIR}/${name}-)
    set_tests_properties(fuzz_${name} PROPERTIES LABELS fuzz TIMEOUT 900)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${source})
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  if(name IN_LIST offline_targets)
    target_link_libraries(fuzz_${name} PRIVATE fp_diagnosis fp_triage fp_reports)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fp_runner)
  endif()
endforeach()
