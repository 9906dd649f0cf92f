#pragma once

#include <vector>

#include "diagnosis/blame.hpp"

namespace fabric_probe {

/// By link: its switch port is known to be this very cable's. It is not where the map places only whole hosts, or
/// where the port itself reports another.
std::vector<bool> links_with_sure_far_end(const RunRecord& record);

/// Adds to each finding on a cable where it ends and what that switch port counted, which is the host's transmit
/// direction. Adds notes on switch-side errors that no finding covers and on a map that the ports contradict, and
/// says which far ends could not be asked.
void add_far_end_evidence(const RunRecord& record, std::vector<Blame>& blames, std::vector<Gap>& gaps);

}  // namespace fabric_probe
