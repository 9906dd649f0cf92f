#include <gmock/gmock.h>

#include <future>

#include "runner/mpi/control_network.hpp"
#include "runner/mpi/launcher.hpp"
#include "runner/mpi/roster.hpp"
#include "runner/run/watchdog.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

TEST(Launcher, BatchScriptIsOneProcess) {
  EXPECT_FALSE(launch_in({}).may_have_peers());
  EXPECT_FALSE(launch_in({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "64"}}).may_have_peers());
}

TEST(Launcher, MpirunInsideSlurmBeatsSlurm) {
  const Launch launch = launch_in({{"SLURM_PROCID", "0"},
                                   {"SLURM_STEP_NUM_TASKS", "3"},
                                   {"OMPI_COMM_WORLD_RANK", "5"},
                                   {"OMPI_COMM_WORLD_SIZE", "8"}});
  EXPECT_EQ(launch.rank, 5);
  EXPECT_EQ(launch.ranks, 8);
}

TEST(Launcher, UnknownPmixLauncherMayHavePeers) {
  EXPECT_TRUE(launch_in({{"PMIX_RANK", "0"}}).may_have_peers());
}

TEST(Launcher, IsKnownByItsVariables) {
  Environment environment{{"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(launch_in(environment).launcher, Launcher::other);
  environment.insert({{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}});
  EXPECT_EQ(launch_in(environment).launcher, Launcher::pmi);
  environment.insert({"MPI_LOCALRANKID", "0"});
  EXPECT_EQ(launch_in(environment).launcher, Launcher::mpich);
}

TEST(Launcher, RankWithoutACountMayHavePeers) {
  EXPECT_TRUE(launch_in({{"PMI_RANK", "0"}}).may_have_peers());
  EXPECT_TRUE(launch_in({{"PMI_ID", "0"}}).may_have_peers());
}

TEST(Roster, SlurmsNamesReplaceHostNamesOnlyWhereEachNodeHasItsOwn) {
  using Names = std::vector<std::string>;
  const Names hosts{"ip-10-0-0-1", "n1.example.com", "n20"};
  EXPECT_EQ(with_slurm_names(hosts, Names{"gpu-1", "n1", "n2"}), (Names{"gpu-1", "n1.example.com", "n2"}));
  EXPECT_EQ(with_slurm_names(hosts, Names{"gpu-1", "gpu-1", "gpu-1"}), hosts);
  EXPECT_EQ(with_slurm_names(hosts, Names{"gpu-1", "n1", ""}), hosts);
}

TEST(Roster, DuplicateHostNamesBecomeUnique) {
  EXPECT_THAT(unique_host_names({"gpu", "gpu", "gpu~2", "other", "gpu"}),
              testing::ElementsAre("gpu", "gpu~3", "gpu~2", "other", "gpu~4"));
}

TEST(Roster, LeaderSeesTheGpusOfEveryRank) {
  using Lists = std::vector<std::optional<std::string>>;
  EXPECT_EQ(union_of_visible_devices(Lists{"2", "0", "0,3"}), "2,0,3");
  EXPECT_EQ(union_of_visible_devices(Lists{"-1", "", "GPU-1f"}), "GPU-1f");
  EXPECT_EQ(union_of_visible_devices(Lists{"", ""}), "");
  EXPECT_EQ(union_of_visible_devices(Lists{"0", std::nullopt}), std::nullopt);
}

TEST(ControlNetwork, RailsAreKnownUnderAnyName) {
  const ScratchFolder sysfs;
  sysfs.write("class/net/roce/device/infiniband/mlx5_0/node_guid", "");
  sysfs.write("class/net/ipoib/type", "32\n");
  sysfs.write("class/net/soft/device/vendor", "");
  sysfs.write("class/infiniband/rxe0/ports/1/gid_attrs/ndevs/0", "soft\n");
  sysfs.write("class/net/bond/lower_roce", "");
  sysfs.write("class/net/vlan/lower_bond", "");
  sysfs.write("class/net/eno1/device/vendor", "");
  sysfs.write("class/net/br0/lower_eno1", "");
  sysfs.write("class/net/docker0/type", "1\n");

  for (const char* name : {"roce", "roce:1", "ipoib", "soft", "bond", "vlan"}) {
    EXPECT_TRUE(describe_interface(sysfs.path(), name).over_rdma_port) << name;
  }
  EXPECT_FALSE(describe_interface(sysfs.path(), "br0").over_rdma_port);
  EXPECT_TRUE(describe_interface(sysfs.path(), "br0").has_hardware);
  EXPECT_FALSE(describe_interface(sysfs.path(), "docker0").has_hardware);
}

NetworkInterface rail_interface(const char* name) {
  return {.name = name, .over_rdma_port = true, .has_hardware = true};
}

TEST(ControlNetwork, PlainEthernetIsChosenOverRailsAndLocalBridges) {
  const ControlNetwork network = choose_control_network(
      std::vector<NetworkInterface>{{"docker0"}, rail_interface("eth1"), {.name = "eth10", .has_hardware = true}});
  EXPECT_THAT(network.interfaces, testing::ElementsAre("eth10"));
  EXPECT_FALSE(network.on_rails);
}

TEST(ControlNetwork, UsbAdapterOfABmcIsLeftOut) {
  const ScratchFolder sysfs;
  for (const auto& [name, bus] : {std::pair{"enp1s0f4u4", "usb"}, std::pair{"eno1", "pci"}}) {
    const auto device = sysfs.write(std::string("class/net/") + name + "/device/uevent", "").parent_path();
    std::filesystem::create_symlink(std::string("../../../../bus/") + bus, device / "subsystem");
  }
  std::vector interfaces{describe_interface(sysfs.path(), "enp1s0f4u4"), rail_interface("ib0")};
  EXPECT_THAT(choose_control_network(interfaces).interfaces, testing::ElementsAre("ib0"));
  interfaces.push_back(describe_interface(sysfs.path(), "eno1"));
  EXPECT_THAT(choose_control_network(interfaces).interfaces, testing::ElementsAre("eno1"));
}

TEST(ControlNetwork, PodUsesItsOwnVirtualInterface) {
  const std::vector<NetworkInterface> interfaces{{.name = "eth0", .default_route = true}, rail_interface("net1")};
  EXPECT_THAT(choose_control_network(interfaces).interfaces, testing::ElementsAre("eth0"));
}

TEST(ControlNetwork, ManagementAdapterThatCanDoRdmaIsKnownByItsRoute) {
  std::vector<NetworkInterface> interfaces{{"docker0"}, rail_interface("ens1"), rail_interface("ib0")};
  interfaces[1].default_route = true;
  EXPECT_THAT(choose_control_network(interfaces).interfaces, testing::ElementsAre("ens1"));
}

TEST(ControlNetwork, NodeWithOnlyRailsKeepsThem) {
  const ControlNetwork network =
      choose_control_network(std::vector<NetworkInterface>{{"docker0"}, rail_interface("ib0"), rail_interface("ib1")});
  EXPECT_THAT(network.interfaces, testing::ElementsAre("ib0", "ib1"));
  EXPECT_TRUE(network.on_rails);
}

TEST(ControlNetwork, UsersChoiceOfInterfacesIsSeen) {
  const ScratchFolder etc;
  const std::vector commented{etc.write("a.conf", "# btl_tcp_if_include = eth0\n"), etc.path() / "absent.conf"};
  EXPECT_FALSE(tcp_interfaces_are_chosen({}, commented));
  EXPECT_TRUE(tcp_interfaces_are_chosen({}, std::vector{etc.write("b.conf", " btl_tcp_if_exclude = lo\n")}));
  EXPECT_TRUE(tcp_interfaces_are_chosen({{"OMPI_MCA_btl_tcp_if_include", "eth0"}}, {}));
}

TEST(ControlNetwork, SitesRdmaTransportsAreOverridden) {
  Environment settings = open_mpi_settings({{"OMPI_MCA_pml", "ucx"}, {"OMPI_MCA_btl", "^tcp"}}, {{"eth0", "eth1"}});
  EXPECT_EQ(settings["OMPI_MCA_pml"], "ob1");
  EXPECT_EQ(settings["OMPI_MCA_btl"], "self,vader,tcp");
  EXPECT_EQ(settings["OMPI_MCA_btl_tcp_if_include"], "eth0,eth1");
  EXPECT_FALSE(open_mpi_settings({{"OMPI_MCA_btl", "self,tcp"}}, {}).contains("OMPI_MCA_btl"));
}

TEST(ControlNetwork, MpichLosesTheSitesRdmaPortsAndKeepsTheUsersInterfaces) {
  Environment settings = mpich_settings({{"UCX_NET_DEVICES", "mlx5_0:1"}, {"FI_PROVIDER", "verbs"}}, {{"eth0"}});
  EXPECT_EQ(settings["UCX_NET_DEVICES"], "eth0");
  EXPECT_EQ(settings["FI_PROVIDER"], "tcp");
  EXPECT_EQ(settings["FI_TCP_IFACE"], "eth0");
  settings = mpich_settings({{"UCX_NET_DEVICES", "eth1"}, {"FI_TCP_IFACE", "eth1"}}, {{"eth0"}});
  EXPECT_FALSE(settings.contains("UCX_NET_DEVICES") || settings.contains("FI_TCP_IFACE"));
  EXPECT_FALSE(can_be_kept_off_the_rails({.abi = MpiAbi::mpich, .name = "MVAPICH2 2.3.7"}));
}

TEST(Watchdog, BarksAtItsLimitOrAnUnheededStop) {
  for (const bool stopped : {false, true}) {
    const StopFlag stop = stopped;
    std::promise<void> barked;
    const Watchdog watchdog(Seconds(stopped ? 3600 : 0.01), stop, Seconds(0.01), [&] { barked.set_value(); });
    EXPECT_EQ(barked.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  }
}

TEST(Watchdog, IsSilentWhenCalledOff) {
  const StopFlag stop = false;
  bool barked = false;
  std::optional<Watchdog> watchdog(std::in_place, Seconds(3600), stop, Seconds(3600), [&] { barked = true; });
  watchdog.reset();
  EXPECT_FALSE(barked);
}

}  // namespace
}  // namespace fabric_probe
