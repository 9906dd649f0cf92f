#include "topology/maps/switch_links.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/input.hpp"
#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"
#include "topology/maps/joined_maps.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view parallel_records =
    "Switch 36 \"S-00000000000000a1\" # \"MF0;leaf1:MQM9700/U1\" enhanced port 0 lid 1 lmc 0\n"
    "[1] \"H-0000000000000010\"[1](10) # \"n1 mlx5_0\" lid 3 4xNDR\n"
    "[33] \"S-00000000000000b1\"[1] # \"spine1\" lid 2 4xNDR\n"
    "[34] \"S-00000000000000b1\"[2] # \"spine1\" lid 2 2xHDR\n"
    "Switch 36 \"S-00000000000000b1\" # \"spine1\" enhanced port 0 lid 2 lmc 0\n"
    "[1] \"S-00000000000000a1\"[33] # \"MF0;leaf1:MQM9700/U1\" lid 1 4xNDR\n"
    "[2] \"S-00000000000000a1\"[34] # \"MF0;leaf1:MQM9700/U1\" lid 1 2xHDR\n";

constexpr std::string_view parallel_link_info =
    "Switch: 0x00000000000000a1 MF0;leaf1:MQM9700/U1:\n"
    "   1    1[  ] ==( 4X  106.25 Gbps Active/  LinkUp)==>    3    1[  ] \"n1 mlx5_0\" ( )\n"
    "   1   33[  ] ==( 4X  106.25 Gbps Active/  LinkUp)==>    2    1[  ] \"spine1\" ( )\n"
    "   1   34[  ] ==( 2X  53.125 Gbps Active/  LinkUp)==>    2    2[  ] \"spine1\" (Could be 4X )\n"
    "Switch: 0x00000000000000b1 spine1:\n"
    "   2    1[  ] ==( 4X  106.25 Gbps Active/  LinkUp)==>    1   33[  ] \"MF0;leaf1:MQM9700/U1\" ( )\n"
    "   2    2[  ] ==( 2X  53.125 Gbps Active/  LinkUp)==>    1   34[  ] \"MF0;leaf1:MQM9700/U1\" (Could be 4X )\n";

FabricMap map_in(std::string_view text) {
  return parse_map_file(normalise_text(std::string(text)), "map").map;
}

std::string label_words(const std::vector<PlanLabel>& labels) {
  std::string words;
  for (const PlanLabel& label : labels) {
    words += fmt::format(" {}={}", label.name, label.value);
  }
  return words;
}

/// The adapters' cables, then the switch links.
std::vector<std::string> every_cable(const FabricMap& map) {
  std::vector<std::string> lines;
  for (const Cable& cable : listed_cables(map)) {
    lines.push_back(
        fmt::format("{} {} > {}{}", cable.host, cable.device, to_text(cable.far_end), label_words(cable.labels)));
  }
  for (const SwitchLink& link : map.switch_links) {
    lines.push_back(link.id + (link.rate ? fmt::format(" {}G", link.rate->value) : "") + label_words(link.labels));
  }
  return lines;
}

std::string refusal_of_map(std::string_view text) {
  return refusal_from([&] { map_in(text); });
}

TEST(SwitchLinks, ParallelCablesAreEachListedOnceWithTheirRates) {
  for (const std::string_view text : {parallel_records, parallel_link_info}) {
    EXPECT_THAT(every_cable(map_in(text)),
                ElementsAre("n1 mlx5_0 > MF0;leaf1:MQM9700/U1:p1", "MF0;leaf1:MQM9700/U1:p33--spine1:p1 400G",
                            "MF0;leaf1:MQM9700/U1:p34--spine1:p2 100G"));
    EXPECT_EQ(map_in(text).switch_links.at(0).other_end.node_guid, 0xb1U);
  }
}

TEST(SwitchLinks, NamesakesKeepTheirGuidsUntilANodeNameMapNamesThem) {
  FabricMap map = map_in(
      "SW 1 33 0x00000000000000a1 4x EDR - SW 2 1 0x00000000000000b1 ( 'leaf1' - 'Quantum' )\n"
      "SW 1 34 0x00000000000000a1 4x EDR - SW 3 1 0x00000000000000b2 ( 'leaf1' - 'Quantum' )\n");
  EXPECT_THAT(every_cable(map), ElementsAre("Quantum [0x00000000000000b1]:p1--leaf1:p33 100G",
                                            "Quantum [0x00000000000000b2]:p1--leaf1:p34 100G"));
  EXPECT_EQ(apply_node_names("0xb2 \"spine2\"\n", "names", map), 1U);
  EXPECT_THAT(every_cable(map), ElementsAre("Quantum:p1--leaf1:p33 100G", "leaf1:p34--spine2:p1 100G"));
}

TEST(SwitchLinks, TheCasesOfOtherToolsAreRead) {
  const auto read_case = [](const char* name) {
    return read_map_file(source_path("tests/topology/maps/files") / name);
  };
  EXPECT_THAT(every_cable(read_case("iblinkinfo.txt").map), ElementsAre("n01 mlx5_0 > MF0;leaf1:MQM9700/U1:p7"));
  EXPECT_EQ(read_case("iblinkinfo.txt").map.cables.at(0).port_guid, 0x0002c90300000001U);
  EXPECT_THAT(every_cable(read_case("ufm-plan.ndt").map),
              ElementsAre("n01 ibp11s0f0 > leaf1:p1 LinkType=Data", "n01 ibp21s0f0 > leaf1:p2 LinkType=Data"));
  const std::vector<Cable> blocks = read_case("aggregated-blocks.txt").map.cables;
  ASSERT_EQ(blocks.size(), 36U);
  EXPECT_EQ(blocks.front().far_end.switch_name, "block b1");
  EXPECT_EQ(blocks.back().far_end.switch_name, "block b2");
}

TEST(SlurmTopology, TheDefaultTopologyOfAYamlFileIsRead) {
  EXPECT_THAT(every_cable(read_map_file(source_path("tests/topology/maps/files/topology.yaml")).map),
              ElementsAre("n01  > leaf1", "n02  > leaf1", "n03  > leaf2", "n04  > leaf2"));
  const std::string text =
      "- topology: flat\n  flat: true\n- topology: racks\n  cluster_default: true\n  block:\n"
      "    blocks:\n      - {block: r1, nodes: 'n[1-2]'}\n";
  EXPECT_THAT(every_cable(map_in(text)), ElementsAre("n1  > block r1", "n2  > block r1"));
  EXPECT_THAT(refusal_of_map(edited(text, "1-2", "9-1")), HasSubstr("map:7: '9-1' is not"));
  EXPECT_THAT(refusal_of_map(text.substr(0, text.size() - 5)), HasSubstr("not valid YAML"));
}

TEST(SwitchLinks, LinkInfoCutInsideALineIsTruncated) {
  for (std::size_t size = parallel_link_info.rfind("2    2[  ] ==") + 1; size < parallel_link_info.size() - 1; ++size) {
    EXPECT_THAT(refusal_of_map(parallel_link_info.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST(SwitchLinks, APlanMixesHostsAndSwitchesAndKeepsItsOtherColumns) {
  const FabricMap map = map_in(
      "Host;Device;Switch;Switch Port;Peer Switch;Peer Port;Address;Peer Address;Rack\r\n"
      "n1;mlx5_0;leaf1;1;;;;;r4\r\n"
      ";;leaf1;swp33;spine1;2;10.0.0.1/30;FD00:0:0::0002;r9\r\n"
      ";;spine1;2;leaf1;swp33;;;\r\n");
  EXPECT_THAT(every_cable(map), ElementsAre("n1 mlx5_0 > leaf1:p1 Rack=r4", "leaf1:swp33--spine1:p2 Rack=r9"));
  EXPECT_EQ(map.switch_links.at(0).one_end.address, "10.0.0.1");
  EXPECT_EQ(map.switch_links.at(0).other_end.address, "fd00::2");

  std::vector<Link> links(1);
  name_switch_ports(std::vector<NodeInventory>{{.host = "n1", .ports = {{.device = "mlx5_0"}}}}, map, links);
  EXPECT_EQ(label_words(links[0].labels), " Rack=r4");
}

TEST(SwitchLinks, MistakesInAPlanAreRefusedOrWarnedOf) {
  const std::string header = "switch,switch_port,peer_switch,peer_port,address\n";
  EXPECT_THAT(refusal_of_map(header + "a,1,b,,\n"), HasSubstr("map:2: a cable between switches needs"));
  EXPECT_THAT(refusal_of_map(header + "a,1,b,1,10.0.0\n"), HasSubstr("map:2: '10.0.0' is not an IP address"));
  EXPECT_THAT(refusal_of_map("host,switch,port,peer_switch,port\nn1,a,1,b,1\n"), HasSubstr("only two ends"));
  EXPECT_THAT(parse_map_file(header + "a,1,b,1,\na,2,,,\n", "map").warnings, IsEmpty());
  EXPECT_THAT(parse_map_file(header + "a,1,b,1,\na,1,c,1,\n", "map").warnings,
              ElementsAre("has more than one cable on a:p1"));
  EXPECT_THAT(parse_map_file("host,switch,port\nn1,a,1\nn2,a,1\n", "map").warnings, ElementsAre(HasSubstr("a:p1")));
}

TEST(SwitchLinks, NdtTellsHostsFromSwitchesInBothOfItsStyles) {
  EXPECT_THAT(every_cable(map_in("rack #,#Fields:StartDevice,StartPort,EndDevice,EndPort\n"
                                 "7,leaf1,Port 26,n1 mlx5_0,Port 1\n"
                                 ",leaf1,Port 21,core,Blade 16_Port 2/20\n"
                                 ",leaf1,Port 41,Mellanox Technologies Aggregation Node,Port 1\n"
                                 ",leaf1,Port 22,,\n")),
              ElementsAre("n1 mlx5_0 > leaf1:p26 rack #=7", "core:Blade 16_Port 2/20--leaf1:p21"));
}

TEST(SwitchLinks, DotGivesCablesAndLeavesOutASwitchsManagementPort) {
  const std::string text =
      "// drawn by hand\ngraph \"the fabric\"\n{\n rankdir=LR; node [shape=box]\n \"gpu1\" [function=\"host\"]\n"
      " \"leaf1\":\"swp1\" -- \"gpu1\":\"p0\"; n2:eth1 -- leaf1:swp2 /* new */\n"
      " \"leaf1\":\"swp51\" -- \"spine1\":\"swp1\" [label=\"A-17\"]\n \"leaf1\":\"eth0\" -- \"oob\":\"swp6\"\n}";
  EXPECT_THAT(every_cable(map_in(text)),
              ElementsAre("gpu1 p0 > leaf1:swp1", "n2 eth1 > leaf1:swp2", "leaf1:swp51--spine1:swp1 label=A-17"));
  for (std::size_t size = text.find('{') + 1; size < text.find("/* new"); ++size) {
    EXPECT_NE(refusal_of_map(text.substr(0, size)), "accepted") << size;
  }
  EXPECT_THAT(refusal_of_map(text.substr(0, text.size() - 1)), HasSubstr("truncated"));
  EXPECT_THAT(refusal_of_map("graph {\n a -- b }\n"), HasSubstr("map:2: an edge needs both ports"));
}

TEST(JoinedMaps, APlanAddsItsLabelsToWhatWasDiscovered) {
  const std::string_view plan =
      "host,device,switch,switch_port,peer_switch,peer_port,label\n"
      "n1,ib0,LEAF1,1,,,H-1\nn2,ib0,LEAF1,2,,,\n,,spine1,1,LEAF1,33,U-1\n,,LEAF1,34,spine2,1,U-2\n";
  FabricMap map = map_in(parallel_records);
  EXPECT_THAT(join_map(map, map_in(plan)), ElementsAre("MF0;leaf1:MQM9700/U1:p34"));
  EXPECT_THAT(every_cable(map),
              ElementsAre("n1 mlx5_0 > MF0;leaf1:MQM9700/U1:p1 label=H-1", "n2 ib0 > MF0;leaf1:MQM9700/U1:p2",
                          "MF0;leaf1:MQM9700/U1:p33--spine1:p1 400G label=U-1", HasSubstr("p34--spine1:p2")));

  map = map_in(plan);
  join_map(map, map_in(parallel_records));
  EXPECT_EQ(map.cables.at(0).port_guid, 0x10U);
  EXPECT_EQ(map.switch_links.at(0).id, "LEAF1:p33--spine1:p1");
  EXPECT_EQ(map.switch_links.at(0).other_end.node_guid, 0xa1U);
}

TEST(SwitchLinks, AJobKeepsOnlyItsOwnOfAHugeMap) {
  std::string plan = "switch,switch_port,peer_switch,peer_port\n";
  for (int leaf = 0; leaf < 70; ++leaf) {
    for (int spine = 0; spine < 32; ++spine) {
      plan += fmt::format("leaf{0},{1},spine{1},{0}\n", leaf, spine);
    }
  }
  const FabricMap map = map_in(plan);
  const auto on = [](const char* leaf, int rail) { return Link{.rail = rail, .switch_port = SwitchPort{leaf}}; };
  EXPECT_EQ(switch_links_of_job(map, std::vector{on("leaf3", 0), on("leaf9", 0), on("leaf4", 1)}).size(), 64U);
  EXPECT_EQ(switch_links_of_job(map, std::vector<Link>(2)).size(), map.switch_links.size());
}

TEST(CapturedMaps, MostSwitchPairsOfTheNdrFabricHaveTwoCables) {
  const auto path = captured_path("ibnetdiscover/ndr-dgx-topograph.txt");
  if (!path) {
    GTEST_SKIP() << "the captured maps are not beside this checkout";
  }
  const MapFile file = read_map_file(*path);
  EXPECT_EQ(file.map.switch_links.size(), 2U * 263 + 6);
  EXPECT_THAT(file.warnings, IsEmpty());
}

}  // namespace
}  // namespace fabric_probe
