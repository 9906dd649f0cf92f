#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

using RouterIndex = std::uint32_t;
inline constexpr RouterIndex no_router = std::numeric_limits<RouterIndex>::max();

/// Which addresses, names and hosts belong to one switch, going by the map and the traces. The record must outlive it.
class Routers {
 public:
  Routers() = default;
  explicit Routers(const RunRecord& record);

  std::size_t count() const { return parents_.size(); }
  RouterIndex leaf_of(LinkIndex link) const { return parents_[link]; }
  /// `no_router` for what neither the map nor a trace has.
  RouterIndex with_address(std::string_view address) const;
  RouterIndex named(std::string_view name) const;
  /// Empty where no map names it.
  std::string_view name_of(RouterIndex router) const { return names_[router]; }
  /// Its name, or else one of its addresses.
  std::string_view label_of(RouterIndex router) const {
    return names_[router].empty() ? addresses_[router] : names_[router];
  }

  /// The other address of this port's subnet. Absent unless the traces show that the fabric gives each cable a subnet
  /// of two addresses, and that routers answer from the port that a packet came in by.
  std::optional<std::string> across_the_cable(std::string_view address) const;

 private:
  /// A /31 or /127 uses both its addresses, and a /30 or /126 the middle two.
  enum class CableSubnet { unknown, two_addresses, four_addresses };

  static std::optional<std::string> other_address(std::string_view address, CableSubnet subnet);
  static CableSubnet infer_cable_subnet(const RunRecord& record);

  RouterIndex add();
  RouterIndex add_name(std::string_view name);
  RouterIndex add_address(std::string_view address);
  RouterIndex root_of(RouterIndex router);
  void join(RouterIndex one, RouterIndex other);
  void learn_from(const TracedRoute& route);

  CableSubnet cable_subnet_ = CableSubnet::unknown;
  std::vector<RouterIndex> parents_;  // the first are the links' leaves. Once built, each is its root
  std::vector<std::string_view> names_;
  std::vector<std::string_view> addresses_;
  std::unordered_map<std::string_view, RouterIndex> by_name_;
  std::unordered_map<std::string, RouterIndex> by_address_;
  std::unordered_map<std::string_view, RouterIndex> upstream_of_;                            // by a port's address
  std::map<std::pair<std::string_view, std::string_view>, RouterIndex> across_named_ports_;  // by switch and port
};

}  // namespace fabric_probe
