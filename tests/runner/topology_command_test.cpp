#include <gmock/gmock.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "runner/commands/command.hpp"
#include "support/input.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

using testing::HasSubstr;
using testing::Not;

class TopologyCommand : public testing::Test {
 protected:
  void TearDown() override { std::cout.rdbuf(terminal_); }

  /// With a config file of its own, so that the user's is not read.
  std::string run(std::vector<std::string> arguments, std::string_view config = "") {
    arguments.insert(arguments.end(), {"--config", folder.write("test.conf", config).string()});
    printed_.str("");
    EXPECT_EQ(topology_command(arguments), ExitCode::healthy);
    return printed_.str();
  }

  std::string refusal(const std::vector<std::string>& arguments) {
    try {
      return "accepted: " + run(arguments);
    } catch (const InputError& error) {
      return error.what();
    }
  }

  ScratchFolder folder;
  std::string hwloc_file = source_path("tests/topology/files/two-sockets.hwloc.xml").string();
  std::string nccl_file = source_path("tests/topology/files/mixed.nccl.xml").string();

 private:
  std::ostringstream printed_;
  std::streambuf* terminal_ = std::cout.rdbuf(printed_.rdbuf());
};

TEST_F(TopologyCommand, TableShowsTheTreeTheMapAndWhatIsExcluded) {
  const std::string table = run({"--from", hwloc_file});
  EXPECT_THAT(table, HasSubstr("example  2 GPUs, 2 RDMA ports, 1 rail"));
  EXPECT_THAT(table, HasSubstr("|        `- switch 0000:01:00.0\n|           |- GPU  0000:05:00.0"));
  EXPECT_THAT(table, HasSubstr("0000:05:00.0  ibp4s0:1  0000:04:00.0  PIX       the port is down"));
  EXPECT_THAT(table, HasSubstr("ibp3s0:1 (nvswitch): manages the NVSwitches"));
}

TEST_F(TopologyCommand, JsonHasNullForWhatTheFileDoesNotSay) {
  const auto map = nlohmann::json::parse(run({"--from", nccl_file, "--format", "json"}));
  const auto& gpu = map.at("gpus").at(0);
  EXPECT_EQ(gpu.at("pci"), "0001:00:00.0");
  EXPECT_EQ(gpu.at("hca"), nullptr);
  EXPECT_EQ(gpu.at("hca_pci"), "0101:00:00.0");
  EXPECT_EQ(gpu.at("distance"), "PIX");
  EXPECT_EQ(map.at("gpus").at(2).at("hca"), "mlx5_1");
  EXPECT_EQ(map.at("hcas").back().at("rate_gbps"), nullptr);
}

TEST_F(TopologyCommand, GpuWithoutAnyPortHasNoDistance) {
  const auto map = nlohmann::json::parse(run({"--from", hwloc_file, "--hca", "none", "--format", "json"}));
  for (const char* field : {"hca", "hca_pci", "distance"}) {
    EXPECT_EQ(map.at("gpus").at(0).at(field), nullptr) << field;
  }
}

TEST_F(TopologyCommand, OverrideInTheConfigFileWins) {
  const auto map =
      nlohmann::json::parse(run({"--from", nccl_file, "--format", "json"}, "[gpus]\n0001:00:00.0 = mlx5_0\n"));
  EXPECT_EQ(map.at("gpus").at(0).at("hca"), "mlx5_0");
  EXPECT_EQ(map.at("gpus").at(0).at("distance"), "SYS");
}

TEST_F(TopologyCommand, ReadsAnotherSysfsRootAndKeepsDeviceTextHarmless) {
  folder.write("class/infiniband/mlx5_0/ports/1/rate", "400 Gb/sec (4X NDR)\n");
  folder.write("class/infiniband/mlx5_0/board_id", "\x1b[2J\xff");
  const std::string table = run({"--sysfs", folder.path().string()});
  EXPECT_THAT(table, HasSubstr("400G"));
  EXPECT_THAT(table, Not(HasSubstr("\x1b[2J")));
  const auto map = nlohmann::json::parse(run({"--sysfs", folder.path().string(), "--format", "json"}));
  EXPECT_EQ(map.at("hcas").at(0).at("rate_gbps"), 400);
}

TEST_F(TopologyCommand, BadSourcesAreRefusedByName) {
  const std::string missing = (folder.path() / "missing").string();
  EXPECT_THAT(refusal({"--from", missing}), HasSubstr("missing: cannot be read"));
  EXPECT_THAT(refusal({"--from", folder.write("cut.xml", "<system><cpu>").string()}),
              HasSubstr("cut.xml:1: truncated"));
  EXPECT_THAT(refusal({"--sysfs", missing}), HasSubstr("not a folder"));
  EXPECT_THAT(refusal({"--sysfs", folder.path().string()}), HasSubstr("no sysfs tree"));
  EXPECT_THAT(refusal({"--from", nccl_file, "--sysfs", "/sys"}), HasSubstr("cannot be combined"));
}

}  // namespace
}  // namespace fabric_probe
