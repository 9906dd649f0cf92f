#include <string>
#include <vector>

#include "runner/process_guards.hpp"
#include "runner/program.hpp"
#include "topology/discover.hpp"

int main(int argc, char** argv) {
  fabric_probe::occupy_closed_standard_streams();
  fabric_probe::report_uncaught_lack_of_memory();
  fabric_probe::skip_hwloc_plugins();
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return static_cast<int>(fabric_probe::run_program(arguments));
}
