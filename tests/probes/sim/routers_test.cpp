#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "tests/probes/sim/test_rig.hpp"

namespace fabric_probe::sim {
namespace {

/// Four leaves of four nodes and four uplinks, on one RoCE rail.
class RoutedRig : public TestRig {
 public:
  explicit RoutedRig(const std::string& more = "", const std::string& faults = "")
      : TestRig(R"("nodes": 16, "rails": 1, "nodes_per_leaf": 4, "noise": 0, "network": "roce", )" + more +
                R"("faults": [)" + faults + "]") {}

  std::vector<Trace> trace(NodeIndex from, NodeIndex to, const std::vector<std::uint32_t>& labels,
                           Seconds limit = Seconds{5}, bool check_hashing = false) {
    TraceRequest request{.limit = limit};
    for (const std::uint32_t label : labels) {
      request.queries.push_back({0, inventory(to).ports[0].gids.back().gid, label, check_hashing});
    }
    const Seconds before = simulation().cluster().now();
    const auto reply = simulation().cluster().exchange({{from, request}}, limit + Seconds{1}).front();
    took = simulation().cluster().now() - before;
    return std::get<std::vector<Trace>>(reply.value());
  }

  /// The ids of the cables whose ports answered; "?" for a silent hop.
  std::vector<std::string> cables(NodeIndex from, NodeIndex to, std::uint32_t label) {
    const std::vector<RouteHop> hops = trace(from, to, {label}).front().hops;
    std::vector<std::string> ids;
    for (std::size_t hop = 1; hop < hops.size(); ++hop) {
      ids.emplace_back("?");
      for (const SwitchLink& link : simulation().fabric_map().switch_links) {
        if (link.one_end.address == hops[hop].address || link.other_end.address == hops[hop].address) {
          ids.back() = link.id + (link.other_end.address == hops[hop].address ? " up" : " down");
        }
      }
    }
    return ids;
  }

  bool crosses(NodeIndex from, NodeIndex to, std::uint32_t label, const std::string& leg) {
    return std::ranges::count(cables(from, to, label), leg) > 0;
  }

  bool loses(NodeIndex from, NodeIndex to, std::uint32_t label) {
    const FlowSample sample = run({.from = from, .to = to, .label = label, .one_route = true});
    return count_named(*sample.sender_counters, "packet_seq_err") > 0;
  }

  Seconds took{0};
};

TEST(SimulatedRouters, TheMapListsEachUplinkWithTheTwoHostsOfASubnet) {
  RoutedRig rig;
  const auto& links = rig.simulation().fabric_map().switch_links;
  ASSERT_EQ(links.size(), 16U);
  EXPECT_EQ(links[6].id, "leaf0-1/2");
  EXPECT_EQ(to_text(links[6].one_end) + " " + links[6].one_end.address, "leaf0-1:p12 100.64.0.12");
  EXPECT_EQ(to_text(links[6].other_end) + " " + links[6].other_end.address, "spine2:p2 100.64.0.13");
  EXPECT_TRUE(RoutedRig(R"("fabric_map": false,)").simulation().fabric_map().switch_links.empty());
}

TEST(SimulatedRouters, NoTwoCablesShareASwitchPort) {
  for (const std::string isolated : {"true", "false"}) {
    TestRig rig(R"("nodes": 20, "rails": 2, "nodes_per_leaf": 4, "cables_per_spine": 2, "leaves_per_pod": 2,
                   "isolated_rails": )" +
                isolated);
    const FabricMap& map = rig.simulation().fabric_map();
    std::set<std::string> ports;
    for (const Cable& cable : map.cables) {
      ports.insert(to_text(cable.far_end));
    }
    for (const SwitchLink& link : map.switch_links) {
      ports.insert({to_text(link.one_end), to_text(link.other_end)});
    }
    EXPECT_EQ(ports.size(), map.cables.size() + 2 * map.switch_links.size());
  }
}

TEST(SimulatedRouters, APinnedFlowLosesPacketsExactlyWhereItsTraceCrossesTheBadCable) {
  struct Case {
    std::string fabric;
    std::string uplink;
    std::string direction;
  };
  for (const Case& each : {Case{"", "leaf0-0/2", "tx"}, Case{R"("cables_per_spine": 2,)", "leaf0-2/3", "rx"},
                           Case{R"("leaves_per_pod": 2,)", "pod1-spine2/1", "rx"}}) {
    RoutedRig rig(each.fabric, R"({"kind": "loss", "value": 1e-4, "uplink": ")" + each.uplink + R"(", "direction": ")" +
                                   each.direction + R"("})");
    int lossy = 0;
    for (std::uint32_t label = 1; label <= 40; ++label) {
      const bool loses = rig.loses(0, 8, label);
      EXPECT_EQ(rig.crosses(0, 8, label, each.uplink + (each.direction == "tx" ? " up" : " down")), loses);
      lossy += loses ? 1 : 0;
    }
    EXPECT_GT(lossy, 0) << each.uplink;
    EXPECT_LT(lossy, 20) << each.uplink;
  }
}

TEST(SimulatedRouters, APathHasNoneThreeOrFiveRouters) {
  RoutedRig rig(R"("leaves_per_pod": 2,)");
  EXPECT_EQ(rig.trace(0, 1, {1})[0].hops.size(), 0U);
  EXPECT_EQ(rig.trace(0, 8, {1})[0].hops.size(), 5U);
  EXPECT_EQ(rig.trace(0, 4, {1})[0].hops.size(), 3U);
  EXPECT_LT(rig.took, Seconds{0.02});
}

TEST(SimulatedRouters, ABlackHoleKillsTheFlowsWhoseAcknowledgementsCrossIt) {
  RoutedRig healthy;
  RoutedRig rig("", R"({"kind": "blackhole", "uplink": "leaf0-0/1", "direction": "rx"})");
  int failures = 0;
  for (std::uint32_t label = 1; label <= 30; ++label) {
    const bool fails = rig.run({.from = 0, .to = 4, .label = label, .one_route = true}).failure.has_value();
    EXPECT_EQ(fails, healthy.crosses(4, 0, label, "leaf0-0/1 down")) << label;
    EXPECT_EQ(fails, rig.cables(4, 0, label).back() == "?") << label;
    failures += fails ? 1 : 0;
  }
  EXPECT_GT(failures, 0);
}

TEST(SimulatedRouters, TheLastLeafAnswersSixTimesAndThenOnceASecond) {
  const auto whole = [](const std::vector<Trace>& traces) {
    return std::ranges::count_if(traces, [](const Trace& trace) { return trace.hops.at(2).answered(); });
  };
  RoutedRig rig;
  EXPECT_EQ(whole(rig.trace(0, 4, {1, 2, 3, 4, 5, 6, 7, 8}, Seconds{0.5})), 5) << "one answer gave the path's length";
  EXPECT_LT(rig.took, Seconds{0.05}) << "nothing is waited for in vain";
  EXPECT_EQ(whole(rig.trace(0, 4, {6, 7, 8})), 3);
  EXPECT_NEAR(rig.took.count(), 3, 0.1);
}

TEST(SimulatedRouters, SilentAndUnnumberedRoutersHideTheCable) {
  EXPECT_EQ(RoutedRig(R"("silent_routers": "all",)").trace(0, 4, {1})[0].hops, std::vector<RouteHop>(3));
  EXPECT_THAT(RoutedRig(R"("silent_routers": "spines",)").cables(0, 4, 1),
              testing::ElementsAre("?", testing::StartsWith("leaf0-1/")));
  for (const bool named : {false, true}) {
    RoutedRig rig(std::string(R"("unnumbered": true, "cables_per_spine": 4,)") +
                  (named ? R"("port_names": true,)" : ""));
    std::set<std::string> answers;
    for (const Trace& trace : rig.trace(0, 4, {1, 2, 3, 4, 5})) {
      answers.insert(trace.hops[1].address + trace.hops[1].port_name);
    }
    EXPECT_EQ(answers.size() > 1, named);
  }
}

TEST(SimulatedRouters, ALeafThatAnswersFromItsExitNamesOneCableForEveryRoute) {
  RoutedRig rig(R"("answer_from_exit": true,)");
  std::set<std::string> up;
  std::set<std::string> down;
  for (std::uint32_t label = 1; label <= 10; ++label) {
    const auto cables = rig.cables(0, 4, label);
    up.insert(cables.front());
    down.insert(cables.back());
  }
  EXPECT_GT(up.size(), 1U);
  EXPECT_EQ(down.size(), 1U);
}

TEST(SimulatedRouters, TheCheckSeesQueuePairHashingAndSprayingButNotAdaptiveRouting) {
  const auto outcome = [](const std::string& field) {
    return RoutedRig(R"("uplinks_per_leaf": 64, ")" + field + R"(": true,)")
        .trace(0, 4, {1}, Seconds{1}, true)[0]
        .outcome;
  };
  EXPECT_EQ(outcome("hash_queue_pair"), TraceOutcome::hashes_queue_pair);
  EXPECT_EQ(outcome("spraying"), TraceOutcome::varies);
  EXPECT_EQ(outcome("adaptive_routing"), TraceOutcome::traced);
}

TEST(SimulatedRouters, InfinibandCannotBeTraced) {
  TestRig rig(R"("nodes": 2)");
  EXPECT_EQ(rig.simulation().node(0).trace({{RouteQuery{}}})[0].outcome, TraceOutcome::unavailable);
}

}  // namespace
}  // namespace fabric_probe::sim
