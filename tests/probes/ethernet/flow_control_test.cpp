#include <gmock/gmock.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include <future>

#include "probes/ethernet/bonds.hpp"
#include "probes/ethernet/flow_control_reader.hpp"
#include "support/input.hpp"
#include "support/text.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

template <typename Struct>
std::string struct_bytes(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string dcb_attribute(std::uint16_t type, std::string payload) {
  const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + payload.size()), type};
  payload.resize(NLA_ALIGN(payload.size()));
  return struct_bytes(header) + payload;
}

std::string dcb_message(std::uint16_t type, const std::string& tables) {
  const std::string body = struct_bytes(dcbmsg{.cmd = DCB_CMD_IEEE_GET}) + dcb_attribute(DCB_ATTR_IFNAME, "eth0") +
                           dcb_attribute(DCB_ATTR_IEEE, tables);
  return struct_bytes(nlmsghdr{static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()), type}) + body;
}

TEST(Dcb, ReadsPfcAndTheDscpEntriesOfAReply) {
  const auto app = [](std::uint8_t selector, std::uint8_t priority, std::uint16_t protocol) {
    return dcb_attribute(DCB_ATTR_IEEE_APP, struct_bytes(dcb_app{selector, priority, protocol}));
  };
  const std::string apps = app(IEEE_8021QAZ_APP_SEL_DSCP, 3, 26) + app(IEEE_8021QAZ_APP_SEL_DGRAM, 5, 1) +
                           app(IEEE_8021QAZ_APP_SEL_DSCP, 3, 64) + app(IEEE_8021QAZ_APP_SEL_DSCP, 8, 0);
  const std::string reply =
      dcb_message(RTM_GETDCB, dcb_attribute(DCB_ATTR_IEEE_PFC, struct_bytes(ieee_pfc{.pfc_cap = 8, .pfc_en = 0x08})) +
                                  dcb_attribute(DCB_ATTR_IEEE_PEER_PFC, struct_bytes(ieee_pfc{.pfc_en = 0x10})) +
                                  dcb_attribute(DCB_ATTR_IEEE_APP_TABLE, apps));

  const DcbSettings settings = parse_dcb_reply(reply).value();
  EXPECT_EQ(settings.pfc, priority_bit(3));
  EXPECT_EQ(settings.dscp_priorities, std::string(26, '-') + "3" + std::string(37, '-'));
  for (std::size_t length = 0; length < reply.size(); ++length) {
    EXPECT_FALSE(parse_dcb_reply(reply.substr(0, length)));
  }
  EXPECT_FALSE(parse_dcb_reply(dcb_message(NLMSG_ERROR, "")));
  EXPECT_EQ(parse_dcb_reply(dcb_message(RTM_GETDCB, dcb_attribute(DCB_ATTR_IEEE_PFC, "xx"))).value().pfc, std::nullopt);
}

TEST(Dcb, TheLoopbackInterfaceHasNone) {
  EXPECT_FALSE(ask_kernel_for_dcb("lo"));
}

TEST(EthernetCounts, AreKnownByEachDriversNames) {
  const std::vector<Statistic> statistics{
      {"rx_prio3_pause", 5},    {"rx_prio3_pause_duration", 70}, {"rx_prio3_pause_transition", 9},
      {"rx_prio8_pause", 1},    {"pfc_pri5_tx_duration_us", 11}, {"frames_rx_pri_2", 13},
      {"link_xoff_tx.nic", 17}, {"rx_discards_phy", UINT64_MAX}};
  const std::vector<EthernetCount> counts = ethernet_counts_in(statistics);

  EXPECT_EQ(counts.size(), 5);
  EXPECT_EQ(count_on(counts, EthernetEvent::pause_frames_received, priority_bit(3)), 5);
  EXPECT_EQ(count_on(counts, EthernetEvent::pause_us_received, priority_bit(3)), 70);
  EXPECT_EQ(count_on(counts, EthernetEvent::pause_us_sent, priority_bit(5)), 11);
  EXPECT_EQ(count_on(counts, EthernetEvent::packets_received, priority_bit(2)), 13);
  EXPECT_EQ(largest_count(counts, EthernetEvent::pause_frames_sent).count, 17);
}

TEST(EthernetCounts, CapturedStatisticsGiveTheirPacketsAndDiscards) {
  const auto counts_of = [](const std::filesystem::path& file) {
    const std::string text = read_text(file, mebibyte);
    std::vector<Statistic> statistics;
    for (const std::string_view line : split(text, '\n')) {
      const auto parts = split(line, ':');
      statistics.push_back({std::string(trim(parts.front())), parse_unsigned(parts.back()).value_or(0)});
    }
    return ethernet_counts_in(statistics);
  };
  const std::filesystem::path folder = source_path("../shared/data/optics");
  if (!std::filesystem::exists(folder)) {
    GTEST_SKIP() << "no captured files in " << folder;
  }
  EXPECT_EQ(count_on(counts_of(folder / "ethtool-S-mlx5.txt"), EthernetEvent::packets_sent, priority_bit(0)),
            896117891);
  EXPECT_EQ(largest_count(counts_of(folder / "ethtool-S-bnxt.txt"), EthernetEvent::discards).count, 49337);
}

TEST(EthernetCounts, HaveNoChangeAcrossAResetOrNewPfcSettings) {
  const InterfaceReading before{"eth0", {.pfc = 0}, {{EthernetEvent::packets_sent, 0, 100}}};
  InterfaceReading after{"eth0", {.pfc = 0}, {{EthernetEvent::packets_sent, 0, 130}, {EthernetEvent::discards, {}, 2}}};
  EXPECT_THAT(count_changes(before, after).value(), testing::ElementsAre(testing::Field(&EthernetCount::count, 30),
                                                                         testing::Field(&EthernetCount::count, 2)));
  EXPECT_FALSE(count_changes(after, before));
  after.settings.pfc = priority_bit(3);
  EXPECT_FALSE(count_changes(before, after));
}

class EthernetTree : public testing::Test {
 protected:
  void add_interface(const std::string& name, const std::string& address) const {
    sysfs.write("bus/pci/devices/" + address + "/net/" + name + "/mtu", "4200\n");
    sysfs.write("class/net/" + name + "/speed", "200000\n");
    std::filesystem::create_directory_symlink(sysfs.path() / "bus/pci/devices" / address,
                                              sysfs.path() / "class/net" / name / "device");
  }

  static PortInventory port_at(const std::string& device, const std::string& address) {
    return {.device = device,
            .family = DriverFamily::mlx5,
            .link_layer = LinkLayer::ethernet,
            .netdev = "eth0.100",
            .pci = parse_pci_address(address)};
  }

  ScratchFolder sysfs;
};

TEST_F(EthernetTree, SettingsComeFromThePhysicalInterfaceAndTheVendorDriversFiles) {
  add_interface("eth0", "0000:0c:00.0");
  sysfs.write("class/net/eth0/ecn/roce_rp/enable/2", "0\n");
  sysfs.write("class/net/eth0/ecn/roce_rp/enable/3", "1\n");
  sysfs.write("class/infiniband/mlx5_0/tc/1/traffic_class", "Global tclass=106\nsrc_ip=192.0.2.1,tclass=4\n");
  const auto query = [](const std::string& /*name*/, const PciAddress& /*owner*/) {
    return InterfaceAnswer{.dcb = DcbSettings{.pfc = priority_bit(3)}};
  };

  const auto reading = read_flow_control(port_at("mlx5_0", "0000:0c:00.0"), sysfs.path(), query, Seconds{600});

  EXPECT_EQ(reading->interfaces.at(0).name, "eth0");
  const QosSettings& settings = reading->interfaces.at(0).settings;
  EXPECT_EQ(settings.trust, Trust::pcp);
  EXPECT_EQ(settings.ecn_reacts, priority_bit(3));
  EXPECT_EQ(settings.ecn_notifies, std::nullopt);
  EXPECT_EQ(settings.forced_traffic_class, 106);
}

TEST_F(EthernetTree, AStuckDriverIsNotWaitedFor) {
  add_interface("eth0", "0000:0c:00.0");
  std::promise<void> release;
  const auto query = [released = release.get_future().share()](const std::string&,
                                                               const PciAddress&) -> InterfaceAnswer {
    released.wait();
    return {};
  };

  const auto reading = read_flow_control(port_at("mlx5_0", "0000:0c:00.0"), sysfs.path(), query, Seconds{0.01});
  release.set_value();

  EXPECT_EQ(reading->unread_reason, "the driver did not answer in time");
}

TEST_F(EthernetTree, ABondCountsOnlyWhereOneRdmaDeviceStandsForItsMembers) {
  add_interface("right", "0000:0c:00.1");
  add_interface("left", "0000:0c:00.0");
  sysfs.write("class/net/bond0/bonding/slaves", "right left \n");
  sysfs.write("class/net/right/bonding_slave/mii_status", "down\n");

  std::vector ports{port_at("mlx5_0", "0000:0c:00.0"), port_at("mlx5_1", "0000:0c:00.1")};
  find_bond_members(sysfs.path(), ports);
  EXPECT_THAT(ports, testing::Each(testing::Field(&PortInventory::bond_members, testing::IsEmpty())));

  ports.pop_back();
  find_bond_members(sysfs.path(), ports);
  ASSERT_EQ(ports[0].bond_members.size(), 2);
  EXPECT_EQ(ports[0].bond_members[0].netdev, "left");
  EXPECT_EQ(ports[0].bond_members[0].rate, Gbps{200});
  EXPECT_EQ(ports[0].bond_members[1].state, MemberState::down);
}

}  // namespace
}  // namespace fabric_probe
