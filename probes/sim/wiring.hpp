#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "probes/sim/scenario.hpp"
#include "record/fabric_map.hpp"

namespace fabric_probe::sim {

inline constexpr int first_host_port = 6;

/// The leaves of all rails, then the spines, then the core switches.
using SwitchId = int;

/// A cable between switches: one of the lower switch's uplinks.
struct CableId {
  SwitchId lower = 0;
  int number = 0;
};

/// One direction of such a cable.
struct Leg {
  CableId cable;
  bool upward = true;
};

/// Which switch is cabled to which, and what switches and ports are called. A plane is the spines of the same number in
/// every pod, with the core switches that join them.
class Wiring {
 public:
  explicit Wiring(const Scenario& scenario);

  int leaf_count() const { return leaves_; }
  int planes() const { return planes_; }
  /// The switches that have uplinks come first.
  int lower_switch_count() const { return pods_ > 1 ? leaves_ + spines_ : leaves_; }
  int switch_count() const;
  bool is_leaf(SwitchId id) const { return id < leaves_; }
  int uplink_count(SwitchId lower) const { return is_leaf(lower) ? uplinks_per_leaf_ : uplinks_per_spine_; }

  int pod_of(SwitchId leaf) const { return leaf % leaves_per_rail_ / leaves_per_pod_; }
  SwitchId spine_at(int rail, int pod, int plane) const;
  SwitchId spine_above(SwitchId leaf, int plane) const {
    return spine_at(leaf / leaves_per_rail_, pod_of(leaf), plane);
  }
  /// From a pod's first spine to another of that pod.
  SwitchId in_plane(SwitchId first_spine, int plane) const { return first_spine + plane * pods_; }
  SwitchId upper_of(CableId cable) const;

  std::size_t cable_count() const;
  std::size_t index_of(CableId cable) const;
  /// Twice as many as cables.
  std::size_t index_of(Leg leg) const { return index_of(leg.cable) * 2 + (leg.upward ? 0 : 1); }

  std::string name_of(SwitchId id) const;
  /// As a fabric map lists it. The lower switch is `one_end`.
  SwitchLink link_of(CableId cable) const;
  /// In the order of `index_of`.
  std::vector<SwitchLink> links() const;

  /// The port at which the leg ends.
  int port_number_at_end(Leg leg) const;
  std::string address_at_end(Leg leg) const;
  std::string loopback_address(SwitchId id) const;
  /// The leaf's address towards its hosts.
  std::string gateway_address(SwitchId leaf) const;

 private:
  SwitchLinkEnd end_of(Leg leg) const;

  int leaves_per_rail_;
  int leaves_per_pod_;
  int uplinks_per_leaf_;
  int uplinks_per_spine_;
  int cables_per_spine_;
  int first_uplink_port_;
  bool isolated_rails_;
  bool routed_;
  bool numbered_;
  bool named_ports_;
  Gbps rate_;
  int rails_;
  int pods_;
  int planes_;
  int leaves_;
  int spines_;
};

/// "swp33".
std::string router_port_name(int number);

}  // namespace fabric_probe::sim
