# Compiler settings for all our code, and the helper that makes each source folder one library.

add_library(fp_options INTERFACE)
target_include_directories(fp_options INTERFACE ${PROJECT_SOURCE_DIR})
# Designated initialisers leave out defaulted members on purpose, hence no missing-field warning.
target_compile_options(fp_options INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wnon-virtual-dtor -Woverloaded-virtual
  -Wimplicit-fallthrough -Wno-missing-field-initializers
  $<$<BOOL:${FABRIC_PROBE_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports these inside std::string, std::optional and fmt, on correct code.
  target_compile_options(fp_options INTERFACE -Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Clang 19 reports libstdc++ 12's own use of get_temporary_buffer, in std::stable_sort.
  target_compile_options(fp_options INTERFACE -Wno-deprecated-declarations)
endif()

if(FABRIC_PROBE_SANITIZE STREQUAL "address")
  target_compile_options(fp_options INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_definitions(fp_options INTERFACE _GLIBCXX_ASSERTIONS)
  target_link_options(fp_options INTERFACE -fsanitize=address,undefined)
  if(BUILD_TESTING AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(FABRIC_PROBE_FUZZ ON)
  endif()
elseif(FABRIC_PROBE_SANITIZE STREQUAL "thread")
  target_compile_options(fp_options INTERFACE -fsanitize=thread)
  target_link_options(fp_options INTERFACE -fsanitize=thread)
elseif(FABRIC_PROBE_SANITIZE)
  message(FATAL_ERROR "FABRIC_PROBE_SANITIZE must be address or thread, not '${FABRIC_PROBE_SANITIZE}'")
endif()

# Compared values and the stack's depth depend on addresses, so with them one seed would give other inputs in each run.
set(fp_fuzz_coverage -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)

set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)

function(fp_add_folder target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    file(CONFIGURE OUTPUT empty.cpp CONTENT "")
    set(sources ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  endif()
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC fp_options fmt::fmt)
  if(FABRIC_PROBE_FUZZ)
    target_compile_options(${target} PRIVATE ${fp_fuzz_coverage})
  endif()
endfunction()
