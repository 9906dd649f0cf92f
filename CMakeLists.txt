cmake_minimum_required(VERSION 3.22)
project(fabric-probe VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(FABRIC_PROBE_WERROR "Treat compiler warnings as errors" OFF)
set(FABRIC_PROBE_SANITIZE "" CACHE STRING "address (with UBSan and the fuzzers; needs Clang) or thread")

include(GNUInstallDirs)
include(cmake/folders.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

foreach(folder support record topology probes diagnosis triage reports runner)
  add_subdirectory(${folder})
endforeach()

include(cmake/packaging.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
