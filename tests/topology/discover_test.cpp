#include "topology/discover.hpp"

#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

#include "record/addressing.hpp"
#include "tests/topology/sysfs_tree.hpp"
#include "topology/host_facts.hpp"
#include "topology/numa.hpp"
#include "topology/port_state.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

void add_roce_gid(const SysfsTree& tree, int index, const std::string& gid, const std::string& type) {
  const std::string port = "class/infiniband/mlx5_0/ports/1/";
  tree.write(port + "gids/" + std::to_string(index), gid);
  tree.write(port + "gid_attrs/types/" + std::to_string(index), type);
  tree.write(port + "gid_attrs/ndevs/" + std::to_string(index), "net1");
}

TEST(Discovery, ReadsAnInfiniBandPort) {
  SysfsTree tree;
  tree.add_hca(below_switch(0x10, 0), {.name = "ibp19s0", .rate = "2.5 Gb/sec (1X SDR)"}, 1);
  tree.link("bus/pci/devices/0000:13:00.0/driver", "bus/pci/drivers/mlx5_core");
  tree.write("module/mlx5_core/version", "24.10-1.1.4");
  tree.write("class/infiniband/ibp19s0/ports/1/gids/1", "fe80:0000:0000:0000:0000:0000:0000:0000");
  tree.write("class/infiniband/ibp19s0/ports/1/pkeys/1", "0x0000");
  tree.write("class/infiniband/ibp19s0/ports/1/pkeys/10", "0x8012");

  const PortInventory port = tree.discover().ports.at(0);
  EXPECT_EQ(port.family, DriverFamily::mlx5);
  EXPECT_EQ(port.driver_version, "24.10-1.1.4");
  EXPECT_EQ(port.firmware, "28.39.1002");
  EXPECT_EQ(port.state, PortState::active);
  EXPECT_EQ(port.physical_state, "LinkUp");
  EXPECT_EQ(port.rate, Gbps{2.5});
  EXPECT_EQ(port.lid, 0x1AU);
  EXPECT_EQ(port.guid, 0x0200000000000001U);
  EXPECT_EQ(port.subnet, "fe80::/64");
  EXPECT_EQ(port.gids.size(), 1U);
  EXPECT_THAT(port.pkeys, ElementsAre(Field(&PkeyEntry::index, 0), Field(&PkeyEntry::index, 10)));
  EXPECT_EQ(port.numa_node, 1);
  ASSERT_EQ(port.pcie_path.size(), 2U);
  EXPECT_EQ(port.pcie_path[0].upper, parse_pci_address("12:00.0"));
  EXPECT_EQ(port.pcie_path[1].lower, parse_pci_address("11:00.0"));
  EXPECT_EQ(port.pcie_path[1].upper, parse_pci_address("10:01.0"));
}

TEST(Discovery, DownPortHasNeitherRateNorSubnet) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0", .rate = "10 Gb/sec (4X SDR)", .state = "1: DOWN"});
  const PortInventory port = tree.discover().ports.at(0);
  EXPECT_EQ(port.use, PortUse::rail);
  EXPECT_EQ(port.rate, std::nullopt);
  EXPECT_EQ(port.subnet, "");
}

TEST(Discovery, PodSeesASparseGidTableThatMovesAfterAFlap) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0", .link_layer = "Ethernet"});
  tree.write("class/net/net1/mtu", "1500");
  add_roce_gid(tree, 3, "0000:0000:0000:0000:0000:ffff:c000:0209", "");  // another pod's
  add_roce_gid(tree, 4, "0000:0000:0000:0000:0000:0000:0000:0000", "");
  add_roce_gid(tree, 130, "0000:0000:0000:0000:0000:ffff:c000:0201", "IB/RoCE v1");
  add_roce_gid(tree, 131, "0000:0000:0000:0000:0000:ffff:c000:0201", "RoCE v2");

  PortInventory port = tree.discover().ports.at(0);
  EXPECT_EQ(port.gids.size(), 2U);
  EXPECT_EQ(port.gid_index, 131);
  EXPECT_EQ(port.mtu_bytes, 1024);

  add_roce_gid(tree, 131, "0000:0000:0000:0000:0000:0000:0000:0000", "");
  add_roce_gid(tree, 7, "0000:0000:0000:0000:0000:ffff:c000:0201", "RoCE v2");
  refresh_port(port, tree.root(), {});
  EXPECT_EQ(port.gid_index, 7);
}

TEST(Discovery, SubnetHasTheInterfacesOwnPrefixLength) {
  EXPECT_EQ(local_network_of(*parse_gid("::ffff:127.0.0.1")), "127.0.0.0/8");
  EXPECT_EQ(local_network_of(*parse_gid("::ffff:0.1.2.3")), "");
}

TEST(Discovery, EthernetModeUnknownToTheKernelTakesTheInterfacesSpeed) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0", .link_layer = "Ethernet", .rate = "40 Gb/sec (4X QDR)"});
  tree.write_pci("01:00.0", "net/eth2/dev_port", "0");
  tree.write("class/net/eth2/speed", "800000");
  EXPECT_EQ(tree.discover().ports.at(0).rate, Gbps{800});
}

TEST(Discovery, SoftRoceReachesItsPciDeviceThroughItsInterface) {
  const SysfsTree tree;
  tree.add_function(below_switch(0, 0), "0x020000", "0x1af4", "0x1041");
  tree.add_function(below_switch(0, 1), "0x038000", "0x1234", "0x1111");
  tree.link("class/net/eth1/device", "bus/pci/devices/0000:03:00.0/virtio1");
  tree.write("class/net/eth1/mtu", "4200");
  tree.write("class/infiniband/mlx5_7/parent", "eth1");
  tree.write("class/infiniband/mlx5_7/ports/1/link_layer", "Ethernet");

  EXPECT_THAT(tree.discover().gpus, IsEmpty());
  const NodeInventory node = tree.discover({.gpu_overrides = {{*parse_pci_address("04:00.0"), "mlx5_7"}}});
  EXPECT_THAT(gpu_map(node), ElementsAre("mlx5_7 PIX"));
  EXPECT_EQ(node.ports.at(0).family, DriverFamily::rxe);
  EXPECT_TRUE(node.ports[0].software);
  EXPECT_EQ(node.ports[0].mtu_bytes, 4096);
}

TEST(Discovery, EfaIsMappedWithoutReliableConnections) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "rdmap3s0", .link_layer = "Unknown", .pci_device = "0xefa1"});
  tree.write_pci("03:00.0", "vendor", "0x1d0f");
  const NodeInventory node = tree.discover();
  EXPECT_THAT(gpu_map(node), ElementsAre("rdmap3s0 PIX"));
  EXPECT_EQ(node.ports[0].family, DriverFamily::efa);
  EXPECT_FALSE(node.ports[0].supports_rc);
}

TEST(Discovery, CopyWithoutLinksIsReadFromUnderThePciFunctions) {
  const SysfsTree tree;
  tree.write_pci("0c:00.0", "infiniband/mlx5_0/ports/1/rate", "200 Gb/sec (4X HDR)");
  tree.write_pci("0c:00.0", "infiniband/mlx5_0/node_guid", "scrubbed");
  tree.write("class/pci_bus/0000:0c/device/0000:0c:00.0/current_link_speed", "16 GT/s");
  tree.write("class/pci_bus/0000:0c/device/0000:0c:00.0/current_link_width", "16");
  const PortInventory port = tree.discover().ports.at(0);
  EXPECT_EQ(port.rate, Gbps{200});
  EXPECT_EQ(port.guid, 0U);
  EXPECT_EQ(port.pcie_path.at(0).current, (PcieLink{16, 16}));
}

TEST(Discovery, EmptyTreeIsANodeWithNothing) {
  const NodeInventory node = SysfsTree().discover();
  EXPECT_THAT(node.ports, IsEmpty());
  EXPECT_EQ(node.iommu, IommuMode::unreadable);
  EXPECT_NE(node.host, "");
}

TEST(Discovery, EnvironmentBeatsNcclConf) {
  const SysfsTree tree;
  tree.write("home/.nccl.conf", "# NCCL_IB_SL=9\r\nNCCL_IB_TC=106\r\nNCCL_IB_HCA==mlx5_0\r\nNCCL_IB_TC=1\r\nPATH=/");
  const Environment environment{{"HOME", tree.root() + "/home"}, {"NCCL_IB_HCA", "^mlx5_2"}};
  EXPECT_THAT(tree.discover({}, environment).nccl_settings,
              ElementsAre(Pair("NCCL_IB_HCA", "^mlx5_2"), Pair("NCCL_IB_TC", "106")));
}

TEST(Discovery, TellsVirtualMachinesFromRentedMetal) {
  EXPECT_TRUE(names_virtual_machine("Microsoft Corporation", "Virtual Machine"));
  EXPECT_TRUE(names_virtual_machine("Amazon EC2", "p5.48xlarge"));
  EXPECT_FALSE(names_virtual_machine("Amazon EC2", "g4dn.metal"));
  EXPECT_FALSE(names_virtual_machine("NVIDIA", "DGXH100"));
}

TEST(PciePath, Gen5CardInAGen4SlotKeepsBothEndsAndWidthZeroIsAbsent) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0"});
  tree.set_link("02:00.0", "max", "16 GT/s", 16);
  tree.set_link("04:00.0", "current", "2.5 GT/s PCIe", 0);
  tree.set_link("01:00.0", "current", "Unknown speed", 16);
  const NodeInventory node = tree.discover();
  EXPECT_EQ(node.ports.at(0).pcie_path.at(0).lower_max, (PcieLink{32, 16}));
  EXPECT_EQ(node.ports[0].pcie_path[0].upper_max, (PcieLink{16, 16}));
  EXPECT_EQ(node.gpus.at(0).pcie_path.at(0).current, std::nullopt);
  EXPECT_EQ(node.gpus[0].pcie_path.at(1).current, std::nullopt);

  tree.set_link("04:00.0", "current", "32.0 GT/s PCIe", 16);
  EXPECT_EQ(read_pcie_link(tree.root(), node.gpus[0].pcie_path[0]), (PcieLink{32, 16}));
}

TEST(PciePath, AerTotalsOfBothEndsAreAdded) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0"});
  const PcieHop hop = tree.discover().ports.at(0).pcie_path.at(0);
  EXPECT_FALSE(read_aer_counts(tree.root(), hop));

  tree.write_pci("01:00.0", "aer_dev_correctable", "RxErr 2\nBadTLP 2\nTOTAL_ERR_COR 3");
  tree.write_pci("00:01.0", "aer_dev_correctable", "Receiver Error 4\nTOTAL_ERR_COR 4");
  tree.write_pci("00:01.0", "aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 1");
  const AerCounts counts = read_aer_counts(tree.root(), hop).value();
  EXPECT_EQ(counts.correctable, 7U);
  EXPECT_EQ(counts.fatal, 1U);
}

TEST(PciePath, AcsIsUnreadableWithoutRootAndNamesARedirectingBridge) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0"});
  EXPECT_EQ(tree.discover().gpus.at(0).acs, AcsState::unreadable);

  tree.set_acs_control("00:01.0", 0x1D);  // above the turning point
  tree.set_acs_control("02:00.0", 0x01);
  EXPECT_EQ(tree.discover().gpus.at(0).acs, AcsState::unreadable);
  tree.set_acs_control("02:01.0", 0x00);
  EXPECT_EQ(tree.discover().gpus.at(0).acs, AcsState::direct);

  tree.set_acs_control("02:01.0", 0x1D);
  const GpuInventory gpu = tree.discover().gpus.at(0);
  EXPECT_EQ(gpu.acs, AcsState::redirect);
  EXPECT_THAT(gpu.redirecting_bridges, ElementsAre(*parse_pci_address("02:01.0")));
}

TEST(PciePath, IommuModeFollowsTheDevicesGroups) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0"});
  std::filesystem::create_directories(tree.root() + "/kernel/iommu_groups");
  EXPECT_EQ(tree.discover().iommu, IommuMode::off);
  tree.write_pci("04:00.0", "iommu_group/type", "identity");
  EXPECT_EQ(tree.discover().iommu, IommuMode::passthrough);
  tree.write_pci("03:00.0", "iommu_group/type", "DMA-FQ");
  EXPECT_EQ(tree.discover().iommu, IommuMode::translating);
}

TEST(SharedLimits, TwoHcasOnOneUplinkTakeTurnsFromHostMemoryOnly) {
  SysfsTree tree;
  tree.add_pair(0, {.name = "mlx5_0"});
  tree.add_hca(below_switch(0, 2), {.name = "mlx5_1"});
  tree.add_gpu(below_switch(0, 3));
  const std::vector<SharedLimit> limits = tree.discover().shared_limits;
  ASSERT_EQ(limits.size(), 1U);
  EXPECT_THAT(limits[0].what, HasSubstr("0000:01:00.0"));
  EXPECT_THAT(limits[0].ports, ElementsAre(0, 1));
  EXPECT_NEAR(limits[0].capacity.value, 461, 1);
  EXPECT_TRUE(limits[0].host_memory_only);

  tree.write("class/dmi/id/sys_vendor", "QEMU");
  EXPECT_THAT(tree.discover().shared_limits, IsEmpty());
}

TEST(SharedLimits, DualPortCardIsLimitedOnlyWhereItsSlotIsTooSlow) {
  SysfsTree tree;
  tree.add_hca("00:01.0/01:00.0", {.name = "mlx5_0", .rate = "200 Gb/sec (4X HDR)", .image_guid = "1"});
  tree.add_hca("00:01.0/01:00.1", {.name = "mlx5_1", .rate = "200 Gb/sec (4X HDR)", .image_guid = "1"});
  EXPECT_THAT(tree.discover().shared_limits, IsEmpty());

  tree.set_link("00:01.0", "max", "16.0 GT/s PCIe", 16);
  const std::vector<SharedLimit> limits = tree.discover().shared_limits;
  ASSERT_EQ(limits.size(), 1U);
  EXPECT_FALSE(limits[0].host_memory_only);
}

TEST(SharedLimits, FourDevicesOnTwoSocketsAreTwoPhysicalPorts) {
  SysfsTree tree;
  int number = 0;
  for (const char* path : {"00:01.0/01:00.0", "00:01.0/01:00.1", "80:01.0/81:00.0", "80:01.0/81:00.1"}) {
    tree.add_hca(path, {.name = "mlx5_" + std::to_string(number++), .rate = "100 Gb/sec (4X EDR)", .image_guid = "1"});
  }
  EXPECT_THAT(tree.discover().shared_limits, ElementsAre(Field(&SharedLimit::ports, ElementsAre(0, 2)),
                                                         Field(&SharedLimit::ports, ElementsAre(1, 3))));
}

TEST(NumaBinder, ThreadLeavesTheLaunchersCoreEvenWhereTheNodeIsUnknown) {
  const NumaBinder binder;
  std::jthread([&] {
    cpu_set_t before;
    ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    ASSERT_EQ(sched_setaffinity(0, sizeof set, &set), 0);

    EXPECT_FALSE(binder.bind_this_thread(4095));
    ASSERT_EQ(sched_getaffinity(0, sizeof set, &set), 0);
    EXPECT_GE(CPU_COUNT(&set), CPU_COUNT(&before));
  }).join();
}

}  // namespace
}  // namespace fabric_probe
