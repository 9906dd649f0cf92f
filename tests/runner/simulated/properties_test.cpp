#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "diagnosis/diagnose.hpp"
#include "probes/sim/simulation.hpp"
#include "runner/coordinator.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe {
namespace {

int drawn_between(int lowest, int highest) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(lowest, highest + 1));
}

/// A cluster with one link that a test may damage.
struct DrawnCluster {
  int nodes = drawn_between(3, 14);
  int rails = drawn_between(1, 3);
  int nodes_per_leaf = drawn_between(3, 6);
  double noise = drawn_between(1, 8) * 0.001;
  int seed = drawn_between(0, 1'000'000);
  std::string link = fmt::format("n{}:mlx5_{}:1", drawn_between(0, nodes - 1), drawn_between(0, rails - 1));
  std::string kind = *rc::gen::element<std::string>("loss", "slow", "gpu-path");
  std::string direction = *rc::gen::element<std::string>("tx", "rx", "both");

  /// `harm` runs from 0, which is too little to matter, to 100.
  std::string with_fault(int harm) const {
    const double scale = harm / 100.0;
    const double value = kind == "loss" ? 1e-9 * std::pow(1e8, scale) : 1 - 0.002 * std::pow(490, scale);
    std::string json =
        fmt::format(R"({{"nodes": {}, "rails": {}, "nodes_per_leaf": {}, "noise": {}, "seed": {}, "faults": [)"
                    R"({{"kind": "{}", "link": "{}", "direction": "{}", "value": {}}}]}})",
                    nodes, rails, nodes_per_leaf, noise, seed, kind, link, direction, value);
    RC_LOG() << json << "\n";
    return json;
  }
};

/// The same machines under other names, in another rank order.
class RenamedCluster final : public Cluster {
 public:
  RenamedCluster(Cluster& real, unsigned seed) : real_(real), real_index_(real.hosts().size()) {
    std::iota(real_index_.begin(), real_index_.end(), 0);
    std::shuffle(real_index_.begin(), real_index_.end(), std::mt19937(seed));
    for (std::size_t rank = 0; rank < real_index_.size(); ++rank) {
      hosts_.push_back(fmt::format("gpu-{}", (rank * 7 + seed) % 101));
    }
  }

  const std::vector<std::string>& hosts() const override { return hosts_; }
  Seconds now() const override { return real_.now(); }

  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override {
    std::vector<NodeIndex> ranks;
    for (Call& call : calls) {
      ranks.push_back(std::exchange(call.node, real_index_[call.node]));
    }
    auto replies = real_.exchange(std::move(calls), timeout);
    for (std::size_t index = 0; index < replies.size(); ++index) {
      if (auto* inventory = replies[index] ? std::get_if<NodeInventory>(&*replies[index]) : nullptr) {
        inventory->host = hosts_[ranks[index]];
      }
    }
    return replies;
  }

 private:
  Cluster& real_;
  std::vector<NodeIndex> real_index_;
  std::vector<std::string> hosts_;
};

/// The answer by hardware identity, with no names in it.
std::set<std::string> nameless_answer(const RunRecord& record) {
  const RunResult result = diagnose(record);
  RC_LOG() << describe_findings(result);
  std::set<std::string> answer{std::string(name_of(result.verdict))};
  for (const Finding& finding : result.findings) {
    if (!is_congestion_note(finding)) {
      answer.insert(fmt::format("{} {} {} {}", name_of(finding.severity), name_of(finding.code), name_of(finding.scope),
                                finding.direction ? name_of(*finding.direction) : ""));
    }
  }
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (result.links[link].status != LinkStatus::ok) {
      answer.insert(fmt::format("{:x} {}", record.port_of(link).guid, name_of(result.links[link].status)));
    }
  }
  return answer;
}

TEST(SimulatedProperties, RenamingOrReorderingNodesChangesNoVerdict) {
  EXPECT_TRUE(rc::check([] {
    // Another order draws other noise, which may rightly tip a fault that lies on a threshold: so none, or a clear one.
    const std::string scenario = DrawnCluster{}.with_fault(*rc::gen::element(0, 60, 80, 95));
    const JudgedRun plain = simulate_run(scenario);
    Simulation simulation(scenario, "scenario");
    RenamedCluster renamed(simulation.cluster(), drawn_between(0, 1000));
    const RunRecord record =
        run_probe(renamed, plain.record.header, simulation.fabric_map(), [](const RunRecord&, const Progress&) {});
    RC_ASSERT(nameless_answer(record) == nameless_answer(plain.record));
  }));
}

TEST(SimulatedProperties, AWorseFaultNeverGetsAMilderVerdict) {
  EXPECT_TRUE(rc::check([] {
    const DrawnCluster cluster;
    const int milder = drawn_between(0, 90);
    const Verdict before = simulate_run(cluster.with_fault(milder)).result.verdict;
    const Verdict after = simulate_run(cluster.with_fault(drawn_between(milder + 1, 100))).result.verdict;
    RC_ASSERT(after != Verdict::incomplete);
    RC_ASSERT(static_cast<int>(after) >= static_cast<int>(before));
  }));
}

TEST(SimulatedProperties, AFaultyLinksPartnerIsNeverBlamed) {
  EXPECT_TRUE(rc::check([] {
    const DrawnCluster cluster;
    const RunResult result = simulate_run(cluster.with_fault(drawn_between(0, 100))).result;
    RC_LOG() << describe_findings(result);
    for (const LinkResult& link : result.links) {
      RC_ASSERT(link.id == cluster.link || link.status < LinkStatus::suspect);
    }
    for (const Finding& finding : result.findings) {
      RC_ASSERT(finding.links.empty() || finding.links == std::vector{cluster.link});
    }
  }));
}

}  // namespace
}  // namespace fabric_probe
