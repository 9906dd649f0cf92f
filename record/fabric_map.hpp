#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fabric_probe {

struct SwitchPort {
  std::string switch_name;
  std::optional<int> port;  // some maps give only the leaf
};

/// "leaf3-0:p13".
inline std::string to_text(const SwitchPort& where) {
  return where.port ? where.switch_name + ":p" + std::to_string(*where.port) : where.switch_name;
}

struct Cable {
  std::uint64_t port_guid = 0;
  SwitchPort far_end;
};

/// Where each adapter port is plugged in. Empty where the user gave no map.
struct FabricMap {
  std::vector<Cable> cables;
};

}  // namespace fabric_probe
