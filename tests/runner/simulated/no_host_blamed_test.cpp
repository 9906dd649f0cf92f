#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe {
namespace {

int any_of_the_first(int count) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, count));
}

double any_size(double lowest, double highest) {
  return lowest * std::pow(highest / lowest, any_of_the_first(1001) / 1000.0);
}

std::string any_word(const std::vector<std::string>& words) {
  return words[any_of_the_first(static_cast<int>(words.size()))];
}

/// Each leaf holds at least two nodes: a host that is alone on its leaf cannot be told from that leaf's uplinks.
struct LeafSpineFabric {
  int leaves = 2 + any_of_the_first(3);
  int nodes_per_leaf = 2 + any_of_the_first(3);
  int rails = 1 + any_of_the_first(2);
  int spines = 1 + any_of_the_first(4);
  std::string routing = any_word({R"("network": "roce")", R"("network": "infiniband")", R"("adaptive_routing": true)",
                                  R"("destination_routing": true)"});

  int nodes() const { return leaves * nodes_per_leaf; }

  std::string with(const std::string& faults) const {
    const std::string untidy = any_word({"", R"("link_spread": 0.015, "gpu_spread": 0.03, "latency_spread_us": 0.3, )"
                                             R"("background_loss": 1e-7, "congestion_ticks": 0.008, )"});
    const std::string has_map = any_word({"true", "false"});
    const std::string scattered = any_word({"true", "false"});
    std::string json = fmt::format(
        R"({{"nodes": {}, "rails": {}, "nodes_per_leaf": {}, "uplinks_per_leaf": {}, {}, "fabric_map": {}, )"
        R"("scattered": {}, {}"seed": {}, "faults": [{}]}})",
        nodes(), rails, nodes_per_leaf, spines, routing, has_map, scattered, untidy, any_of_the_first(1'000'000),
        faults);
    RC_LOG() << json << "\n";
    return json;
  }
};

/// The kind, direction and value of a fault, from too small to see to the worst that it can be.
std::string any_harm(const std::vector<std::string>& kinds) {
  const std::string kind = any_word(kinds);
  std::string fields = fmt::format(R"("kind": "{}")", kind);
  if (kind != "down") {
    fields += fmt::format(R"(, "direction": "{}")", any_word({"both", "tx", "rx"}));
  }
  if (kind != "down" && kind != "blackhole") {
    const double value = kind == "loss"      ? any_size(1e-8, 1)
                         : kind == "latency" ? any_size(0.1, 1000)
                                             : 1 - any_size(0.005, 0.99);
    fields += fmt::format(R"(, "value": {:.4g})", value);
  }
  return fields;
}

void assert_no_host_blamed(const std::string& scenario) {
  const RunResult result = simulate_run(scenario).result;
  RC_LOG() << describe_findings(result);
  for (const Finding& finding : result.findings) {
    // A path between named links lies in none of them.
    const bool names_a_link = !finding.links.empty() && (finding.scope != Scope::path || finding.links.size() == 1);
    RC_ASSERT(finding.severity == Severity::note || (!names_a_link && finding.hosts.empty()));
  }
  for (const LinkResult& link : result.links) {
    RC_ASSERT(link.status < LinkStatus::suspect);
  }
}

TEST(NoHostIsBlamed, ForAUniformCauseOfAnySize) {
  EXPECT_TRUE(rc::check([] {
    const LeafSpineFabric fabric;
    const std::string place = any_word({R"("all": true)", R"("rail": 0)"});
    assert_no_host_blamed(fabric.with(fmt::format("{{{}, {}}}", place, any_harm({"loss", "slow", "latency"}))));
  }));
}

TEST(NoHostIsBlamed, ForAnUplinkOrASpine) {
  EXPECT_TRUE(rc::check([] {
    const LeafSpineFabric fabric;
    const int spine = any_of_the_first(fabric.spines);
    const std::string place =
        any_word({fmt::format(R"("uplink": "leaf0-{}/{}")", any_of_the_first(fabric.leaves), spine),
                  fmt::format(R"("spine": "spine{}")", spine)});
    assert_no_host_blamed(
        fabric.with(fmt::format("{{{}, {}}}", place, any_harm({"loss", "slow", "blackhole", "latency", "down"}))));
  }));
}

TEST(NoHostIsBlamed, WhereOnlyLatencyOrTracesShowThatItIsAloneOnItsLeaf) {
  for (const std::string network : {"infiniband", "roce"}) {
    const RunResult result =
        simulate_run(
            fmt::format(
                R"({{"nodes": 9, "rails": 2, "nodes_per_leaf": 4, "uplinks_per_leaf": 4, "adaptive_routing": true, )"
                R"("network": "{}", "fabric_map": false, )"
                R"("faults": [{{"kind": "loss", "uplink": "leaf0-2/1", "direction": "tx", "value": 0.001}}]}})",
                network))
            .result;
    EXPECT_NE(result.verdict, Verdict::healthy);
    for (const Finding& finding : result.findings) {
      EXPECT_TRUE(finding.hosts.empty()) << network << describe_findings(result);
    }
  }
}

TEST(NoHostIsBlamed, WhereAnUplinkMakesBothNodesOfALeafLookLossy) {
  for (int seed = 1; seed <= 100; ++seed) {
    // Each flow counts only a few errors, so the clean ones within the leaf prove little.
    const std::string scenario = fmt::format(
        R"({{"nodes": 6, "rails": 1, "nodes_per_leaf": 2, "uplinks_per_leaf": 3, "link_gbps": 10, "network": "roce", )"
        R"("gpus": false, "silent_routers": "all", "seed": {}, )"
        R"("faults": [{{"kind": "loss", "uplink": "leaf0-0/2", "value": 6e-5}}]}})",
        seed);
    for (const LinkResult& link : simulate_run(scenario).result.links) {
      EXPECT_LT(link.status, LinkStatus::suspect) << link.id << " in " << scenario;
    }
  }
}

TEST(NoHostIsBlamed, ForTheWayBetweenTwoLeaves) {
  EXPECT_TRUE(rc::check([] {
    const LeafSpineFabric fabric;
    const int other = 1 + any_of_the_first(fabric.leaves - 1);
    assert_no_host_blamed(
        fabric.with(fmt::format(R"({{"switch": "leaf0-0", "with": "leaf0-{}", {}}})", other, any_harm({"pair"}))));
  }));
}

struct BadFlows {
  int slow = 0;  // far below the usual 391 Gb/s
  int dead = 0;
};

BadFlows sent_by_first_port_of(int node, const RunRecord& record) {
  BadFlows bad;
  for (const FlowSample& flow : record.flows) {
    const Link& sender = record.links[flow.plan.sender.link];
    const bool judged = flow.plan.purpose == FlowPurpose::survey || flow.plan.purpose == FlowPurpose::retest;
    if (judged && !flow.plan.uses_gpu() && sender.node == static_cast<NodeIndex>(node) && sender.port == 0) {
      bad.slow += flow.measured.throughput && flow.measured.throughput->rate < Gbps{320} ? 1 : 0;
      bad.dead += flow.failure && flow.failure->cause == FailureCause::no_answer ? 1 : 0;
    }
  }
  return bad;
}

TEST(WhatMeasuredBad, NeverReadsOkWhateverTheDeadlineOrIfItsNodeIsLost) {
  EXPECT_TRUE(rc::check([] {
    LeafSpineFabric fabric;
    fabric.spines = fabric.nodes_per_leaf;
    fabric.routing = R"("adaptive_routing": true)";  // so that no healthy flow is slow
    const int node = any_of_the_first(fabric.nodes());
    const std::string link = fmt::format("n{}:mlx5_0:1", node);
    const std::string harm =
        any_word({R"("slow", "value": 0.7)", R"("slow", "value": 0.1)", R"("loss", "value": 0.01)", R"("blackhole")"});
    const std::string crash =
        any_word({"", fmt::format(R"(, {{"kind": "crash", "host": "n{}", "at": {:.2f}}})", node, any_size(0.7, 15))});
    const std::string scenario =
        fabric.with(fmt::format(R"({{"link": "{}", "direction": "tx", "kind": {}}}{})", link, harm, crash));
    const Profile profile = *rc::gen::element(Profile::prejob, Profile::nightly);
    const Seconds deadline{any_size(2.5, 25)};
    RC_LOG() << "--profile " << name_of(profile) << " --deadline " << deadline.count() << "\n";
    const JudgedRun run = simulate_run(scenario, {.settings = {.profile = profile, .deadline = deadline}});
    RC_LOG() << describe_findings(run.result);
    const BadFlows bad = sent_by_first_port_of(node, run.record);
    RC_PRE(bad.slow + bad.dead > 0);
    RC_ASSERT(run.result.verdict != Verdict::healthy);
    const LinkStatus status = std::ranges::find(run.result.links, link, &LinkResult::id)->status;
    RC_ASSERT(status != LinkStatus::ok);
    RC_ASSERT(bad.slow < 3 || status != LinkStatus::untested);
  }));
}

}  // namespace
}  // namespace fabric_probe
