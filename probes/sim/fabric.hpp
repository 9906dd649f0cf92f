#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probes/sim/scenario.hpp"
#include "probes/sim/wiring.hpp"

// The hidden truth of a simulation. Nothing outside probes/sim may read it.

namespace fabric_probe::sim {

inline constexpr int mtu_bytes = 4096;
inline constexpr int usual_gid_index = 3;

/// One direction of a cable, or the switches beyond it.
struct Channel {
  double share = 1;  // of its bandwidth that is left
  double loss = 0;
  Micros delay{0};
  double gpu_share = 1;
  double intermittent_share = 1;
  bool corrupts = false;
};

/// A cable between switches. `tx` is upward.
struct Uplink {
  Channel tx;
  Channel rx;
  bool down = false;  // routing avoids it
};

/// How one direction of a healthy port lastingly differs from the ideal. Faults come on top.
struct Trait {
  float link_share = 1;
  float gpu_share = 1;     // of the GPU beside it
  float socket_share = 1;  // of host memory
  float wait_factor = 1;   // on the mean of congestion ticks
};

struct HopState {
  double slot_speed = 0;  // GT/s that the upper end can do; 0: as fast as the lower end
  double trained_speed = 0;
  int trained_lanes = 16;
  double errors_per_s = 0;
  std::optional<Seconds> errors_since;  // absent: since the host started
};

struct Flap {
  Seconds at{0};
  Seconds down_for{0};
};

/// The QoS of a RoCE port and of its switch port. A healthy fabric is lossless on priority 3, with ECN.
struct Qos {
  std::uint8_t traffic_class = 106;  // that the driver forces; 0 leaves it to the job
  bool trusts_dscp = true;
  bool pfc = true;
  bool ecn = true;
  bool switch_pfc = true;
  bool switch_marks = true;
  bool switch_remarks = false;  // it delivers everything with DSCP 0
  double drained_share = 1;     // of what arrives, that the host takes
  double storm_share = 0;       // of all time, for which the adapter takes nothing
  double discarded_share = 0;   // for lack of headroom
};

/// Everything that a fault can change about a port.
struct Port {
  Gbps adapter_rate;
  Gbps rate;  // as trained
  Channel tx;
  Channel rx;
  Channel beyond;  // costs a flow once, even where both of its ends have it
  Trait sending;
  Trait receiving;
  Qos qos;
  double share_under_load = 1;
  double first_flow_share = 1;
  double intermittent_chance = 0;
  double busy_share = 0;
  double gpu_slot_share = 1;
  double dim_lane_db = 0;  // light lost on one incoming lane
  std::optional<Seconds> dim_since;
  std::array<HopState, 3> hops;  // by Hop
  std::vector<Flap> flaps;
  std::optional<Seconds> counters_reset_at;
  int earlier_flaps = 0;
  int largest_packet_bytes = mtu_bytes;
  int routable_gid_index = usual_gid_index;
  int pkey_index = 0;
  std::uint16_t pkey = 0xffff;
  bool down = false;
  bool cabled = true;
  bool missing = false;
  bool counts_damage = false;  // what it loses on the way in shows in its own error counters
  bool in_slow_pair = false;
  bool acs_redirect = false;
  bool gpu_idle = false;
  bool qps_exhausted = false;
  bool has_counters = true;
  bool port_counters_readable = true;
  bool counters_stuck = false;
  bool other_firmware = false;
};

struct Host {
  std::map<std::string, std::string> nccl_settings;
  std::optional<std::uint64_t> memlock_limit_bytes;
  std::optional<Seconds> silent_from;
  bool crashes = false;  // rather than freezes: its QPs go too
  bool gpudirect = true;
  bool other_driver = false;
  bool other_kernel = false;
};

/// node * rails + rail.
using PortId = std::uint32_t;

class Fabric {
 public:
  explicit Fabric(Scenario scenario);

  /// Lets the faults begin that are due by this time since the first flow.
  void advance_to(Seconds time);

  const Scenario& scenario() const { return scenario_; }
  PortId port_count() const { return static_cast<PortId>(ports_.size()); }
  PortId id_of(int node, int rail) const { return static_cast<PortId>(node * scenario_.rails + rail); }
  int node_of(PortId id) const { return static_cast<int>(id) / scenario_.rails; }
  int position_of(PortId id) const { return static_cast<int>(id) % scenario_.rails; }
  /// The rail that its cable goes to.
  int rail_of(PortId id) const { return cabled_rails_[id]; }
  /// Numbered over all rails.
  int leaf_of(PortId id) const { return rail_of(id) * scenario_.leaves_per_rail + leaf_in_rail(id); }
  int leaf_in_rail(PortId id) const { return seat_of(id) / scenario_.nodes_per_leaf; }
  /// See `seats_of`.
  int seat_of(PortId id) const { return seats_[node_of(id)]; }

  const Port& port(PortId id) const { return ports_[id]; }
  const Host& host(int node) const { return hosts_[node]; }

  const Wiring& wiring() const { return wiring_; }
  const Uplink& cable(CableId id) const;
  const Channel& channel(Leg leg) const { return leg.upward ? cable(leg.cable).tx : cable(leg.cable).rx; }
  bool has_faulty_uplink(SwitchId lower) const { return !uplinks_[lower].empty(); }
  bool has_faulty_core_cable() const { return has_faulty_core_cable_; }
  bool has_cable_down() const { return has_cable_down_; }
  /// What the length of the leaf's uplinks adds.
  Micros uplink_delay(int leaf) const { return uplink_delays_[leaf]; }

  /// What slow pairs leave to a flow.
  double pair_share(PortId sender, PortId receiver) const;
  /// The first moment in [from, to] at which the port is down. Times count from the first flow.
  std::optional<Seconds> down_during(PortId id, Seconds from, Seconds to) const;

  /// The adapter's and GPU's PCIe generation, which suits the adapter's rate.
  PcieLink device_link(PortId id) const;
  PcieLink slot_link(PortId id, Hop hop) const;
  PcieLink trained_link(PortId id, Hop hop) const;
  /// The first of the ports under the same PCIe switch.
  PortId pcie_switch_of(PortId id) const;
  Distance distance(int gpu_position, int port_position) const;
  int socket_of(int position) const { return position * 2 / scenario_.rails; }

 private:
  bool holds(const Place& place, PortId id) const;
  void draw_traits();
  void apply(std::size_t fault_index);
  void apply_between_switches(std::size_t fault_index);
  void apply_to_cable(CableId id, const Fault& fault);
  /// The fault as one of its ports feels it; absent where it does not reach that port.
  std::optional<Fault> felt_at(std::size_t fault_index, std::uint64_t port) const;

  Scenario scenario_;
  Wiring wiring_;
  std::vector<Host> hosts_;
  std::vector<Port> ports_;
  std::vector<int> cabled_rails_;
  std::vector<int> seats_;
  std::vector<std::vector<Uplink>> uplinks_;  // by lower switch; empty where all are healthy
  bool has_faulty_core_cable_ = false;
  bool has_cable_down_ = false;
  std::vector<Micros> uplink_delays_;
  std::vector<Fault> slow_pairs_;
  std::vector<std::size_t> faults_to_come_;  // the next is last
};

inline constexpr std::uint64_t first_guid = 0xa088'c203'0010'0000;

constexpr std::uint64_t guid_of(PortId id) {
  return first_guid + id;
}

}  // namespace fabric_probe::sim
