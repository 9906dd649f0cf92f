#pragma once

#include <string>
#include <string_view>

// A Slurm block is a group of nodes, on GB200 an NVLink rack, whose links may end on any number of switches. It stands
// where a link's switch would, under a name that says what it is, so that saved runs keep the difference too.

namespace fabric_probe {

inline constexpr std::string_view block_prefix = "block ";

inline bool is_slurm_block(std::string_view place) {
  return place.starts_with(block_prefix);
}

/// "switch leaf1" or "block rack1".
inline std::string switch_or_block(std::string_view place) {
  return std::string(is_slurm_block(place) ? "" : "switch ").append(place);
}

}  // namespace fabric_probe
