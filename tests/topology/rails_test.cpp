#include "topology/rails.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using SubnetPlan = std::function<std::string(int node, int rail)>;

std::string subnet_per_rail(int /*node*/, int rail) {
  return fmt::format("10.{}.0.0/16", rail);
}

std::string one_subnet(int /*node*/, int /*rail*/) {
  return "fe80::/64";
}

std::string subnet_per_leaf(int node, int rail) {
  return fmt::format("10.{}.{}.0/24", rail, node / 4);
}

std::string subnet_per_rack(int node, int /*rail*/) {
  return fmt::format("10.0.{}.0/24", node / 4);
}

std::string subnet_per_port(int node, int rail) {
  return fmt::format("10.{}.{}.0/31", rail, node);
}

std::string subnet_per_plane(int /*node*/, int rail) {
  return fmt::format("fec0:0:0:{}::/64", rail / 2);
}

const auto all_subnet_plans = std::to_array<SubnetPlan>(
    {subnet_per_rail, one_subnet, subnet_per_leaf, subnet_per_rack, subnet_per_port, subnet_per_plane});

/// Four rails. Each port's LID holds its true rail, and device names differ from node to node.
std::vector<NodeInventory> railed_cluster(int count, const SubnetPlan& subnet_of) {
  std::vector<NodeInventory> nodes(count);
  for (int node = 0; node < count; ++node) {
    nodes[node].host = fmt::format("n{}", node);
    for (int rail = 0; rail < 4; ++rail) {
      nodes[node].ports.push_back({.device = fmt::format("mlx5_{}", (node + 3 * rail) % 4),
                                   .lid = static_cast<std::uint32_t>(rail),
                                   .subnet = subnet_of(node, rail),
                                   .pci = PciAddress{.bus = static_cast<std::uint8_t>(0x10 + 0x20 * rail)}});
    }
  }
  return nodes;
}

void shift_buses(NodeInventory& node, int by) {
  for (PortInventory& port : node.ports) {
    port.pci->bus = static_cast<std::uint8_t>(port.pci->bus + by);
  }
}

void swap_cables(NodeInventory& node, int first, int second) {
  std::swap(node.ports[first].subnet, node.ports[second].subnet);
  std::swap(node.ports[first].lid, node.ports[second].lid);
}

/// Checks every link's rail, and returns the miscabled ones as "n1 0>2", from position to rail.
std::vector<std::string> check_rails(const std::vector<NodeInventory>& nodes) {
  std::vector<std::string> miscabled;
  std::size_t port_count = 0;
  for (const NodeInventory& node : nodes) {
    port_count += node.ports.size();
  }
  const std::vector<Link> links = match_rails(nodes, {});
  EXPECT_EQ(links.size(), port_count);
  EXPECT_TRUE(std::ranges::is_sorted(links, {}, [](const Link& link) { return std::pair(link.node, link.rail); }));
  for (const Link& link : links) {
    EXPECT_EQ(link.rail, nodes[link.node].ports[link.port].lid) << nodes[link.node].host;
    if (link.rail != link.position_rail) {
      miscabled.push_back(fmt::format("{} {}>{}", nodes[link.node].host, link.position_rail, link.rail));
    }
  }
  return miscabled;
}

TEST(Rails, MissingAdaptersLostNodesAndOtherMachineTypesUnderEverySubnetPlan) {
  for (const SubnetPlan& plan : all_subnet_plans) {
    std::vector<NodeInventory> nodes = railed_cluster(12, plan);
    nodes[0].ports.erase(nodes[0].ports.begin());
    nodes[1].ports.clear();
    nodes[2].ports[1].subnet.clear();
    for (const int other_type : {8, 9, 10}) {
      shift_buses(nodes[other_type], 0x20);  // so that three of its addresses are those of other rails
      nodes[other_type].ports[1].pci->bus += 1;
    }
    nodes[10].ports.erase(nodes[10].ports.begin() + 2);
    EXPECT_THAT(check_rails(nodes), ElementsAre()) << plan(5, 1);
  }
}

TEST(Rails, AdapterMovedToAnotherSlotKeepsItsRail) {
  for (const SubnetPlan& plan : all_subnet_plans) {
    std::vector<NodeInventory> nodes = railed_cluster(3, plan);
    nodes[1].ports[0].pci->bus = 0xF0;
    EXPECT_THAT(check_rails(nodes), ElementsAre()) << plan(1, 1);
  }
}

TEST(Rails, TwoNodesThatEachLackAnotherAdapterStillPairTheRest) {
  for (const SubnetPlan& plan : all_subnet_plans) {
    std::vector<NodeInventory> nodes = railed_cluster(2, plan);
    nodes[0].ports.pop_back();
    nodes[1].ports.erase(nodes[1].ports.begin());
    for (const Link& link : match_rails(nodes, {})) {
      if (const auto true_rail = nodes[link.node].ports[link.port].lid; true_rail == 1 || true_rail == 2) {
        EXPECT_EQ(link.rail, true_rail) << plan(1, 1);
      }
    }
  }
}

TEST(Rails, DownPortsOnOneSubnetMoveNobody) {
  std::vector<NodeInventory> nodes = railed_cluster(2, one_subnet);
  for (const int rail : {1, 2, 3}) {
    nodes[0].ports[rail].subnet.clear();
    nodes[1].ports[rail - 1].subnet.clear();
  }
  EXPECT_THAT(check_rails(nodes), ElementsAre());
}

TEST(Rails, OtherMachineTypeWiredInAnotherOrderFollowsItsSubnets) {
  std::vector<NodeInventory> nodes = railed_cluster(5, subnet_per_rail);
  for (const int other_type : {0, 1}) {
    shift_buses(nodes[other_type], 3);
    swap_cables(nodes[other_type], 0, 3);
  }
  EXPECT_THAT(check_rails(nodes), ElementsAre());
}

TEST(Rails, ExtraAdapterOnOneNodeIsARailOfItsOwn) {
  std::vector<NodeInventory> nodes = railed_cluster(3, one_subnet);
  nodes[1].ports.insert(nodes[1].ports.begin(), {.device = "extra", .lid = 4, .pci = PciAddress{.bus = 1}});
  EXPECT_THAT(check_rails(nodes), ElementsAre());
}

TEST(Rails, TwoSwappedCablesArePairedBySubnetAndShowAsMiscabled) {
  for (const SubnetPlan& plan : {SubnetPlan(subnet_per_rail), SubnetPlan(subnet_per_leaf)}) {
    std::vector<NodeInventory> nodes = railed_cluster(12, plan);
    swap_cables(nodes[0], 0, 2);
    EXPECT_THAT(check_rails(nodes), ElementsAre("n0 2>0", "n0 0>2"));
  }
}

TEST(Rails, CablesSwappedBetweenPlanes) {
  std::vector<NodeInventory> nodes = railed_cluster(4, subnet_per_plane);
  swap_cables(nodes[3], 1, 2);
  EXPECT_THAT(check_rails(nodes), ElementsAre("n3 2>1", "n3 1>2"));
}

TEST(Rails, SwapBetweenTwoNodesStillPairsBySubnet) {
  std::vector<NodeInventory> nodes = railed_cluster(2, subnet_per_rail);
  swap_cables(nodes[0], 1, 3);
  EXPECT_EQ(check_rails(nodes).size(), 2U);
}

TEST(Rails, PortsWithoutAPlaceFollowSubnetsAndAreNeverMiscabled) {
  std::vector<NodeInventory> nodes = railed_cluster(3, subnet_per_rail);
  for (NodeInventory& node : nodes) {
    std::ranges::for_each(node.ports, [](PortInventory& port) { port.pci.reset(); });
  }
  std::ranges::reverse(nodes[1].ports);
  EXPECT_THAT(check_rails(nodes), ElementsAre());
}

TEST(Rails, SwitchPortComesFromTheMapByGuid) {
  std::vector<NodeInventory> nodes = railed_cluster(1, one_subnet);
  nodes[0].ports[1].guid = 0x77;
  nodes[0].ports[3].use = PortUse::storage_or_management;
  const std::vector<Link> links = match_rails(nodes, {.cables = {{0, {"scrubbed", 1}}, {0x77, {"leaf1", 13}}}});
  ASSERT_EQ(links.size(), 3U);
  EXPECT_FALSE(links[0].switch_port);
  EXPECT_EQ(to_text(links[1].switch_port.value()), "leaf1:p13");
}

void damage_at_random(NodeInventory& node, std::mt19937& random) {
  if (random() % 3 == 0) {
    shift_buses(node, static_cast<int>(random() % 3) * 0x10);
  }
  if (random() % 3 == 0) {
    node.ports[random() % 4].subnet = node.ports[random() % 4].subnet;
    swap_cables(node, static_cast<int>(random() % 4), 0);
  }
  if (random() % 3 == 0) {
    node.ports[random() % 4].subnet.clear();
  }
  std::erase_if(node.ports, [&](const PortInventory&) { return random() % 8 == 0; });
}

TEST(Rails, AnyClusterGivesEachPortItsOwnRailWhateverTheNodeOrder) {
  const auto rails_by_host = [](const std::vector<NodeInventory>& nodes) {
    std::map<std::pair<std::string, int>, std::pair<int, int>> found;
    for (const Link& link : match_rails(nodes, {})) {
      EXPECT_TRUE(
          found.emplace(std::pair(nodes[link.node].host, link.rail), std::pair(link.port, link.position_rail)).second);
    }
    return found;
  };
  for (unsigned seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    auto nodes = railed_cluster(1 + static_cast<int>(random() % 9), all_subnet_plans[seed % all_subnet_plans.size()]);
    for (NodeInventory& node : nodes) {
      damage_at_random(node, random);
    }
    const auto first = rails_by_host(nodes);
    std::ranges::shuffle(nodes, random);
    ASSERT_EQ(rails_by_host(nodes), first) << "seed " << seed;
  }
}

}  // namespace
}  // namespace fabric_probe
