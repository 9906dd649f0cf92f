#include "probes/sim/scenario.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "probes/sim/fault_kinds.hpp"
#include "probes/sim/simulation.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe::sim {
namespace {

using testing::HasSubstr;

std::string scenario_refusal(const std::string& json) {
  try {
    parse_scenario(json, "s.json");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string fault_refusal(const std::string& fault) {
  return scenario_refusal("{\"faults\": [\n" + fault + "]}");
}

TEST(Scenario, OmittedFieldsTakeTheDocumentedValues) {
  const Scenario scenario = parse_scenario("{}", "s.json");
  EXPECT_EQ(scenario.nodes, 48);
  EXPECT_EQ(scenario.rails, 8);
  EXPECT_EQ(scenario.link_rate, Gbps{400});
  EXPECT_EQ(scenario.nodes_per_leaf, 16);
  EXPECT_EQ(scenario.noise, 0.003);
  EXPECT_EQ(scenario.seed, 1U);
  EXPECT_TRUE(scenario.faults.empty());
}

TEST(Scenario, FaultsMayComeBeforeTheSizesThatTheyReferTo) {
  const Scenario scenario = parse_scenario(
      R"({"faults": [{"value": 1e-4, "direction": "TX", "link": "n70:mlx5_3:1", "kind": "Loss"}], "nodes": 71.0})",
      "s");
  ASSERT_EQ(scenario.faults.size(), 1U);
  EXPECT_EQ(scenario.faults[0].place.node, 70);
  EXPECT_EQ(scenario.faults[0].place.rail, 3);
  EXPECT_EQ(scenario.faults[0].direction, Direction::tx);
  EXPECT_EQ(scenario.faults[0].value, 1e-4);
}

TEST(Scenario, BadClusterFieldsAreNamedWithTheirLine) {
  for (const auto& [json, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"{\n\"rails\": 2,\n\"node\": 3\n}", R"(s.json:3: unknown field "node")"},
           {"{\n\"nodes\": 0\n}", R"(s.json:2: "nodes" must be a whole number from 1 to 32768, not 0)"},
           {R"({"nodes": -3})", "must be a whole number"},
           {R"({"nodes": 2.5})", "must be a whole number"},
           {R"({"nodes": "48"})", "must be a whole number"},
           {R"({"nodes": [48]})", R"("nodes" cannot be a list)"},
           {R"({"nodes": 32768, "rails": 16})", "limit of 262144 links"},
           {R"({"noise": 3})", "from 0 to 0.2, not 3"},
           {R"({"noise": 1e999})", "not valid JSON"},
           {R"({"gpus": null})", "must be true or false"},
           {R"({"network": "token-ring"})", "use one of infiniband, roce"},
           {"{\"seed\": 1,\n\"seed\": 2}", R"(s.json:2: "seed" is given twice)"},
           {R"({"link_spread": 1.5})", "from 0 to 0.5, not 1.5"},
           {R"({"leaves_per_rail": 2})", "from 3 to"},
           {R"({"adaptive_routing": true, "destination_routing": true})", "choose one of"},
           {R"({"isolated_rails": true, "faults": [{"kind": "down", "spine": "spine1"}]})", "spine0-0 to spine7-15"},
           {R"({"nodes": 9999, "nodes_per_leaf": 1, "uplinks_per_leaf": 64,
                "faults": [{"kind": "down", "spine": "spine1"}]})",
            "limited to fabrics of 1048576 uplinks"},
           {R"({"faults": {}})", "must be a list"},
           {R"({"faults": [3]})", "each fault is an object"},
           {"{\n\"nodes\": 4,\n}", "s.json:3: not valid JSON"},
           {"[]", "a scenario is a JSON object"},
           {"", "s.json:1: not valid JSON"},
       }) {
    EXPECT_THAT(scenario_refusal(json), HasSubstr(message)) << json;
  }
}

TEST(Scenario, BadFaultsAreNamedWithTheirLine) {
  for (const auto& [fault, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"kind": "gremlin"})", R"(unknown kind "gremlin"; use one of loss, slow)"},
           {R"({"link": "n0:mlx5_0:1"})", R"(needs a "kind")"},
           {R"({"kind": "down"})", "needs exactly one place"},
           {R"({"kind": "down", "all": true, "rail": 1})", "needs exactly one place"},
           {R"({"kind": "down", "host": "n1", "rail": 1})", "has one place"},
           {R"({"kind": "down", "link": "n48:mlx5_0:1"})", "this scenario has n0:mlx5_0:1 to n47:mlx5_7:1"},
           {R"({"kind": "down", "link": "n1:mlx5_8:1"})", "there is no link"},
           {R"({"kind": "down", "link": "n1:mlx5_0:2"})", "there is no link"},
           {R"({"kind": "down", "link": "n1:mlx5_0:1", "value": 1})", R"(unknown field "value")"},
           {R"({"kind": "freeze", "host": "node3"})", "there is no host"},
           {R"({"kind": "switch", "switch": "leaf0-3", "value": 0.5})", "leaf0-0 to leaf7-2"},
           {R"({"kind": "rail", "rail": 8, "value": 0.5})", "from 0 to 7, not 8"},
           {R"({"kind": "down", "uplink": "leaf0-0/16"})", "leaf0-0/0 to leaf7-2/15"},
           {R"({"kind": "down", "uplink": "leaf0-0"})", "there is no uplink"},
           {R"({"kind": "down", "spine": "spine16"})", "spine0 to spine15"},
           {R"({"kind": "mtu", "uplink": "leaf0-0/1"})", R"(unknown field "uplink")"},
           {R"({"kind": "missing", "link": "n0:mlx5_0:1", "at": 1})", R"(unknown field "at")"},
           {R"({"kind": "fabric"})", R"(needs a "value")"},
           {R"({"kind": "fabric", "value": 80})", "to 1, not 80"},
           {R"({"kind": "slow", "host": "n1", "direction": "up", "value": 0.5})", "use one of tx, rx, both"},
           {R"({"kind": "pair", "host": "n1", "with": "n1", "value": 0.5})", "another host"},
           {R"({"kind": "swap", "link": "n1:mlx5_0:1", "with": "n2:mlx5_1:1"})", "on one host"},
           {R"({"kind": "gid-index", "all": true, "value": 1})", R"(needs "network": "roce")"},
           {R"({"kind": "\u001b[2J"})", R"(\x1)"},
       }) {
    EXPECT_THAT(fault_refusal(fault), testing::AllOf(testing::StartsWith("s.json:2: "), HasSubstr(message))) << fault;
  }
}

TEST(Scenario, HugeInputIsRefused) {
  std::string faults = R"({"kind": "fabric", "value": 1})";
  for (int count = 0; count < 1000; ++count) {
    faults += R"(, {"kind": "fabric", "value": 1})";
  }
  EXPECT_THAT(fault_refusal(faults), HasSubstr("limit of 1000 faults"));
  EXPECT_THAT(scenario_refusal(std::string(2 * mebibyte, ' ')), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(fault_refusal(std::string(100000, '[')), HasSubstr("each fault is an object"));
}

TEST(Scenario, AFileSavedOnWindowsReadsLikeACleanOne) {
  const ScratchFolder folder;
  const auto file = folder.write("s.json", "\xEF\xBB\xBF{\r\n\"nodes\": 5\r\n}\r\n");
  EXPECT_EQ(parse_scenario(read_scenario_text(file), "s.json").nodes, 5);
}

TEST(Scenario, TheManualNamesEveryKind) {
  const std::string manual = read_text(source_path("docs/simulator.md"), mebibyte);
  for (const FaultKind& kind : fault_kinds()) {
    EXPECT_NE(manual.find("| `" + std::string(kind.name) + "` |"), std::string::npos) << kind.name;
  }
}

}  // namespace
}  // namespace fabric_probe::sim
