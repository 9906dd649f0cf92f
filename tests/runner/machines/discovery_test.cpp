// What discovery and the audits make of whole machines with something wrong. No flow runs.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>

#include "diagnosis/audits/audits.hpp"
#include "tests/runner/machines/machines.hpp"
#include "topology/rails.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class SpoiltDiscovery : public testing::Test {
 protected:
  void build(std::string_view machine, int count = 1) {
    for (int index = 0; index < count; ++index) {
      built_machine(machine).build(nodes.emplace_back(index));
    }
  }

  NodeInventory discovered(int index = 0, DiscoverySettings settings = {}) const {
    settings.sysfs_root = nodes.at(index).root();
    return discover_node(settings, nodes.at(index).environment);
  }

  /// "SEVERITY CODE HOSTS: SUMMARY; NEXT STEP" for each.
  std::vector<std::string> audited() const {
    RunRecord record;
    for (const BuiltNode& node : nodes) {
      record.nodes.push_back(discovered(node.index));
    }
    record.links = match_rails(record.nodes, {});
    std::vector<std::string> lines;
    for (const Blame& blame : audit_hosts(record, nullptr).blames) {
      const Finding& finding = blame.finding;
      lines.push_back(fmt::format("{} {}: {}; {}", name_of(finding.severity), info_of(finding.code).name,
                                  finding.summary, finding.next_step));
    }
    return lines;
  }

  std::deque<BuiltNode> nodes;
};

TEST_F(SpoiltDiscovery, APlaneThatIsDownStaysALinkAndItsGpuKeepsTheOthers) {
  build("B300WithPlanes", 3);
  nodes[1].write("class/infiniband/roce_r0/ports/3/state", "1: DOWN");
  const NodeInventory node = discovered(1);
  EXPECT_EQ(node.ports.at(*node.gpus.front().port).number, 6);
  EXPECT_EQ(node.gpus.front().other_ports.size(), 2U);
  EXPECT_THAT(audited(), ElementsAre(HasSubstr("fault down: n1:roce_r0:3 is down")));
}

TEST_F(SpoiltDiscovery, APlaneThatHasLostItsInterfaceIsMissing) {
  build("B300WithPlanes", 3);
  std::filesystem::remove_all(nodes[1].root() + "/class/infiniband/roce_r2/ports/9/gids");
  EXPECT_THAT(audited(), ElementsAre(AllOf(HasSubstr("fault missing-device: n1"), HasSubstr("roce_r2:9"))));
}

TEST_F(SpoiltDiscovery, AnAdapterThatOneNodeCannotOpenIsMissingAndOneThatNoneCanIsNot) {
  build("DgxH100", 3);
  nodes[1].write("fabric-probe/uverbs/uverbs2", "its uverbs node is not in /dev/infiniband");
  EXPECT_THAT(audited(), ElementsAre(AllOf(HasSubstr("fault missing-device: n1"), HasSubstr("mlx5_4:1"))));
  for (const BuiltNode& node : nodes) {
    node.write("fabric-probe/uverbs/uverbs2", "its uverbs node is not in /dev/infiniband");
  }
  EXPECT_THAT(audited(), IsEmpty());
  const NodeInventory asked = discovered(0, {.hca_filter = "=mlx5_4"});
  EXPECT_EQ(std::ranges::find(asked.ports, "mlx5_4", &PortInventory::device)->use, PortUse::unusable);
}

TEST_F(SpoiltDiscovery, WhereNoDeviceOpensThePortsAreStillMapped) {
  build("DgxH100");
  for (std::size_t number = 0; number < nodes[0].adapters.size(); ++number) {
    nodes[0].write(fmt::format("fabric-probe/uverbs/uverbs{}", number), "its uverbs node is not in /dev/infiniband");
  }
  EXPECT_EQ(std::ranges::count(discovered().ports, PortUse::rail, &PortInventory::use), 8);
}

TEST_F(SpoiltDiscovery, APrivilegedPodTakesTheFunctionsThatHaveItsAddresses) {
  build("SriovPod");
  std::filesystem::remove_all(nodes[0].root() + "/fabric-probe/uverbs");
  for (const PortInventory& port : discovered().ports) {
    EXPECT_EQ(port.use, nodes[0].adapters.at(port.device).has_address ? PortUse::rail : PortUse::duplicate)
        << port.device;
  }
}

TEST_F(SpoiltDiscovery, AcsClearedUnderDataDirectIsToBeSetAgain) {
  build("Gb300");
  EXPECT_THAT(audited(), IsEmpty());
  nodes[0].write("bus/pci/devices/0009:02:01.0/config", std::string(0x108, '\0'));
  EXPECT_THAT(audited(), ElementsAre(AllOf(HasSubstr("note acs-redirect"), HasSubstr("GPU 0009:06:00.0"),
                                           HasSubstr("write-grub-acs"))));
}

TEST_F(SpoiltDiscovery, WithDataDirectTurnedOffAGraceGpuGoesThroughItsCpuAndItsOneLaneIsNoFault) {
  build("Gb300");
  nodes[0].environment["NCCL_IB_DATA_DIRECT"] = "0";
  for (const GpuInventory& gpu : discovered().gpus) {
    EXPECT_EQ(gpu.distance, Distance::node);
  }
  EXPECT_THAT(audited(),
              ElementsAre(HasSubstr("note pcie-downgraded: n0: a 64 GT/s x16 device sits in a 32 GT/s x16 slot")));
}

TEST_F(SpoiltDiscovery, ATenantPartitionInTheWrongPlaceOnOneVm) {
  build("AzureVm", 3);
  for (int rail = 0; rail < 8; ++rail) {
    nodes[2].write(fmt::format("class/infiniband/mlx5_ib{}/ports/1/pkeys/0", rail), "0x7fff");
    nodes[2].write(fmt::format("class/infiniband/mlx5_ib{}/ports/1/pkeys/1", rail), "0x800b");
  }
  EXPECT_THAT(audited(), ElementsAre(AllOf(HasSubstr("fault pkey-mismatch: n2"), HasSubstr("NCCL_IB_PKEY=1"))));
  nodes[2].environment["NCCL_IB_PKEY"] = "1";
  EXPECT_THAT(audited(), IsEmpty());
}

TEST_F(SpoiltDiscovery, PlanesTakeTurnsFromAGpuWhoseLinkIsSlowerThanTheirCard) {
  build("B300WithPlanes");
  const auto gpu_limits = [&] {
    return std::ranges::count(discovered().shared_limits, false, &SharedLimit::host_memory_only);
  };
  EXPECT_EQ(gpu_limits(), 0);
  nodes[0].write("bus/pci/devices/0000:14:00.0/max_link_speed", "32.0 GT/s PCIe");
  EXPECT_EQ(gpu_limits(), 1);
}

}  // namespace
}  // namespace fabric_probe
