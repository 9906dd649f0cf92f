#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fabric_probe {

struct SwitchPort {
  std::string switch_name;
  std::optional<int> port;  // some maps give only the leaf
  std::string port_name;    // where the switch names its ports: "Ethernet1/13"
};

/// "leaf3-0:p13".
inline std::string to_text(const SwitchPort& where) {
  if (!where.port_name.empty()) {
    return where.switch_name + ":" + where.port_name;
  }
  return where.port ? where.switch_name + ":p" + std::to_string(*where.port) : where.switch_name;
}

/// A map names the adapter's end by GUID, by host and device, or by host alone.
struct Cable {
  std::uint64_t port_guid = 0;
  SwitchPort far_end;
  std::string host;
  std::string device;
  std::optional<int> port;
};

/// Where each adapter port is plugged in. Empty where the user gave no map.
struct FabricMap {
  std::vector<Cable> cables;
};

}  // namespace fabric_probe
