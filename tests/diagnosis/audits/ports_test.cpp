#include "tests/diagnosis/audits/audit_checks.hpp"

namespace fabric_probe {
namespace {

TEST(HostAudit, HealthyNodesGiveNoFindingAndNoGap) {
  RecordBuilder built(6, 4);
  built.map_leaves(3);
  const Baseline baseline = built.approve();
  EXPECT_EQ(audit_findings(built) + audit_findings(built, &baseline) + audit_gaps(built), "");
}

TEST(HostAudit, ANodeLostBeforeDiscoveryIsNotMissingItsDevices) {
  RecordBuilder built(3, 2);
  const Baseline baseline = built.approve();
  built.record.header.thresholds.expected_ports = 2;
  built.clear_node(1);
  built.record.snapshots.clear();
  built.record.end.reset();
  EXPECT_EQ(audit_findings(built, &baseline), "");
}

TEST(HostAudit, EmptyAndImportedRunsAreLeftAlone) {
  RecordBuilder built(0, 0);
  EXPECT_EQ(audit_findings(built), "");
  built.record.header.source = Source::imported;
  built.record.header.thresholds.expected_ports = 8;
  built.record.nodes = {{.host = "a", .ports = {{}}}};
  built.record.links = {{}};
  EXPECT_EQ(audit_findings(built) + audit_gaps(built), "");
}

TEST(DownPorts, APortThatIsUpOnTheOnlyPeerNodeIsDownAndNamesItsGpu) {
  RecordBuilder built(2, 2);
  built.set_state(1, 0, PortState::down);
  const Blame blame = sole_audit_blame(built, "fault down link");
  EXPECT_EQ(blame.culprits, std::vector{built.link(1, 0)});
  EXPECT_THAT(blame.finding.summary, HasSubstr("GPU 0000:14:00.0"));
}

TEST(DownPorts, APortWaitingForASubnetManagerIsConfiguration) {
  RecordBuilder built(3, 2);
  built.set_state(1, 0, PortState::init);
  EXPECT_EQ(sole_audit_blame(built, "fault down link").finding.cause_class, CauseClass::config);
}

TEST(DownPorts, ACabledPortThatNothingExpectsIsStillSuspect) {
  RecordBuilder built(1, 2);
  built.set_state(0, 0, PortState::init);
  EXPECT_EQ(sole_audit_blame(built, "suspect down link").finding.cause_class, CauseClass::config);
}

TEST(DownPorts, APortThatFellAndStayedDownIsNotAlsoFlapping) {
  RecordBuilder built(3, 2);
  built.port_snapshot(2, 1, Moment::end).state = PortState::down;
  built.counter(2, 1, Moment::end, "link_downed").count = 1;
  EXPECT_THAT(sole_audit_blame(built, "fault down link").finding.summary, HasSubstr("during the run"));
}

TEST(DownPorts, ADeadLeafBlamesNoHostEvenWhenItHoldsMostOfTheRail) {
  RecordBuilder built(6, 2);
  built.map_leaves(4);
  for (int node = 0; node < 4; ++node) {
    built.set_state(node, 1, PortState::down);
  }
  const Blame blame = sole_audit_blame(built, "fault down switch");
  EXPECT_EQ(blame.finding.part, "leaf1-0");
  EXPECT_TRUE(blame.culprits.empty());
  EXPECT_EQ(blame.affected.size(), 4U);
}

TEST(DownPorts, PortsUncabledOnEveryNodeAreOneNoteUnlessSomethingExpectsThem) {
  RecordBuilder built(4, 3);
  const Baseline baseline = built.approve();
  for (int node = 0; node < 4; ++node) {
    built.set_state(node, 2, PortState::down);
  }
  EXPECT_TRUE(sole_audit_blame(built, "note down fabric").culprits.empty());
  sole_audit_blame(built, "fault down rail", &baseline);
  built.record.header.thresholds.expected_ports = 2;
  sole_audit_blame(built, "note down fabric");
  built.record.header.thresholds.expected_ports = 3;
  sole_audit_blame(built, "fault down rail");
}

TEST(DownPorts, AWholeRailThatTheMapShowsCabledIsOneFault) {
  for (const int nodes_per_leaf : {2, 6}) {
    RecordBuilder built(6, 3);
    built.map_leaves(nodes_per_leaf);
    for (int node = 0; node < 6; ++node) {
      built.set_state(node, 2, PortState::down);
    }
    const Blame blame = sole_audit_blame(built, "fault down rail");
    EXPECT_TRUE(blame.culprits.empty());
    EXPECT_THAT(blame.finding.evidence, testing::Contains(HasSubstr("the fabric map shows it cabled")));
  }
}

TEST(DownPorts, AMapOfWholeHostsExpectsNoParticularPort) {
  RecordBuilder built(4, 2);
  for (Link& link : built.record.links) {
    link.switch_port = SwitchPort{"leaf"};
  }
  for (int node = 0; node < 4; ++node) {
    built.set_state(node, 1, PortState::down);
  }
  sole_audit_blame(built, "note down fabric");
}

TEST(DownPorts, OneNodeWithASparePortCabledAccusesNoOther) {
  RecordBuilder built(4, 2);
  for (int node = 1; node < 4; ++node) {
    built.set_state(node, 1, PortState::down);
  }
  sole_audit_blame(built, "note down fabric");
}

TEST(MissingDevices, AnAdapterThatPeerNodesHaveIsOneFindingNamingTheAdapter) {
  RecordBuilder built(3, 4);
  built.remove_adapter(1, 2);
  const Finding finding = sole_audit_blame(built, "fault missing-device node").finding;
  EXPECT_EQ(finding.hosts, std::vector<std::string>{"n1"});
  EXPECT_EQ(finding.part, to_text(RecordBuilder::adapter_pci(2)));
  EXPECT_THAT(finding.summary, HasSubstr("GPU " + to_text(RecordBuilder::gpu_pci(2))));
}

TEST(MissingDevices, TheBaselineFindsItOnALoneRenamedNode) {
  RecordBuilder built(1, 2);
  const Baseline baseline = built.approve();
  built.node(0).host = "pod-7";
  built.remove_adapter(0, 0);
  EXPECT_EQ(sole_audit_blame(built, "fault missing-device node", &baseline).finding.part,
            to_text(RecordBuilder::adapter_pci(0)));
}

TEST(MissingDevices, AGpuThatFellOffTheBus) {
  RecordBuilder built(2, 4);
  built.node(0).gpus.pop_back();
  EXPECT_THAT(sole_audit_blame(built, "fault missing-device node").finding.summary, HasSubstr("n0: GPU 0000:44:00.0"));
}

TEST(MissingDevices, ANodeWithNoRdmaPortAmongNodesThatHaveThem) {
  RecordBuilder built(3, 1);
  built.remove_adapter(2, 0);
  EXPECT_EQ(sole_audit_blame(built, "fault missing-device node").finding.hosts, std::vector<std::string>{"n2"});
}

TEST(MissingDevices, FewerPortsThanConfiguredOnEveryNodeIsOneFinding) {
  RecordBuilder built(3, 2);
  built.record.header.thresholds.expected_ports = 4;
  EXPECT_TRUE(sole_audit_blame(built, "fault missing-device fabric").finding.hosts.empty());
}

TEST(MissingDevices, HalfSizeMachinesInTheSameJobLackNothing) {
  RecordBuilder built(5, 4);
  for (const int node : {3, 4}) {
    built.remove_adapter(node, 3);
    built.remove_adapter(node, 2);
    built.node(node).gpus.resize(2);
  }
  EXPECT_EQ(audit_findings(built), "");
}

TEST(MissingDevices, APortThatWasFilteredOutIsNotMissing) {
  RecordBuilder built(3, 2);
  const Baseline baseline = built.approve();
  built.port(0, 1).use = PortUse::not_selected;
  built.record.links.erase(built.record.links.begin() + built.link(0, 1));
  EXPECT_EQ(audit_findings(built, &baseline), "");
}

void set_rates_of_node(RecordBuilder& built, int node, double gbps) {
  for (int rail = 0; rail < std::ssize(built.node(node).ports); ++rail) {
    built.set_rate(node, rail, gbps);
  }
}

TEST(PortRates, OnePortBelowItsPeers) {
  RecordBuilder built(2, 2);
  built.set_rate(0, 1, 200);
  const Blame blame = sole_audit_blame(built, "fault low-rate link");
  EXPECT_EQ(blame.finding.summary, "n0:mlx5_1:1 trained at 200 Gb/s instead of 400");
  EXPECT_EQ(blame.culprits, std::vector{built.link(0, 1)});
}

TEST(PortRates, EveryPortBelowTheBaselineOrTheExpectedRateIsOneFabricFinding) {
  RecordBuilder built(4, 2);
  const Baseline baseline = built.approve();
  for (int node = 0; node < 4; ++node) {
    set_rates_of_node(built, node, 100);
  }
  EXPECT_EQ(audit_findings(built), "");
  EXPECT_EQ(sole_audit_blame(built, "fault low-rate fabric", &baseline).affected.size(), 8U);
  built.record.header.thresholds.expected_rate = Gbps{200};
  sole_audit_blame(built, "fault low-rate fabric");
}

TEST(PortRates, AWholeGpuRailBelowTheOtherRails) {
  RecordBuilder built(3, 4);
  for (int node = 0; node < 3; ++node) {
    built.set_rate(node, 2, 200);
  }
  EXPECT_EQ(sole_audit_blame(built, "fault low-rate rail").finding.part, "rail 2");
}

TEST(PortRates, AFewWholeNodesAtALowerRateAreFaulty) {
  RecordBuilder built(8, 4);
  set_rates_of_node(built, 4, 200);
  sole_audit_blame(built, "fault low-rate node");
  set_rates_of_node(built, 5, 200);
  EXPECT_THAT(audit_findings(built),
              testing::MatchesRegex("fault low-rate node: node n4[^\n]*\nfault low-rate node: node n5[^\n]*\n"));
}

TEST(PortRates, ALargeShareOfNodesAtALowerRateIsOneSuspectUntilApproved) {
  for (const auto& [nodes, low] : {std::pair(2, 1), {6, 2}, {12, 6}, {12, 8}}) {
    RecordBuilder built(nodes, 4);
    for (int node = 0; node < low; ++node) {
      set_rates_of_node(built, node, 200);
    }
    EXPECT_EQ(std::ssize(sole_audit_blame(built, "suspect low-rate node").finding.hosts), low);
    const Baseline baseline = built.approve();
    EXPECT_EQ(audit_findings(built, &baseline), "");
    built.set_rate(0, 0, 100);
    EXPECT_THAT(sole_audit_blame(built, "fault low-rate link", &baseline).finding.summary,
                HasSubstr("100 Gb/s instead of 200"));
  }
}

TEST(PortRates, NodesWithOtherGpusAreNoPeers) {
  RecordBuilder built(12, 2);
  for (const int node : {3, 4}) {
    set_rates_of_node(built, node, 200);
    built.gpu(node, 0).model = built.gpu(node, 1).model = "A100";
  }
  EXPECT_EQ(audit_findings(built), "");
}

TEST(PortRates, AnotherModelIsNoPeer) {
  RecordBuilder built(4, 2);
  set_rates_of_node(built, 3, 200);
  built.port(3, 0).model = built.port(3, 1).model = "ConnectX-6";
  EXPECT_EQ(audit_findings(built), "");
}

TEST(PortRates, TwoLowPortsAmongManySinglePortNodesAreNoClass) {
  RecordBuilder built(16, 1);
  built.set_rate(3, 0, 200);
  built.set_rate(9, 0, 200);
  EXPECT_EQ(audit_hosts(built.record, nullptr).blames.size(), 2U);
}

TEST(PortRates, ASoftwareDeviceHasNoRateToJudge) {
  RecordBuilder built(3, 1);
  built.record.header.thresholds.expected_rate = Gbps{400};
  built.set_rate(0, 0, 2.5);
  built.port(0, 0).software = true;
  EXPECT_EQ(audit_findings(built), "");
}

void flap_in_flow(RecordBuilder& built, int node, int rail, double at_s) {
  CounterValue& link_downed = built.counter(node, rail, Moment::end, "link_downed");
  ++link_downed.count;
  built.record.flows.push_back({.plan = {.sender = {built.link(node, rail)}, .receiver = {built.link(0, rail)}},
                                .started = Seconds{at_s},
                                .sender_counters = CounterSet{{link_downed.counter, 1}}});
}

TEST(Flaps, DownAndUpDuringTheRun) {
  RecordBuilder built(4, 2);
  flap_in_flow(built, 2, 1, 3.5);
  const Blame blame = sole_audit_blame(built, "fault flapping link");
  EXPECT_EQ(blame.culprits, std::vector{built.link(2, 1)});
  EXPECT_THAT(blame.finding.evidence[0], HasSubstr("3.5 s"));
}

TEST(Flaps, TheSameMomentOnManyHostsIsTheSwitchWithOrWithoutAMap) {
  RecordBuilder built(8, 2);
  for (const int node : {1, 2, 5}) {
    flap_in_flow(built, node, 0, 2);
  }
  EXPECT_TRUE(sole_audit_blame(built, "fault flapping switch").culprits.empty());
  built.map_leaves(8);
  EXPECT_EQ(sole_audit_blame(built, "fault flapping switch").finding.part, "leaf0-0");
}

TEST(Flaps, DifferentMomentsAreDifferentCables) {
  RecordBuilder built(8, 2);
  for (const int node : {1, 2, 5}) {
    flap_in_flow(built, node, 0, 10.0 * node);
  }
  EXPECT_EQ(audit_hosts(built.record, nullptr).blames.size(), 3U);
}

TEST(Flaps, OneBetweenRunsShowsItsAgeAndExpires) {
  RecordBuilder built(3, 2);
  built.counter(1, 0, Moment::start, "link_downed").count = built.counter(1, 0, Moment::end, "link_downed").count = 3;
  EXPECT_EQ(audit_findings(built), "") << "a count alone dates from bring-up";
  RunHeader& header = built.record.header;
  header.earlier_ports = {{built.port(1, 0).guid, "boot-of-n1", 1, header.started - std::chrono::hours{5}}};
  EXPECT_THAT(sole_audit_blame(built, "suspect flapping link").finding.summary,
              HasSubstr("2 times since the run of 5 hours"));
  header.earlier_ports[0].seen = header.started - std::chrono::days{3};
  EXPECT_THAT(sole_audit_blame(built, "note flapping link").finding.summary, HasSubstr("3 days"));
  header.earlier_ports[0].seen = header.started - std::chrono::days{8};
  EXPECT_EQ(audit_findings(built), "");
}

TEST(Flaps, ARebootOrAClearedCounterIsNoEvent) {
  RecordBuilder built(3, 2);
  built.counter(1, 0, Moment::start, "link_downed").count = 3;
  built.counter(1, 0, Moment::end, "link_downed").count = 1;
  built.record.header.earlier_ports = {{built.port(1, 0).guid, "an-earlier-boot", 0, built.record.header.started}};
  EXPECT_EQ(audit_findings(built), "");
  EXPECT_EQ(audit_gaps(built), "counter link_downed of mlx5_0:1 on n1: reset during the run\n");
}

TEST(Cabling, TwoSwappedCablesSeenFromSubnetsAreOneFinding) {
  RecordBuilder built(4, 4);
  std::swap(built.record.links[built.link(2, 0)].rail, built.record.links[built.link(2, 3)].rail);
  EXPECT_EQ(sole_audit_blame(built, "fault miscabled node").culprits,
            (std::vector{built.link(2, 0), built.link(2, 3)}));
}

TEST(Cabling, TwoSwappedCablesSeenFromTheMapAreOneFinding) {
  RecordBuilder built(3, 2);
  built.map_leaves(3);
  std::swap(built.record.links[built.link(1, 0)].switch_port, built.record.links[built.link(1, 1)].switch_port);
  EXPECT_EQ(sole_audit_blame(built, "fault miscabled node").culprits,
            (std::vector{built.link(1, 0), built.link(1, 1)}));
}

TEST(Cabling, TwoNodesThatDisagreeAreBothNamed) {
  RecordBuilder built(2, 2);
  std::swap(built.record.links[built.link(1, 0)].rail, built.record.links[built.link(1, 1)].rail);
  EXPECT_EQ(sole_audit_blame(built, "fault miscabled path").finding.hosts, (std::vector<std::string>{"n0", "n1"}));
}

TEST(Cabling, AFabricWithOneLeafPerRackHasNoWrongLeaf) {
  RecordBuilder built(8, 2);
  for (Link& link : built.record.links) {
    link.switch_port = {"rack" + std::to_string(link.node / 4)};
  }
  EXPECT_EQ(audit_findings(built), "");
}

}  // namespace
}  // namespace fabric_probe
