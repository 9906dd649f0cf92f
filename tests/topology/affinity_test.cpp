#include "topology/affinity.hpp"

#include <gmock/gmock.h>

#include "tests/topology/sysfs_tree.hpp"
#include "topology/data_direct.hpp"
#include "topology/rails.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(NearestHca, PackageBeatsTheOtherSocketWhenHwlocReadsTheTree) {
  SysfsTree tree;
  tree.add_processors(2, 2);
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0"}, 0);
  tree.add_gpu("00:02.0/02:00.0", 0);
  tree.add_gpu("20:01.0/21:00.0", 0);
  tree.add_gpu("40:01.0/41:00.0", 1);
  tree.add_gpu("80:01.0/81:00.0", 2);
  EXPECT_THAT(gpu_map(tree.discover()), ElementsAre("mlx5_0 PHB", "mlx5_0 NODE", "mlx5_0 NODE", "mlx5_0 SYS"));
}

TEST(NearestHca, DeepestCommonSwitchWinsEvenWhenItsPortIsDown) {
  SysfsTree tree;
  tree.add_hca(below_switch(0, 0), {.name = "mlx5_0"});
  tree.add_hca(below_switch(0, 1) + "/05:00.0/06:00.0", {.name = "mlx5_1", .state = "1: DOWN"});
  tree.add_gpu(below_switch(0, 1) + "/05:01.0/07:00.0");
  tree.add_gpu(below_switch(0, 5) + "/09:00.0/0a:00.0");
  EXPECT_THAT(gpu_map(tree.discover()), ElementsAre("mlx5_1 PIX", "mlx5_0 PXB"));
}

TEST(NearestHca, TieGoesToTheFasterAdapterAndIsThenSpread) {
  SysfsTree tree;
  tree.add_hca(below_switch(0, 0), management_hca("mlx5_0"));
  tree.add_hca(below_switch(0, 1), {.name = "mlx5_1"});
  tree.add_hca(below_switch(0, 2), {.name = "mlx5_2"});
  for (int output = 3; output < 7; ++output) {
    tree.add_gpu(below_switch(0, output));
  }
  const NodeInventory node = tree.discover();
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_1 PIX", "mlx5_1 PIX", "mlx5_2 PIX", "mlx5_2 PIX"));
  EXPECT_THAT(ports_used_as(node, PortUse::storage_or_management), ElementsAre("mlx5_0"));
}

TEST(NearestHca, TiedPortThatFailsStaysARailAndKeepsItsGpuWhileItIsActive) {
  for (const TreeHca& failing :
       {TreeHca{.name = "mlx5_0", .state = "1: DOWN"}, TreeHca{.name = "mlx5_0", .rate = "100 Gb/sec (4X EDR)"}}) {
    SysfsTree tree;
    tree.add_pair(0, failing);
    tree.add_hca(below_switch(0, 2), {.name = "mlx5_1"});
    tree.add_gpu(below_switch(0, 3));
    const NodeInventory node = tree.discover();
    EXPECT_THAT(gpu_map(node), ElementsAre(failing.state == "1: DOWN" ? "mlx5_1 PIX" : "mlx5_0 PIX", "mlx5_1 PIX"));
    EXPECT_THAT(ports_used_as(node, PortUse::rail), ElementsAre("mlx5_0", "mlx5_1"));
  }
}

TEST(NearestHca, UncabledSpareCardDoesNotWinATie) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0", .board = "spare", .state = "1: DOWN"});
  tree.add_hca(below_switch(0, 2), {.name = "mlx5_1"});
  EXPECT_THAT(ports_used_as(tree.discover(), PortUse::rail), ElementsAre("mlx5_1"));
}

TEST(NearestHca, GpuWhoseAdapterIsMissingBorrowsARailAndNotTheStoragePort) {
  SysfsTree tree;
  tree.add_gpu(below_switch(0x00, 1));
  tree.add_hca("10:01.0/11:00.0", {.name = "mlx5_0", .board = "storage"});
  tree.add_pair(0x20, {.name = "mlx5_1"});
  const NodeInventory node = tree.discover();
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_1 NODE", "mlx5_1 PIX"));
  EXPECT_THAT(ports_used_as(node, PortUse::rail), ElementsAre("mlx5_1"));
}

TEST(NearestHca, BmcDisplayAndNvswitchAreNoGpusButAmdAcceleratorsAre) {
  const SysfsTree tree;
  tree.add_function("00:01.0/01:00.0", "0x030000", "0x1a03", "0x2000");
  tree.add_function("00:02.0/02:00.0", "0x030000", "0x1002", "0x515e");
  tree.add_function("00:03.0/03:00.0", "0x068000", "0x10de", "0x22a3");
  EXPECT_THAT(tree.discover().gpus, IsEmpty());

  tree.add_function("00:04.0/04:00.0", "0x120000", "0x1002", "0x74a1");
  tree.add_function("00:05.0/05:00.0", "0x038000", "0x1002", "0x740f");
  const NodeInventory node = tree.discover();
  EXPECT_THAT(gpu_map(node), ElementsAre("none", "none"));
  EXPECT_EQ(node.gpus[0].vendor, GpuVendor::amd);
}

TEST(NearestHca, FlatVirtualMachineFollowsNcclTopoFile) {
  SysfsTree tree;
  tree.add_gpu("01:00.0");
  tree.add_gpu("02:00.0");
  tree.add_hca("03:00.0", {.name = "mlx5_ib0"});
  tree.add_hca("04:00.0", {.name = "mlx5_ib1"});
  tree.write("topo.xml", R"(<system version="1"><cpu numaid="0">
    <pci busid="ffff:ff:01.0"><pci busid="0000:01:00.0" class="0x030200"/><pci busid="0000:04:00.0"/></pci>
    <pci busid="ffff:ff:02.0"><pci busid="0000:02:00.0" class="0x030200"/><pci busid="0000:03:00.0"/></pci>
    </cpu></system>)");
  const Environment environment{{"NCCL_TOPO_FILE", tree.root() + "/topo.xml"}};
  const NodeInventory node = tree.discover({}, environment);
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_ib1 PIX", "mlx5_ib0 PIX"));
  EXPECT_EQ(node.gpus[0].acs, AcsState::unreadable);

  for (const char* unusable : {"<system><cpu/></system>", "<system><cpu"}) {
    tree.write("topo.xml", unusable);
    const NodeInventory flat = tree.discover({}, environment);
    EXPECT_THAT(gpu_map(flat), ElementsAre("mlx5_ib0 NODE", "mlx5_ib1 NODE"));
    EXPECT_THAT(flat.warnings, ElementsAre(HasSubstr("topo.xml")));
  }
}

TEST(NearestHca, DataDirectFunctionDecidesAndIsAskedForOnlyWhereThereIsOne) {
  const PciPlace beside_gpu{.numa_node = 0, .bridges = {{.bus = 1}, {.bus = 2}}};
  const PciAddress second_path{.bus = 5};
  Machine machine{.functions = {{{.bus = 4}, {pci_class::controller_3d, pci_vendor::nvidia}, beside_gpu}},
                  .adapters = {{.port = {.device = "mlx5_0"}, .place = {.numa_node = 0}},
                               {.port = {.device = "mlx5_1"}, .place = {.numa_node = 1}}}};
  int queries = 0;
  const auto query = [&] {
    ++queries;
    return DataDirectPaths{{"mlx5_1", second_path}};
  };
  apply_data_direct(machine, query);
  EXPECT_EQ(queries, 0);

  machine.functions.push_back({second_path, {.vendor = pci_vendor::mellanox, .device = 0x2100}, beside_gpu});
  apply_data_direct(machine, query);
  const NodeInventory node = map_machine(machine, {}).node;
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_1 PIX"));
  EXPECT_EQ(node.ports[1].data_direct_pci, second_path);
}

TEST(NearestHca, OverrideWinsAndOneThatNamesNothingWarns) {
  SysfsTree tree;
  tree.add_pair(0x00, {.name = "mlx5_0"});
  tree.add_pair(0x10, {.name = "mlx5_1"});
  tree.add_hca("80:01.0/81:00.0", management_hca("mlx5_2"), 1);
  const NodeInventory node = tree.discover({.gpu_overrides = {{*parse_pci_address("04:00.0"), "0000:81:00.0"},
                                                              {*parse_pci_address("14:00.0"), "mlx5_9"},
                                                              {*parse_pci_address("77:00.0"), "mlx5_0"}}});
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_2 SYS", "mlx5_1 PIX"));
  EXPECT_EQ(node.ports[2].use, PortUse::rail);
  EXPECT_THAT(node.warnings, ElementsAre(HasSubstr("0000:77:00.0"), HasSubstr("mlx5_9")));
}

TEST(PortUses, RailsWithOtherNamesAmongStorageAndManagementPortsAreMatched) {
  std::vector<NodeInventory> nodes;
  for (const std::vector<int>& suffixes : {std::vector{0, 3, 5, 8, 1, 2}, std::vector{0, 1, 4, 5, 2, 3}}) {
    const auto name = [&](int at) { return "mlx5_" + std::to_string(suffixes[at]); };
    SysfsTree tree;
    for (int rail = 0; rail < 4; ++rail) {
      tree.add_pair(rail * 0x20, {.name = name(rail)}, rail / 2);
    }
    tree.add_hca("10:01.0/11:00.0", {.name = name(4), .board = "storage"});
    tree.add_hca("30:01.0/31:00.0", management_hca(name(5)));
    const NodeInventory& node = nodes.emplace_back(tree.discover());
    EXPECT_THAT(ports_used_as(node, PortUse::storage_or_management), ElementsAre(name(4), name(5)));
    EXPECT_THAT(node.ports[1].use_reason, HasSubstr("nearer"));
    EXPECT_THAT(node.ports[3].use_reason, HasSubstr("slower"));
  }
  const std::vector<Link> links = match_rails(nodes, {});
  ASSERT_EQ(links.size(), 8U);
  for (const Link& link : links) {
    EXPECT_EQ(nodes[link.node].ports[link.port].pci->bus, link.rail * 0x20 + 3);
  }
}

TEST(PortUses, NvswitchManagementFunctionsAreExcludedWhateverTheFilterSays) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_4"});
  for (const std::string function : {"0", "1", "2", "3"}) {
    tree.add_hca("00:01.0/01:00.0/02:05.0/08:00." + function, {.name = "mlx5_" + function});
    tree.set_link("08:00." + function, "max", "16.0 GT/s PCIe", 2);
  }
  for (const char* filter : {"", "mlx5"}) {
    const NodeInventory node = tree.discover({.hca_filter = filter});
    EXPECT_THAT(ports_used_as(node, PortUse::nvswitch), ElementsAre("mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"));
    EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_4 PIX"));
  }
}

TEST(PortUses, NarrowLinkOfAVirtualMachineDoesNotMakeAnNvswitch) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0"});
  tree.set_link("03:00.0", "max", "2.5 GT/s PCIe", 1);
  tree.write("class/dmi/id/sys_vendor", "QEMU");
  EXPECT_THAT(ports_used_as(tree.discover(), PortUse::rail), ElementsAre("mlx5_0"));
}

TEST(PortUses, WithoutGpusEveryPortIsARailWhateverItsNumber) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0", .ports = {3, 6, 9, 12}});
  tree.add_hca("00:02.0/02:00.0", management_hca("mlx5_bond_0"));
  const NodeInventory node = tree.discover({}, {{"NCCL_IB_HCA", "mlx5_0:3"}});
  EXPECT_EQ(ports_used_as(node, PortUse::rail).size(), 5U);
  const auto number = [](int value) { return Field(&PortInventory::number, value); };
  EXPECT_THAT(node.ports, ElementsAre(number(3), number(6), number(9), number(12), number(1)));
}

TEST(PortUses, FilterDecidesTheRailsAndGpusChooseAmongThem) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0"});
  tree.add_hca("10:01.0/11:00.0", management_hca("mlx5_1"));
  const NodeInventory node = tree.discover({.hca_filter = "^=mlx5_0"});
  EXPECT_THAT(ports_used_as(node, PortUse::not_selected), ElementsAre("mlx5_0"));
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_1 NODE"));
  EXPECT_THAT(ports_used_as(tree.discover({.hca_filter = "mlx5"}), PortUse::rail), ElementsAre("mlx5_0", "mlx5_1"));
}

TEST(PortUses, UncabledPortsBesideGpusStayRails) {
  SysfsTree tree;
  tree.add_pair(0x00, {.name = "mlx5_0", .state = "1: DOWN"});
  tree.add_pair(0x10, {.name = "mlx5_1"});
  EXPECT_THAT(ports_used_as(tree.discover(), PortUse::rail), ElementsAre("mlx5_0", "mlx5_1"));
}

TEST(PortUses, RailWhoseGpuFellOffTheBusStaysARail) {
  SysfsTree tree;
  tree.add_hca(below_switch(0x00, 0), {.name = "mlx5_0"});
  tree.add_pair(0x10, {.name = "mlx5_1"});
  EXPECT_THAT(ports_used_as(tree.discover(), PortUse::rail), ElementsAre("mlx5_0", "mlx5_1"));
}

TEST(PortUses, FastPortIsProbedThoughASlowOneHappensToBeNearer) {
  SysfsTree tree;
  tree.add_gpu("00:01.0/01:00.0");
  tree.add_hca("00:02.0/02:00.0", management_hca("mlx5_0"));
  tree.add_hca("80:01.0/81:00.0", {.name = "mlx5_1"}, 1);
  const NodeInventory node = tree.discover();
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_0 PHB"));
  EXPECT_THAT(ports_used_as(node, PortUse::rail), ElementsAre("mlx5_0", "mlx5_1"));
}

TEST(PortUses, VirtualFunctionBesideItsPhysicalOneIsADuplicate) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0"});
  tree.add_hca("00:01.0/01:00.2", {.name = "mlx5_2"});
  tree.link("bus/pci/devices/0000:01:00.2/physfn", "bus/pci/devices/0000:01:00.0");
  EXPECT_THAT(ports_used_as(tree.discover(), PortUse::duplicate), ElementsAre("mlx5_2"));
}

}  // namespace
}  // namespace fabric_probe
