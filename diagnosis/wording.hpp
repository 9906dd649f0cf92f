#pragma once

#include <span>
#include <string>
#include <vector>

#include "diagnosis/inquiry.hpp"

// Phrases that the findings share.

namespace fabric_probe {

/// "18.4%".
std::string percent(double share);
/// "when sending", "when receiving" or "in both directions".
std::string when_going(Direction direction);
/// "n1:mlx5_0:1 -> n2:mlx5_0:1", with GPUs where they were used.
std::string name_flow(const RunRecord& record, const FlowPlan& plan);
std::string name_links(const RunRecord& record, std::span<const LinkIndex> links);

/// One line for each flow, retests first and only the first few: its rate or failure, and the counters that moved.
void add_flow_evidence(const Inquiry& inquiry, std::vector<FlowIndex> flows, Finding& finding);

/// What to look at for a hardware fault in this place.
std::string hardware_next_step(const Inquiry& inquiry, const LinkGroup& group);

/// Says which other cause would look the same, where the job's nodes are too few to tell.
void add_alternatives(const Inquiry& inquiry, const LinkGroup& group, Finding& finding);

/// Starts a finding on what lies between two links: the sender first.
Blame blame_pair(const FlowPlan& plan, FindingCode code, CauseClass cause_class, Severity severity);

/// Joins findings that differ only in direction into one for both. Call it before summaries are written.
void join_directions(std::vector<Blame>& blames);

}  // namespace fabric_probe
