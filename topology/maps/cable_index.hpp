#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/fabric_map.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

struct MappedEnd {
  SwitchPort far_end;
  bool of_whole_host = false;  // the map places the host, and says nothing of this port
  std::vector<PlanLabel> labels;
};

/// Finds a port in a map, which must outlive it.
class CableIndex {
 public:
  explicit CableIndex(const FabricMap& map);

  /// By GUID, else by host and device, else by host. `lone_host`: cables that name no host are this one's.
  std::optional<MappedEnd> find(std::string_view host, const PortInventory& port, bool lone_host) const;

 private:
  using Cables = std::span<const Cable* const>;

  Cables cables_of(std::string_view host) const;
  std::optional<MappedEnd> find_by_guid(const PortInventory& port) const;
  std::optional<MappedEnd> find_endpoint(std::string_view name) const;

  std::unordered_map<std::uint64_t, const Cable*> by_guid_;
  std::unordered_map<std::string, std::vector<const Cable*>> by_host_;  // in lower case
  std::unordered_map<std::string, std::string> full_names_;             // by first label; empty where several share it
};

}  // namespace fabric_probe
