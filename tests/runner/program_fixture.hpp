#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/common/files.hpp"
#include "topology/discover.hpp"

namespace fabric_probe {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct ProgramOutcome {
  int code = -1;
  std::string out;
  std::string err;
};

/// Runs the built program as a user would, in a scratch folder that is also its home.
class ProgramFixture : public testing::Test {
 protected:
  ProgramFixture();

  static std::string built(const std::string& name);
  ProgramOutcome execute(Words command) const;
  ProgramOutcome program(const Words& arguments) const { return execute(Words{built("fabric-probe")} + arguments); }

  /// Writes a scenario of 4 nodes by 2 rails with these faults, and returns the flags that probe it.
  Words simulating(const std::string& faults = "") const;
  std::string contents(const std::filesystem::path& relative) const;
  bool exists(const std::filesystem::path& relative) const;

  static constexpr const char* lossy_link =
      R"({"kind": "loss", "link": "n1:mlx5_0:1", "direction": "tx", "value": 0.001})";

  ScratchFolder scratch;
  Environment environment;
};

std::size_t occurrences_in(std::string_view text, std::string_view part);

}  // namespace fabric_probe
