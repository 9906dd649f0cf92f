#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class FabricMapOption : public ProgramFixture {
 protected:
  FabricMapOption() {
    std::string plan = "host,device,switch,switch_port\n";
    for (int link = 0; link < 8; ++link) {
      plan += fmt::format("n{0},mlx5_{1},tor{1},2{0}\n", link / 2, link % 2);
    }
    scratch.write("plan.csv", plan);
    scratch.write("hosts.conf",
                  "SwitchName=su0 Nodes=n[0-7]\nSwitchName=su1 Nodes=n[8-15]\nSwitchName=su2 Nodes=n[16-23]\n");
    scratch.write("ports.txt",
                  "CA 2 1 0x0000000000000011 4x NDR - SW 1 13 0x00000000000000a1 ( 'x1 mlx5_0' - 'leaf1' )\n");
  }

  ProgramOutcome probe_with_map_of_hosts(const std::string& faults) const {
    scratch.write("units.json", R"({"nodes": 24, "rails": 4, "nodes_per_leaf": 8, "faults": [)" + faults + "]}");
    return program({"--per-link", "--simulate", "units.json", "--fabric-map", "hosts.conf", "--format", "json"});
  }
};

TEST_F(FabricMapOption, NamesTheSwitchPortInAProbeAndInItsPlan) {
  const ProgramOutcome run = program(simulating(lossy_link) + Words{"--fabric-map", "plan.csv"});
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.out, HasSubstr("The far end of n1:mlx5_0:1 is tor0:p21."));
  EXPECT_THAT(program(simulating() + Words{"--fabric-map", "plan.csv", "--dry-run"}).out, HasSubstr("tor1:p23"));
}

TEST_F(FabricMapOption, NamesTheSwitchesOfASavedRunThatHadNone) {
  ASSERT_EQ(program(simulating() + Words{"--fabric-map", "none", "--out", "run"}).code, 0);
  EXPECT_THAT(program({"report", "run"}).out, Not(HasSubstr(":p")));
  scratch.write("etc/site.conf", "[probe]\nfabric-map = ../plan.csv\n");
  EXPECT_THAT(program({"report", "run", "--config", "etc/site.conf"}).out, HasSubstr("tor0:p22"));
}

TEST_F(FabricMapOption, NamesImportedEndpoints) {
  scratch.write("pairs.csv",
                "src,dst,gbps\nn0:mlx5_0,n1:mlx5_0,390\nn1:mlx5_0,n9:mlx5_0,390\nn9:mlx5_0,n0:mlx5_0,390\n");
  const ProgramOutcome run = program({"report", "--pairs", "pairs.csv", "--fabric-map", "plan.csv"});
  EXPECT_THAT(run.out, HasSubstr("tor0:p21"));
  EXPECT_THAT(run.err, HasSubstr("has no cable for n9:mlx5_0"));
}

TEST_F(FabricMapOption, MapOfAnotherFabricSaysSoAndFailsNothing) {
  const ProgramOutcome run = program(simulating() + Words{"--fabric-map", "ports.txt"});
  EXPECT_EQ(run.code, 0);
  EXPECT_THAT(run.err, HasSubstr("matches none of the links"));
}

TEST_F(FabricMapOption, UnreadableMapExits64BeforeAnyProbing) {
  scratch.write("cut.txt", contents("ports.txt").substr(0, 60));
  const ProgramOutcome run = program(simulating() + Words{"--fabric-map", "cut.txt", "--out", "run"});
  EXPECT_EQ(run.code, 64);
  EXPECT_THAT(run.err, HasSubstr("cut.txt:1: the map is truncated"));
  EXPECT_FALSE(exists("run"));
  EXPECT_EQ(program({"topology", "--node-name-map", "ports.txt"}).code, 64);
}

TEST_F(FabricMapOption, TopologyListsCablesOnAMachineWithNoAdapter) {
  scratch.write("sys/class/empty", "");
  scratch.write("names", "0xa1 \"rack 4\"\n");
  const ProgramOutcome run = program(
      {"topology", "--sysfs", "sys", "--fabric-map", "ports.txt", "--node-name-map", "names", "--format", "json"});
  EXPECT_EQ(run.code, 0);
  EXPECT_THAT(run.out, AllOf(HasSubstr(R"("port_guid": "0x0000000000000011")"), HasSubstr(R"("switch": "rack 4")"),
                             HasSubstr(R"("switch_port": 13)")));
}

TEST_F(FabricMapOption, TopologyShowsEachLocalPortsFarEnd) {
  scratch.write("node.xml", R"(<system version="1"><cpu numaid="0"><pci busid="0000:03:00.0" class="0x020700">
      <nic><net name="mlx5_0" port="1" guid="0x11" speed="400000"/></nic></pci></cpu></system>)");
  scratch.write("plan.csv", "guid,switch,switch_port\n0x11,leaf1,13\n");
  EXPECT_THAT(program({"topology", "--from", "node.xml", "--fabric-map", "plan.csv"}).out,
              HasSubstr("mlx5_0:1 goes to leaf1:p13"));
}

TEST_F(FabricMapOption, MapOfWholeHostsRaisesNoAlarmAndBlamesNoHostForOneRailsLeaf) {
  EXPECT_EQ(probe_with_map_of_hosts("").code, 0);
  const ProgramOutcome run = probe_with_map_of_hosts(R"({"kind": "switch", "switch": "leaf2-1", "value": 0.7})");
  EXPECT_EQ(occurrences_in(run.out, R"("scope": "switch")"), 1U) << run.out;
  EXPECT_THAT(run.out, Not(HasSubstr(R"("scope": "link")")));
}

TEST_F(FabricMapOption, ASlurmBlockIsNotCalledASwitch) {
  scratch.write("hosts.conf", "BlockName=r0 Nodes=n[0-7]\nBlockName=r1 Nodes=n[8-15]\nBlockName=r2 Nodes=n[16-23]\n");
  EXPECT_EQ(probe_with_map_of_hosts(R"({"kind": "switch", "switch": "leaf2-1", "value": 0.7})").code, 2);
  EXPECT_THAT(program({"report"}).out, AllOf(HasSubstr("block r1 (rail 2) is"), HasSubstr("not a switch"),
                                             Not(HasSubstr("switch block")), Not(HasSubstr("switch r1"))));

  scratch.write("sys/class/empty", "");
  const Words topology{"topology", "--sysfs", "sys", "--fabric-map", "hosts.conf"};
  EXPECT_THAT(program(topology).out, HasSubstr("24 nodes in 3 blocks"));
  EXPECT_THAT(program(topology + Words{"--format", "json"}).out,
              AllOf(HasSubstr(R"("switch": "r1")"), HasSubstr(R"("kind": "block")")));
}

TEST_F(FabricMapOption, ATopologyConfThatSlurmIgnoresGetsAWarning) {
  scratch.write("slurm/topology.conf", "SwitchName=su0 Nodes=n[0-3]\n");
  const Words plan = simulating() + Words{"--fabric-map", "slurm/topology.conf", "--dry-run"};
  EXPECT_THAT(program(plan).err, Not(HasSubstr("topology.yaml")));
  scratch.write("slurm/topology.yaml", "");
  EXPECT_THAT(program(plan).err, HasSubstr("Slurm ignores it"));
}

}  // namespace
}  // namespace fabric_probe
