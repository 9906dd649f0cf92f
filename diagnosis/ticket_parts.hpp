#pragma once

#include <string_view>
#include <vector>

#include "record/decisions.hpp"
#include "record/repair_list.hpp"

namespace fabric_probe {

/// The switch link, the switch or the missing devices that go by this name. A missing device is named by its finding's
/// `part`, which several hosts may share, by "HOST:PART", or by its host.
std::vector<TicketPart> parts_named(const RunResult& result, std::string_view name);

/// The ids of the parts that faults and suspects name, as parts_named() takes them.
std::vector<std::string> blamed_parts(const RunResult& result);

/// A return needs a hardware fault in this very part, confirmed on measured hardware.
ReturnDecision decide_part_return(const RunResult& result, const TicketPart& part);

}  // namespace fabric_probe
