#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "record/fabric_map.hpp"

namespace fabric_probe {

inline constexpr std::uint64_t highest_ib_port = 255;

struct DiscoveredEnd {
  bool is_adapter = false;
  std::uint64_t node_guid = 0;
  int port = 0;
  std::uint64_t port_guid = 0;   // 0 where this mention leaves it out
  std::string_view description;  // likewise
};

/// "4xNDR".
std::optional<Gbps> discovered_rate(std::string_view width_and_speed);

/// The tools that sweep a fabric mention each cable from both ends, and either mention may be all that a file has.
class DiscoveredCables {
 public:
  /// The first description of a node stands. It must outlive this object.
  void describe(std::uint64_t node_guid, std::string_view description);
  void connect(const DiscoveredEnd& one, const DiscoveredEnd& other, std::optional<Gbps> rate);

  /// A cable for each adapter port, and each switch link once, in the order of the file.
  FabricMap map() const;

 private:
  struct Connection {
    DiscoveredEnd near_end;
    DiscoveredEnd far_end;
    std::optional<Gbps> rate;
  };
  using PortKey = std::tuple<std::uint64_t, std::string_view, int>;

  static PortKey key_of(const DiscoveredEnd& end);
  void add(const Connection& connection);
  std::string_view description_of(const DiscoveredEnd& end) const;
  SwitchLinkEnd switch_end(const DiscoveredEnd& end) const;

  std::unordered_map<std::uint64_t, std::string_view> descriptions_;
  std::vector<Connection> connections_;
  std::map<PortKey, std::size_t> index_of_port_;
};

}  // namespace fabric_probe
