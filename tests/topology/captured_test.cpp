#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/input.hpp"
#include "tests/topology/sysfs_tree.hpp"
#include "topology/topology_file.hpp"

namespace fabric_probe {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::UnorderedElementsAre;

class CapturedMachine : public testing::Test {
 protected:
  void SetUp() override {
    if (!captured_path("hwloc")) {
      GTEST_SKIP() << "no captured files beside this checkout";
    }
  }

  static NodeInventory from_file(const char* name) { return map_topology_file(captured_path(name).value(), {}).node; }

  static NodeInventory from_sysfs(const char* name) {
    return discover_node({.sysfs_root = captured_path(name).value().string()}, {});
  }

  /// The capture is one JSON object, from paths to their content.
  static NodeInventory from_path_map(const std::string& name) {
    const ScratchFolder folder;
    const auto files = nlohmann::json::parse(read_text(captured_path("sysfs/gcm-dgx-a100/" + name).value(), mebibyte));
    for (const auto& file : files.items()) {
      folder.write(file.key().substr(1), file.value().get<std::string>());
    }
    return discover_node({.sysfs_root = (folder.path() / "sys").string()}, {});
  }
};

TEST_F(CapturedMachine, JuwelsBooster) {
  EXPECT_THAT(gpu_map(from_file("hwloc/juwels-booster-4xA100.xml")),
              ElementsAre("mlx5_1 PIX", "mlx5_0 PIX", "mlx5_3 PIX", "mlx5_2 PIX"));
}

TEST_F(CapturedMachine, MeluxinaWithADownPort) {
  const NodeInventory node = from_file("hwloc/meluxina-4xA100.xml");
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_0 NODE", "mlx5_0 PIX", "mlx5_1 PIX", "mlx5_1 NODE"));
  EXPECT_EQ(node.ports[0].state, PortState::down);
}

TEST_F(CapturedMachine, CoronaWithAmdGpus) {
  EXPECT_THAT(gpu_map(from_file("hwloc/llnl-corona-8xMI50.xml")),
              ElementsAre("mlx5_0 SYS", "mlx5_0 SYS", "mlx5_0 SYS", "mlx5_0 SYS", "mlx5_0 NODE", "mlx5_0 NODE",
                          "mlx5_0 PHB", "mlx5_0 NODE"));
}

TEST_F(CapturedMachine, LassenWithOneCardOnBothSockets) {
  EXPECT_THAT(gpu_map(from_file("hwloc/llnl-lassen-power9-4xV100.xml")),
              ElementsAre("mlx5_0 NODE", "mlx5_1 NODE", "mlx5_2 NODE", "mlx5_3 NODE"));
}

TEST_F(CapturedMachine, LenovoWithEthernetFunctions) {
  const NodeInventory node = from_file("hwloc/lenovo-sd665n-4xH200.xml");
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_0 PXB", "mlx5_3 PXB", "mlx5_4 PXB", "mlx5_5 PXB"));
  EXPECT_THAT(ports_used_as(node, PortUse::storage_or_management), ElementsAre("mlx5_1", "mlx5_2"));
}

TEST_F(CapturedMachine, AwsWithEfaAndNvswitchPorts) {
  const NodeInventory node = from_file("hwloc/aws-p6-8xB200-efa.xml");
  EXPECT_THAT(gpu_map(node), ElementsAre("rdmap79s0 PIX", "rdmap80s0 PIX", "rdmap96s0 PIX", "rdmap97s0 PIX",
                                         "rdmap113s0 PIX", "rdmap114s0 PIX", "rdmap132s0 PIX", "rdmap133s0 PIX"));
  EXPECT_THAT(ports_used_as(node, PortUse::nvswitch), ElementsAre("ibp115s0f0", "ibp116s0f0"));
}

TEST_F(CapturedMachine, AzureNdv2InBothFormats) {
  const auto near_then_far = [](const std::string& hca, const std::string& near) {
    std::vector<std::string> lines(4, hca + " " + near);
    lines.resize(8, hca + " SYS");
    return lines;
  };
  EXPECT_EQ(gpu_map(from_file("hwloc/azure-ndv2-8xV100-vm.xml")), near_then_far("mlx5_ib0", "NODE"));
  EXPECT_EQ(gpu_map(from_file("nccl-topo/azure-ndv2.xml")), near_then_far("0101:00:00.0", "PHB"));
}

TEST_F(CapturedMachine, Dgx2InAnXmlVersionThatHwlocTwoRefuses) {
  EXPECT_THROW(from_file("hwloc/dgx2-16xV100-no-hca.xml"), InputError);
}

TEST_F(CapturedMachine, AzureNdv5) {
  EXPECT_THAT(gpu_map(from_file("nccl-topo/azure-ndv5.xml")),
              ElementsAre("0101:00:00.0 PIX", "0102:00:00.0 PIX", "0103:00:00.0 PIX", "0104:00:00.0 PIX",
                          "0105:00:00.0 PIX", "0106:00:00.0 PIX", "0107:00:00.0 PIX", "0108:00:00.0 PIX"));
}

TEST_F(CapturedMachine, OracleWhereTheTreeTies) {
  EXPECT_THAT(gpu_map(from_file("nccl-topo/oci-a100-b4-flattened.xml")),
              ElementsAre("0000:0c:00.0 PIX", "0000:16:00.0 PIX", "0000:47:00.0 PIX", "0000:4b:00.0 PIX",
                          "0000:89:00.0 PIX", "0000:93:00.0 PIX", "0000:c3:00.0 PIX", "0000:d1:00.0 PIX"));
}

TEST_F(CapturedMachine, Nebius) {
  EXPECT_THAT(gpu_map(from_file("nccl-topo/nebius-h100.xml")),
              ElementsAre("mlx5_4 PIX", "mlx5_5 PIX", "mlx5_6 PIX", "mlx5_7 PIX", "mlx5_0 PIX", "mlx5_1 PIX",
                          "mlx5_2 PIX", "mlx5_3 PIX"));
}

TEST_F(CapturedMachine, ModalWithSlowerPortsInTheTie) {
  EXPECT_THAT(gpu_map(from_file("nccl-topo/modal-b200-vm.xml")),
              ElementsAre("mlx5_5 PHB", "mlx5_6 PHB", "mlx5_7 PHB", "mlx5_8 PHB", "mlx5_9 PHB", "mlx5_10 PHB",
                          "mlx5_11 PHB", "mlx5_12 PHB"));
}

TEST_F(CapturedMachine, FlatMi300x) {
  const std::vector<std::string> map = gpu_map(from_file("nccl-topo/rccl-mi300x-vm.xml"));
  ASSERT_EQ(map.size(), 8U);
  EXPECT_THAT(std::vector(map.begin(), map.begin() + 4),
              UnorderedElementsAre("mlx5_0 PHB", "mlx5_1 PHB", "mlx5_2 PHB", "mlx5_3 PHB"));
  EXPECT_THAT(std::vector(map.begin() + 4, map.end()),
              UnorderedElementsAre("mlx5_4 PHB", "mlx5_5 PHB", "mlx5_6 PHB", "mlx5_7 PHB"));
}

TEST_F(CapturedMachine, H100SysfsWithABond) {
  const NodeInventory node = from_sysfs("sysfs/gpud-h100");
  ASSERT_EQ(node.ports.size(), 9U);
  EXPECT_EQ(std::ranges::count(node.ports, Gbps{400}, &PortInventory::rate), 8);
  EXPECT_EQ(node.ports.back().device, "mlx5_bond_0");
  EXPECT_EQ(node.ports.back().link_layer, LinkLayer::ethernet);
  EXPECT_EQ(node.ports.back().rate, Gbps{200});
}

TEST_F(CapturedMachine, SysfsOfOlderAdapters) {
  EXPECT_THAT(ports_used_as(from_sysfs("sysfs/procfs"), PortUse::rail),
              ElementsAre("hfi1_0", "mlx4_0", "mlx4_0", "mlx5_0"));
  const NodeInventory node = from_sysfs("sysfs/node_exporter");
  EXPECT_THAT(ports_used_as(node, PortUse::rail), ElementsAre("i40iw0", "mlx4_0", "mlx4_0"));
  EXPECT_EQ(node.ports.at(0).rate, Gbps{10});
}

TEST_F(CapturedMachine, AerFilesWithoutBusLinks) {
  const std::string root = captured_path("sysfs/procfs").value().string();
  EXPECT_GT(read_aer_counts(root, {.lower = *parse_pci_address("00:1f.6")}).value().correctable, 0U);
  EXPECT_EQ(read_aer_counts(root, {.lower = *parse_pci_address("01:00.0")}).value().correctable, 0U);
}

TEST_F(CapturedMachine, DgxA100InEachOfItsStates) {
  const NodeInventory good = from_path_map("learn_good.json");
  ASSERT_EQ(good.ports.size(), 8U);
  EXPECT_THAT(good.ports, Each(Field(&PortInventory::rate, Gbps{200})));
  EXPECT_EQ(good.ports[0].netdev, "ib0");
  EXPECT_EQ(good.ports[0].pcie_path.at(0).current, (PcieLink{16, 16}));

  EXPECT_THAT(from_path_map("learn_ib_intf_bad_rate.json").ports,
              testing::Contains(Field(&PortInventory::rate, Gbps{100})));
  EXPECT_THAT(from_path_map("learn_stuck_ib_intf.json").ports,
              testing::Contains(Field(&PortInventory::state, PortState::init)));
  EXPECT_EQ(from_path_map("learn_ib_intf_operstate_down.json").ports.size(), 8U);
  EXPECT_EQ(from_path_map("learn_ib_misbound_if.json").ports.at(0).device, "mlx5_1");
}

}  // namespace
}  // namespace fabric_probe
