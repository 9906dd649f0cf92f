#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/fabric_map.hpp"

namespace fabric_probe {

inline constexpr std::uint64_t highest_ib_port = 255;

struct DiscoveredEnd {
  bool is_adapter = false;
  std::uint64_t node_guid = 0;
  int port = 0;
  std::uint64_t port_guid = 0;  // 0 where this mention leaves it out
};

/// ibnetdiscover mentions each cable from both ends, and either mention may be all that a file has.
class DiscoveredCables {
 public:
  /// The first description of a node stands. It must outlive this object.
  void describe(std::uint64_t node_guid, std::string_view description);
  void connect(const DiscoveredEnd& one, const DiscoveredEnd& other);

  /// One for each adapter port, in the order of the file.
  std::vector<Cable> cables() const;

 private:
  void add(const DiscoveredEnd& adapter, const DiscoveredEnd& far_end);
  std::string_view description_of(std::uint64_t node_guid) const;

  std::unordered_map<std::uint64_t, std::string_view> descriptions_;
  std::vector<std::pair<DiscoveredEnd, DiscoveredEnd>> ends_;
  std::map<std::pair<std::uint64_t, int>, std::size_t> index_of_adapter_port_;
};

}  // namespace fabric_probe
