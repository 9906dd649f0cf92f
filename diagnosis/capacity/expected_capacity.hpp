#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "diagnosis/capacity/leaf_loads.hpp"

namespace fabric_probe {

enum class CapacitySource { unknown, flag, map, baseline, like_leaves, own_hosts };

/// What a leaf's uplinks should be able to carry together, each way.
struct ExpectedCapacity {
  CapacitySource source = CapacitySource::unknown;
  Gbps rate;
  std::size_t cables = 1;  // over which flows are hashed
};

/// The cables that the map lists above each leaf.
class MappedUplinks {
 public:
  MappedUplinks(const RunRecord& record, const LeafLoads& loads);

  const std::vector<const SwitchLink*>& of(std::uint32_t leaf) const { return cables_[leaf]; }
  /// The map shows that no one spine joins the two, so that a narrower tier may lie between them.
  bool are_far_apart(std::uint32_t leaf, std::uint32_t other) const;

 private:
  std::vector<std::vector<const SwitchLink*>> cables_;
  std::vector<std::set<std::string_view>> spines_;
};

/// By leaf: the strictest of the flag, the map and the baseline, or else what like leaves carried.
std::vector<ExpectedCapacity> expected_capacities(const Inquiry& inquiry, const LeafLoads& loads,
                                                  const MappedUplinks& uplinks);
/// By leaf: that share of what the job's ports on it can do. The leaf may have more hosts, and so more uplinks.
std::vector<ExpectedCapacity> capacities_for_hosts(const LeafLoads& loads, double share, CapacitySource source);

/// The fewest cables that this many flows, each hashed to one, occupy in all but one round in a thousand.
std::size_t fewest_cables_in_use(std::size_t flows, std::size_t cables);

}  // namespace fabric_probe
