#include "probes/far_end/far_ends.hpp"

#include <gmock/gmock.h>

#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

class EthernetFarEnds : public testing::Test {
 protected:
  void install_lldpcli(const std::string& script) const {
    permissions(scratch.write("bin/lldpcli", "#!/bin/sh\n" + script + "\n"), std::filesystem::perms::owner_all);
  }

  std::shared_ptr<const FarEndReading> ask() {
    return FarEnds(node, {scratch.path() / "sys", scratch.path() / "bin"}).read(0, node.ports[0]);
  }

  ScratchFolder scratch;
  NodeInventory node{
      .ports = {
          {.device = "mlx5_0", .link_layer = LinkLayer::ethernet, .state = PortState::active, .netdev = "vlan7"}}};
};

TEST_F(EthernetFarEnds, VlanHasTheNeighbourOfItsPort) {
  install_lldpcli(R"(echo '{"lldp": {"interface": {"eth2": {"port": {"id": {"type": "ifname", "value": "swp9"}},
      "chassis": {"tor": {"id": {"type": "mac", "value": "02:00:00:00:00:01"}}}}}}}')");
  EXPECT_THAT(ask()->unread_reason, testing::HasSubstr("no single switch"));
  scratch.write("sys/class/net/vlan7/lower_eth2", "");
  EXPECT_EQ(to_text(ask()->place.value()), "tor:swp9");
  EXPECT_EQ(node.ports[0].neighbour.value().switch_name, "tor [02:00:00:00:00:01]");
}

TEST_F(EthernetFarEnds, MissingToolDaemonOrSenseIsAReason) {
  EXPECT_THAT(ask()->unread_reason, testing::HasSubstr("not installed"));
  install_lldpcli("exit 1");
  EXPECT_THAT(ask()->unread_reason, testing::HasSubstr("not running"));
  install_lldpcli("echo '{\"lldp\": '");
  EXPECT_THAT(ask()->unread_reason, testing::HasSubstr("the output of lldpcli"));
  EXPECT_FALSE(node.ports[0].neighbour);
}

TEST_F(EthernetFarEnds, NothingIsSaidOfAGuestASoftwareDeviceOrADownPort) {
  node.virtual_machine = true;
  EXPECT_FALSE(ask());
  node.virtual_machine = false;
  node.ports[0].software = true;
  EXPECT_FALSE(ask());
  node.ports[0].software = false;
  node.ports[0].state = PortState::down;
  EXPECT_FALSE(ask());
}

}  // namespace
}  // namespace fabric_probe
