#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/input.hpp"
#include "tests/runner/machines/machines.hpp"
#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

class TopologyCapture : public ProgramFixture {
 protected:
  nlohmann::json mapped(const Words& options) const {
    const ProgramOutcome outcome = program(Words{"topology", "--format", "json"} + options);
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    nlohmann::json map = nlohmann::json::parse(outcome.out);
    map["layout_file"] = !map.at("layout_file").is_null();  // a capture has its own copy
    return map;
  }

  /// Returns what the capturing run printed. Nothing of its environment is left for the replay.
  nlohmann::json capture_and_unpack(const Words& options, const Environment& settings = {}) {
    const Environment usual = environment;
    environment.insert(settings.begin(), settings.end());
    nlohmann::json map = mapped(Words{"--capture", archive} + options);
    environment = usual;
    std::filesystem::remove_all(unpacked);
    std::filesystem::create_directory(unpacked);
    EXPECT_EQ(execute({"/usr/bin/tar", "-xzf", archive, "-C", unpacked}).code, 0);
    return map;
  }

  /// Every name, target and byte.
  std::string all_unpacked() const {
    std::string text;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(unpacked)) {
      text += entry.path().lexically_relative(unpacked).string() + "\n";
      if (entry.is_symlink()) {
        text += std::filesystem::read_symlink(entry).string() + "\n";
      } else if (entry.is_regular_file()) {
        text += read_bytes(entry, mebibyte) + "\n";
      }
    }
    return text;
  }

  static nlohmann::json without_identities(nlohmann::json map) {
    map.erase("host");
    for (auto& port : map.at("hcas")) {
      for (const char* field : {"guid", "gid", "subnet"}) {
        port[field] = !port.at(field).is_null();
      }
    }
    return map;
  }

  const std::string archive = (scratch.path() / "node.tar.gz").string();
  const std::string unpacked = (scratch.path() / "unpacked").string();
};

TEST_F(TopologyCapture, MachinesReplayToTheSameMap) {
  for (const char* name : {"SriovPod", "Gb300", "AzureVm"}) {
    SCOPED_TRACE(name);
    BuiltNode node(0);
    built_machine(name).build(node);
    const nlohmann::json map = capture_and_unpack({"--sysfs", node.root()}, node.environment);
    EXPECT_EQ(map.at("gpus").size(), built_machine(name).gpus);
    EXPECT_EQ(mapped({"--sysfs", unpacked + "/fabric-probe-capture"}), map);

    capture_and_unpack({"--sysfs", node.root(), "--redact"}, node.environment);
    EXPECT_EQ(without_identities(mapped({"--sysfs", unpacked})), without_identities(map));
    for (const char* secret : {"a088", "198.18", "c612", "520c7ef76171", "\nn0\n"}) {
      EXPECT_EQ(all_unpacked().find(secret), std::string::npos) << secret;
    }
  }
}

TEST_F(TopologyCapture, ThisMachineReplaysToTheSameMap) {
  const nlohmann::json map = capture_and_unpack({});
  EXPECT_EQ(mapped({"--sysfs", unpacked}), map);
}

TEST_F(TopologyCapture, TreesFromRealClustersReplayToTheSameMap) {
  for (const std::string name : {"gpud-h100", "procfs", "node_exporter"}) {
    const auto tree = captured_path("sysfs/" + name);
    if (!tree) {
      GTEST_SKIP() << "the captured trees are not beside this checkout";
    }
    const nlohmann::json map = capture_and_unpack({"--sysfs", tree->string()});
    EXPECT_FALSE(map.at("hcas").empty()) << name;
    EXPECT_EQ(mapped({"--sysfs", unpacked}), map) << name;
  }
}

TEST_F(TopologyCapture, HoldsNothingThatDiscoveryDoesNotRead) {
  BuiltNode node(0);
  built_machine("Gb300").build(node);
  node.write("class/dmi/id/product_serial", "private");
  node.write("class/infiniband/mlx5_0/node_desc", "private mlx5_0");
  node.write("bus/pci/devices/0002:01:00.0/vpd", "private");
  node.write("bus/pci/devices/0008:02:01.0/config", "private" + std::string(0x101, '\0'));
  capture_and_unpack({"--sysfs", node.root()}, {{"NCCL_COMM_ID", "private:1234"}});
  EXPECT_THAT(all_unpacked(), testing::HasSubstr("MT_0000001513"));
  for (const char* unread : {"private", "hw_counters", "aer_dev"}) {
    EXPECT_EQ(all_unpacked().find(unread), std::string::npos) << unread;
  }
}

TEST_F(TopologyCapture, RedactedAddressesStayInTheirSubnetsAndInTheJobsRange) {
  BuiltNode node(1);
  built_machine("HgxOnRoutedRoce").build(node);
  capture_and_unpack({"--sysfs", node.root(), "--redact"}, {{"NCCL_IB_ADDR_RANGE", "198.18.4.0/22"}});
  const nlohmann::json map = mapped({"--sysfs", unpacked});
  for (int rail = 0; rail < 8; ++rail) {
    const nlohmann::json& port = map.at("hcas").at(rail);
    EXPECT_EQ(port.at("gid_index"), rail < 4 ? 0 : 3);
    const std::string subnet = port.at("subnet");
    EXPECT_THAT(subnet, testing::AllOf(testing::StartsWith("10."), testing::EndsWith("/31")));
    if (rail >= 4) {
      EXPECT_THAT(port.at("gid").get<std::string>(), testing::HasSubstr(subnet.substr(0, subnet.rfind('.') + 1)));
    }
  }
}

TEST_F(TopologyCapture, BadUsageNamesTheFlag) {
  for (const auto& [options, message] : std::vector<std::pair<Words, std::string>>{
           {{"--redact"}, "--redact"},
           {{"--capture", archive, "--from", "node.xml"}, "--capture: cannot be combined with --from"},
           {{"--capture", unpacked + "/no/such/folder.tar.gz"}, "--capture: cannot write"}}) {
    const ProgramOutcome outcome = program(Words{"topology"} + options);
    EXPECT_EQ(outcome.code, 64);
    EXPECT_THAT(outcome.err, testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace fabric_probe
