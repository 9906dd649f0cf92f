#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/fabric_map.hpp"

// Switches that nobody named all call themselves the same. So a map's cables and a port's neighbour carry the
// switch's GUID or MAC address after its name, "leaf1 [0x0002c903007b78b0]", and a link keeps it only where the name
// alone would not do.

namespace fabric_probe {

/// "0x0002c903007b78b0".
std::string guid_text(std::uint64_t guid);

/// The id alone stands in for an empty name. An id that is neither a GUID nor a MAC address is left out.
std::string identified_switch(std::string_view name, std::string_view id);

/// With the GUID, where the end has one.
std::string identified_switch(const SwitchLinkEnd& end);

/// 0 where the name carries none.
std::uint64_t guid_in_name(std::string_view switch_name);

struct SwitchIdentity {
  std::string_view name;
  std::string_view id;  // empty where there is none
};
SwitchIdentity identity_of(std::string_view switch_name);

/// Finds a switch as another source names it: by its id, or else by a name that only one switch has. Letter case aside,
/// "leaf1" is the switch that calls itself "MF0;leaf1:MQM9700/U1".
class SwitchNames {
 public:
  void add(const std::string& switch_name);
  /// The name as it was added.
  std::optional<std::string> find(std::string_view switch_name) const;

 private:
  std::unordered_map<std::string, std::string> by_id_;
  std::unordered_map<std::string, std::vector<std::string>> by_name_;  // two at most, which is one too many
};

/// Drops the id from each name that only one switch has.
void shorten_switch_names(std::span<SwitchPort* const> far_ends);

/// The far end as people read it, without the id.
SwitchPort without_id(SwitchPort far_end);

/// False where only the leaf is known.
inline bool names_a_port(const SwitchPort& far_end) {
  return far_end.port || !far_end.port_name.empty();
}

}  // namespace fabric_probe
