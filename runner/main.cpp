#include <string>
#include <vector>

#include "runner/program.hpp"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return static_cast<int>(fabric_probe::run_program(arguments));
}
