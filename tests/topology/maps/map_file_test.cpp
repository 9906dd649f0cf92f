#include "topology/maps/map_file.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view switch_record =
    "vendid=0x2c9\n"
    "switchguid=0xa1(a1)\n"
    "Switch\t36 \"S-00000000000000a1\"\t\t# \"Leaf # 1\" enhanced port 0 lid 1 lmc 0\n"
    "[13]\t\"H-0000000000000010\"[1](11) \t\t# \"n1 mlx5_0\" lid 2 4xNDR\n"
    "[14][ext 2]\t\"H-0000000000000010\"[2](12) \t\t# \"n1 mlx5_0\" lid 3 4xNDR s=4 w=2 v=4 e=4\n";
constexpr std::string_view adapter_record =
    "\nvendid=0x2c9\n"
    "caguid=0x10\n"
    "Ca\t2 \"H-0000000000000010\"\t\t# \"n1 mlx5_0\"\n"
    "[1](11) \t\"S-00000000000000a1\"[13]\t\t# lid 2 lmc 0 \"Leaf # 1\" lid 1 4xNDR\n"
    "[2](12) \t\"S-00000000000000a1\"[14][ext 2]\t\t# lid 3 lmc 0 \"Leaf # 1\" lid 1 4xNDR\n";
constexpr std::string_view ports_report =
    "SW     1 13 0x00000000000000a1 4x NDR - CA     2  1 0x0000000000000011 ( 'Leaf # 1' - 'n1 mlx5_0' )\n"
    "SW     1 15 0x00000000000000a1 4x ???                                    'Leaf # 1'\n"
    "SW     1 16 0x00000000000000a1 4x SDR                                    Leaf # 1\n"
    "CA     2  1 0x0000000000000011 4x NDR - SW     1 13 0x00000000000000a1 ( 'n1 mlx5_0' - 'Leaf # 1' )\n"
    "CA     3  2 0x0000000000000012 4xFDR10 - SW    1 14 0x00000000000000a1 ( 'n1 mlx5_0' - 'Leaf # 1' )\n";

std::string both_records() {
  return std::string(switch_record) + std::string(adapter_record);
}

/// "GUID host device port > far end" for each cable.
std::vector<std::string> cable_lines(const FabricMap& map) {
  std::vector<std::string> lines;
  for (const Cable& cable : listed_cables(map)) {
    lines.push_back(fmt::format("{:x} {} {} {} > {}", cable.port_guid, cable.host, cable.device, cable.port.value_or(0),
                                to_text(cable.far_end)));
  }
  return lines;
}

std::vector<std::string> cables_in(std::string_view text) {
  return cable_lines(parse_map_file(normalise_text(std::string(text)), "map").map);
}

std::string map_refusal(std::string_view text) {
  return refusal_from([&] { parse_map_file(text, "map"); });
}

auto are_the_two_cables() {
  return ElementsAre("11 n1 mlx5_0 1 > Leaf # 1:p13", "12 n1 mlx5_0 2 > Leaf # 1:p14");
}

TEST(Ibnetdiscover, BothLayoutsGiveEachAdapterPortOnce) {
  EXPECT_THAT(cables_in(both_records()), are_the_two_cables());
  EXPECT_THAT(parse_map_file(both_records(), "map").warnings, IsEmpty());
  EXPECT_THAT(cables_in(ports_report), are_the_two_cables());
}

TEST(Ibnetdiscover, TerminalCaptureWithPromptsAndNoTabsReadsAlike) {
  std::string text = "=~=~= log =~=~=\r\n[root@n1 ~]# ibnetdiscover\r\nibwarn: [7] no answer\r\n" + both_records();
  std::erase(text, '\t');
  EXPECT_THAT(cables_in(text + "[root@n1 ~]# "), are_the_two_cables());
}

TEST(Ibnetdiscover, CutBetweenRecordsIsReadAndCalledPartial) {
  EXPECT_THAT(cables_in(switch_record), are_the_two_cables());
  EXPECT_THAT(parse_map_file(switch_record, "map").warnings, ElementsAre(HasSubstr("part of the fabric")));
}

TEST(Ibnetdiscover, CutAnywhereInsideTheLastRecordIsTruncated) {
  const std::string text = both_records();
  for (std::size_t size = switch_record.size() + 2; size < text.size() - 1; ++size) {
    EXPECT_THAT(map_refusal(text.substr(0, size)), HasSubstr("truncated")) << text.substr(0, size);
  }
}

TEST(Ibnetdiscover, CutAnywhereInsideALineOfThePortsReportIsTruncated) {
  for (std::size_t size = ports_report.rfind("CA ") + 1; size < ports_report.size() - 1; ++size) {
    EXPECT_THAT(map_refusal(ports_report.substr(0, size)), HasSubstr("map:5: the map is truncated")) << size;
  }
}

TEST(Ibnetdiscover, DamageIsRefusedWithItsLine) {
  EXPECT_THAT(map_refusal(edited(both_records(), "\"[1](11)", "\"[x](11)")), HasSubstr("map:4: cannot read this"));
  EXPECT_THAT(map_refusal(edited(both_records(), "Ca\t2", "C?")), HasSubstr("no Switch or Ca line"));
}

TEST(Ibnetdiscover, AdapterWithNoLinkIsAMapWithNoCables) {
  const MapFile file = parse_map_file("caguid=0x10\nCa\t1 \"H-0000000000000010\"\t\t# \"n1 HCA-1\"\n", "map");
  EXPECT_THAT(file.map.cables, IsEmpty());
  EXPECT_THAT(file.warnings, ElementsAre(HasSubstr("no cabled adapter port")));
}

TEST(Ibnetdiscover, SwitchesOfOneNameStayApartUntilANodeNameMapNamesThem) {
  MapFile file =
      parse_map_file(edited(std::string(ports_report), "14 0x00000000000000a1", "14 0x00000000000000a2"), "map");
  EXPECT_THAT(cable_lines(file.map), ElementsAre(HasSubstr("Leaf # 1 [0x00000000000000a1]:p13"),
                                                 HasSubstr("Leaf # 1 [0x00000000000000a2]:p14")));
  EXPECT_EQ(apply_node_names("# rack 4\n0xA2 \"rack 4 #2\"\n0x99 other\n", "names", file.map), 1U);
  EXPECT_THAT(cable_lines(file.map), ElementsAre(HasSubstr("> Leaf # 1:p13"), HasSubstr("> rack 4 #2:p14")));
  EXPECT_THAT(refusal_from([&] { apply_node_names("0xa1 \"lea", "names", file.map); }), HasSubstr("truncated"));
  EXPECT_THAT(refusal_from([&] { apply_node_names("leaf 0xa1\n", "names", file.map); }), HasSubstr("names:1:"));
}

TEST(SlurmTopology, RangesBlocksGuidsAndCyclesAreRead) {
  EXPECT_THAT(cables_in("# tree\nswitchname = a  NODES=r[1,3]n[09-10], \\\n  0x15 LinkSpeed=9 # leaf\n"
                        "SwitchName=up Switches=a,top\nSwitchName=top Switches=up\n"
                        "BlockName=b Nodes=\"x\"\nBlockName=spare\nBlockSizes=1"),
              ElementsAre("0 r1n09  0 > a", "0 r1n10  0 > a", "0 r3n09  0 > a", "0 r3n10  0 > a", "15   0 > a",
                          "0 x  0 > block b"));
}

TEST(SlurmTopology, HostUnderTwoLeavesHasBothAndUpperSwitchesDoNotCount) {
  EXPECT_THAT(
      cables_in("SwitchName=top Level=1 Nodes=n[1-2] Switches=a,b\nSwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n2\n"),
      ElementsAre("0 n1  0 > a", "0 n2  0 > a or b"));
}

TEST(SlurmTopology, BadListsAreRefusedBeforeTheyAreExpanded) {
  for (const char* list : {"n[0-18446744073709551615]", "n[1-9999][1-9999]", "n[1-200000],m[1-200000]"}) {
    EXPECT_THAT(map_refusal(fmt::format("SwitchName=a Nodes={}\n", list)), HasSubstr("limit of 250000")) << list;
  }
  EXPECT_THAT(map_refusal("SwitchName=a Nodes=n[9-1]\n"), HasSubstr("map:1: '9-1' is not"));
  for (const char* end : {"Swi", "SwitchName=b", "SwitchName=b No", "SwitchName=b Nodes=", "SwitchName=b Nodes=m[1-",
                          "SwitchName=b Nodes=m1,", "SwitchName=b Nodes=m1 \\"}) {
    EXPECT_THAT(map_refusal(fmt::format("SwitchName=a Nodes=n1\n{}", end)), HasSubstr("truncated")) << end;
  }
}

TEST(CablingPlan, SpreadsheetFormsReadLikeThePlainOne) {
  for (const char* text :
       {"host,device,port,switch,switch_port\nn1,mlx5_0,1,leaf1,13\n",
        "\xEF\xBB\xBF"
        "Rack 4 plan;;;;\r\n\r\nSwitch;Port;Node;HCA;Port\r\n\"leaf1\";13,0;n1;mlx5_0;1\r\n;;;;\r\n;;n2;mlx5_0;1\r\n",
        "link\tnote\tleaf\tport\nn1:mlx5_0:1\tnew\tleaf1\tp13", "host hca switch port\nn1  mlx5_0:1  leaf1  13\n"}) {
    EXPECT_THAT(cables_in(text), ElementsAre("0 n1 mlx5_0 1 > leaf1:p13")) << text;
  }
  EXPECT_THAT(cables_in("guid,switch,switch port\n0000:0000:0000:00AB,tor,Ethernet1/3\n"),
              ElementsAre("ab   0 > tor:Ethernet1/3"));
}

TEST(CablingPlan, MistakesAreRefusedWithTheirLine) {
  EXPECT_THAT(map_refusal("host,switch,port\nn1,a,1\nn1,b,1\n"), HasSubstr("map:3: line 2 already cables"));
  EXPECT_THAT(map_refusal("guid,switch\n1.23E+15,a\n"), HasSubstr("map:2: '1.23E+15' is not a GUID"));
  EXPECT_THAT(map_refusal("host,switch,port\nn1,a,1\nn2,le"), HasSubstr("map:3: the plan is truncated"));
  EXPECT_THAT(map_refusal("host,switch,port\n,a,1\n"), HasSubstr("neither a host nor a GUID"));
}

TEST(LldpJson, BothOfLldpdsFormsNameTheSwitchAndPort) {
  EXPECT_THAT(
      cables_in(R"({"lldp": {"interface": {"eth0": {"chassis": {"id": {"type": "mac", "value": "02:00:00:00:00:01"}},
                "port": {"id": {"type": "mac", "value": "02:00:00:00:00:09"}, "descr": "swp9"}}}}})"),
      ElementsAre("0  eth0 0 > 02:00:00:00:00:01:swp9"));
  EXPECT_THAT(cables_in(R"({"lldp": [{"interface": [{"name": "eth0",
                "chassis": [{"id": [{"type": "mac", "value": "02:00:00:00:00:01"}], "name": [{"value": "tor"}]}],
                "port": [{"id": [{"type": "ifname", "value": "Eth1/9"}], "descr": [{"value": "to n1"}]}]}]}]})"),
              ElementsAre("0  eth0 0 > tor:Eth1/9"));
  EXPECT_THAT(cables_in(R"({"lldp": {}})"), IsEmpty());
}

TEST(LldpJson, OfSeveralNeighboursOnlyALoneSwitchIsBelieved) {
  const auto heard = [](std::string_view name, bool bridge) {
    return fmt::format(R"({{"eth0": {{"chassis": {{"{}": {{"id": {{"value": "x"}}, "capability": {{"type": "Bridge",
                       "enabled": {}}}}}}}, "port": {{"id": {{"value": "p"}}}}}}}})",
                       name, bridge);
  };
  const auto list = [](const std::string& items) { return R"({"lldp": {"interface": [)" + items + "]}}"; };
  EXPECT_THAT(cables_in(list(heard("n2", false) + "," + heard("tor", true))), ElementsAre("0  eth0 0 > tor:p"));
  EXPECT_THAT(cables_in(list(heard("tor2", true) + "," + heard("tor", true))), IsEmpty());
}

TEST(MapFormats, AnythingElseIsRefusedWithWhatIsAccepted) {
  EXPECT_THAT(map_refusal("src,dst,gbps\nn1,n2,390\n"), HasSubstr("ibnetdiscover"));
  EXPECT_THAT(map_refusal("which host is on which switch\n"), HasSubstr("not a fabric map"));
  EXPECT_THAT(map_refusal("\n"), HasSubstr("is empty"));
  EXPECT_THAT(map_refusal(R"({"nodes": 4})"), HasSubstr("not lldpd's"));
  EXPECT_THAT(map_refusal("#\n# Topology file: generated on Sun\n#\n"), HasSubstr("truncated"));
}

TEST(CapturedMaps, EachHasItsCablesAndSwitches) {
  struct Expected {
    const char* file;
    std::size_t cables;
    std::size_t switches;  // that have a cable
    const char* one_cable;
  };
  for (const Expected& expected : std::initializer_list<Expected>{
           {"ndr-dgx-topograph.txt", 582, 40,
            "e09d7303007a4bd8 a08-p1-dgx-04-c01 mlx5_5 1 > MF0;A09-P1-IBLEAF-04-04:MQM9701/U1:p1"},
           {"mixed-fdr-edr-hdr-lab.txt", 13, 2, "b8599f0300fc6dec   1 > MF0;r-ufm-sw95:MQM8700/U1:p41"},
           {"hdr-putty-log-head.txt", 256, 17,
            "43f720300b23c10 SAT111092710037 ibp21s0f0 1 > MF0;sat11-0101-0927-20ib0:MQM8700/U1:p10"},
           {"hdr-full-flag-superbench.txt", 11, 6,
            "43f720300e61112 RMD701091906037 ibp11s0f0 1 > MF0;rmd70-0101-0919-12ib0:MQM8700/U1:p9"},
           {"qdr-x5.txt", 89, 6, "3048c749cd0001   1 > Voltaire 4036 - 36 QDR ports switch:p4"},
           {"qdr-x5.topology.conf", 89, 6, "0 sl390lin124  0 > S-0008f105002036b4"},
           {"ports-p-test.txt", 3, 2, "506b4b0300cc02a6 p0001 HCA-1 1 > ib-i4l1s01:p35"},
           {"azure-tree.topology.conf", 16, 5, "0 hpcbench-hpc-43  0 > sw03"},
           {"azure-block.topology.conf", 72, 4,
            "0 hpcbench-hpc-70  0 > block block_5e797fc6-0f46-421a-8724-0e102c0f721e"},
           {"azure-sharp.topology.conf", 128, 40, "155dfffd33ffe3   0 > ibsw43"},
           {"lldp-bjg45.json", 1, 1, "0  ens11f0 0 > bj08-m1-a10-40-swl017:25GE1/0/39"},
           {"lldp-clnet36.json", 2, 2, "0  eth0 0 > CL-RLF233:FourHundredGigE1/0/98"},
           {"gb200-no-links-topograph.txt", 0, 0, nullptr},
           {"ports-p-test3.txt", 0, 0, nullptr}}) {
    const auto path = captured_path(std::filesystem::path("ibnetdiscover") / expected.file);
    if (!path) {
      GTEST_SKIP() << "the captured maps are not beside this checkout";
    }
    SCOPED_TRACE(expected.file);
    const FabricMap map = read_map_file(*path).map;
    std::set<std::string> switches;
    for (const Cable& cable : listed_cables(map)) {
      switches.insert(cable.far_end.switch_name);
    }
    EXPECT_EQ(map.cables.size(), expected.cables);
    EXPECT_EQ(switches.size(), expected.switches);
    if (expected.one_cable != nullptr) {
      EXPECT_THAT(cable_lines(map), Contains(expected.one_cable));
    }
  }
}

/// The switch port of each port of these nodes, or "-".
std::vector<std::string> joined_with(std::string_view map_text, const std::vector<NodeInventory>& nodes) {
  std::vector<Link> links;
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    for (std::size_t port = 0; port < nodes[node].ports.size(); ++port) {
      links.push_back({node, static_cast<PortIndex>(port)});
    }
  }
  name_switch_ports(nodes, map_text.empty() ? FabricMap() : parse_map_file(map_text, "map").map, links);
  std::vector<std::string> names;
  std::ranges::transform(links, std::back_inserter(names),
                         [](const Link& link) { return link.switch_port ? to_text(*link.switch_port) : "-"; });
  return names;
}

TEST(SwitchPorts, GuidDecidesAndNotTheDescription) {
  EXPECT_THAT(joined_with(ports_report, {{.host = "n1", .ports = {{.device = "mlx5_0", .guid = 0x99}}},
                                         {.host = "n7", .ports = {{.device = "mlx5_4", .guid = 0x12}}}}),
              ElementsAre("-", "Leaf # 1:p14"));
}

TEST(SwitchPorts, ImportedEndpointsAreFoundByTheirNames) {
  std::vector<NodeInventory> nodes;
  for (const char* name : {"n1:mlx5_0:2", "N1/mlx5_0", "n1.example.org", "0x11", "n1:mlx5_9", "n2"}) {
    nodes.push_back({.host = name, .ports = {{}}});
  }
  EXPECT_THAT(joined_with(ports_report, nodes),
              ElementsAre("Leaf # 1:p14", "Leaf # 1:p13", "Leaf # 1", "Leaf # 1:p13", "-", "-"));
}

TEST(SwitchPorts, MapOfHostsGivesEveryPortTheLeafAndNoPort) {
  const std::vector<PortInventory> two{{.device = "mlx5_0"}, {.device = "mlx5_1"}};
  EXPECT_THAT(joined_with("host,switch,port\nn1.site,a,3\nn2.site,b,4\n",
                          {{.host = "n1", .ports = two}, {.host = "n2.other", .ports = two}}),
              ElementsAre("a", "a", "-", "-"));
  EXPECT_THAT(joined_with("SwitchName=a Nodes=H-0000000000000010\n",
                          {{.host = "n1", .ports = {{.device = "mlx4_0", .guid = 0x11}}}}),
              ElementsAre("a"));
}

NodeInventory node_hearing(const char* host, SwitchPort neighbour) {
  return {.host = host, .ports = {{.device = "mlx5_0", .neighbour = std::move(neighbour)}}};
}

TEST(SwitchPorts, NeighbourFillsInWhereTheMapIsSilentUnderTheMapsName) {
  const std::string heard = "MF0;x [0x00000000000000a1]";
  const std::vector nodes{node_hearing("n1", {heard, 20}), node_hearing("n2", {heard, 21})};
  EXPECT_THAT(joined_with("", nodes), ElementsAre("MF0;x:p20", "MF0;x:p21"));
  EXPECT_THAT(joined_with(ports_report, nodes), ElementsAre("Leaf # 1:p13", "Leaf # 1:p21"));
  EXPECT_THAT(joined_with("link,switch,port\nn1:mlx5_0,rack4,20\n", nodes), ElementsAre("rack4:p20", "rack4:p21"));
  EXPECT_THAT(joined_with("SwitchName=s Nodes=n[1-2]\n", nodes), ElementsAre("MF0;x:p20", "MF0;x:p21"));
}

TEST(SwitchPorts, EthernetNamesakesStayApartUnlessTheIdIsThePorts) {
  const auto on = [](int chassis, const char* port) {
    return node_hearing("n", {fmt::format("tor [02:00:00:00:00:0{}]", chassis), std::nullopt, port});
  };
  EXPECT_THAT(joined_with("", {on(1, "e1"), on(2, "e1")}),
              ElementsAre("tor [02:00:00:00:00:01]:e1", "tor [02:00:00:00:00:02]:e1"));
  EXPECT_THAT(joined_with("", {on(1, "e1"), on(2, "e2")}), ElementsAre("tor:e1", "tor:e2"));
}

}  // namespace
}  // namespace fabric_probe
