#pragma once

#include <span>
#include <string>
#include <vector>

#include "diagnosis/inquiry.hpp"

// Phrases that findings share.

namespace fabric_probe {

/// "when sending", "when receiving" or "in both directions".
std::string when_going(Direction direction);
/// "n1:mlx5_0:1 -> n2:mlx5_0:1", with GPUs where they were used.
std::string name_flow(const RunRecord& record, const FlowPlan& plan);
std::string name_links(const RunRecord& record, std::span<const LinkIndex> links);
/// "n7:mlx5_3:1", "switch leaf3-0", "the uplinks of switch leaf3-0".
std::string name_part(const Inquiry& inquiry, const Part& part);

enum class FlowFigure { rate, latency };

/// One line for each flow, retests first and only the first few: its figure or failure, and the counters that moved.
void add_flow_evidence(const Inquiry& inquiry, std::vector<FlowIndex> flows, Finding& finding,
                       FlowFigure figure = FlowFigure::rate);

/// What to look at for a hardware fault in this place.
std::string hardware_next_step(const Inquiry& inquiry, const LinkGroup& group);

}  // namespace fabric_probe
