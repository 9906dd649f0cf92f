#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "record/physical.hpp"
#include "record/run_record.hpp"

// Looking up one link. Each call searches the whole record; a pointer is null where the run has no such reading.

namespace fabric_probe {

std::optional<LinkIndex> link_with_id(const RunRecord& record, std::string_view id);

const NodeSnapshot* saved_node_snapshot(const RunRecord& record, LinkIndex link, Moment moment);
const PortSnapshot* saved_port_snapshot(const RunRecord& record, LinkIndex link, Moment moment);
/// The latest reading of its transceiver or cable.
const ModuleReading* saved_module(const RunRecord& record, LinkIndex link);

/// The findings whose cause lies in this link, worst first, notes aside.
std::vector<const Finding*> findings_against(const RunResult& result, std::string_view id);

/// Transmit waits, CNPs or ECN marks rose at either end.
bool shows_congestion(const FlowSample& flow);

}  // namespace fabric_probe
