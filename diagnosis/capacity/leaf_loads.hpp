#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnosis/inquiry.hpp"

namespace fabric_probe {

/// One direction of a leaf's uplinks.
struct UplinkLoad {
  std::vector<FlowIndex> flows;  // of the round in which the most crossed them
  Gbps offered;                  // what those flows' ends can do
  Gbps carried;                  // what they reached
  Gbps most_carried;             // in any round
};

struct LeafLoad {
  std::string name;
  std::vector<LinkIndex> links;    // the job's
  std::array<UplinkLoad, 2> ways;  // up, then down

  Gbps carried() const { return std::max(ways[0].carried, ways[1].carried); }
};

/// What the survey sent between the leaves that the map names, from host memory.
struct LeafLoads {
  LeafLoads(const RunRecord& record, const Layout& layout);

  /// What the flow's two links reached in their best survey flows, with every rail loaded as it is here.
  Gbps demand_of(const FlowPlan& plan) const {
    return std::min(best_sent[plan.sender.link], best_received[plan.receiver.link]);
  }

  std::vector<LeafLoad> leaves;  // by Layout::leaf
  std::vector<Gbps> best_sent;   // by link
  std::vector<Gbps> best_received;
};

/// Notes with each approved link what its leaf's uplinks carried.
void approve_uplink_rates(std::span<const JudgedRun> runs, Baseline& baseline);

}  // namespace fabric_probe
