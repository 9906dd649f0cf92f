#include "probes/sim/fault_kinds.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "probes/sim/scenario_fields.hpp"

namespace fabric_probe::sim {
namespace {

constexpr std::string_view anywhere = "link host switch rail all";
constexpr std::string_view on_any_cable = "link host switch rail uplink spine all";
constexpr std::string_view in_hosts = "link host rail all";
constexpr ValueRange share_left{1e-6, 1};
constexpr ValueRange probability{0, 1};
constexpr ValueRange port_gbps{1, 800};
constexpr ValueRange pcie_speed{2.5, 64, 16};

template <typename Change>
void each_direction(Port& port, const Fault& fault, Change change) {
  if (fault.direction != Direction::rx) {
    change(port.tx);
  }
  if (fault.direction != Direction::tx) {
    change(port.rx);
  }
}

/// A link's or host's fault lies in its cables; a wider one lies in the switches.
template <typename Change>
void each_channel(Port& port, const Fault& fault, Change change) {
  if (fault.place.within_a_host() || fault.direction != Direction::both) {
    each_direction(port, fault, change);
  } else {
    change(port.beyond);
  }
}

/// What the kinds that act on any cable do to one direction of it.
void harm(Channel& channel, const Fault& fault) {
  const std::string_view kind = fault.kind->name;
  if (kind == "loss") {
    channel.loss = 1 - (1 - channel.loss) * (1 - fault.value * (1 - fault.spared));
  } else if (kind == "blackhole") {
    channel.loss = 1;
  } else if (kind == "latency") {
    channel.delay += Micros{fault.value * (1 - fault.spared)};
  } else {
    channel.share = std::min(channel.share, fault.value + (1 - fault.value) * fault.spared);
  }
}

void harm_channels(Host& /*host*/, Port& port, const Fault& fault) {
  each_channel(port, fault, [&](Channel& channel) { harm(channel, fault); });
}

void take_down(Host& /*host*/, Port& port, const Fault& fault) {
  if (fault.late) {
    port.flaps.push_back({fault.at, Seconds{std::numeric_limits<double>::infinity()}});
  } else {
    port.down = true;
  }
}

std::optional<Seconds> onset_of(const Fault& fault) {
  return fault.late ? std::optional{fault.at} : std::nullopt;
}

void slow_gpu_path(Host& /*host*/, Port& port, const Fault& fault) {
  each_direction(port, fault, [&](Channel& channel) { channel.gpu_share = std::min(channel.gpu_share, fault.value); });
}

void silence(Host& host, Port& /*port*/, const Fault& fault) {
  host.silent_from = fault.earlier ? Seconds{-std::numeric_limits<double>::infinity()} : fault.at;
  host.crashes = fault.kind->name == "crash";
}

void flap(Host& /*host*/, Port& port, const Fault& fault) {
  if (fault.earlier) {
    ++port.earlier_flaps;
  } else {
    port.flaps.push_back({fault.at, Seconds{fault.value}});
  }
}

void drift(Host& host, Port& port, const Fault& fault) {
  port.other_firmware |= fault.name == "firmware";
  host.other_driver |= fault.name == "driver";
  host.other_kernel |= fault.name == "kernel";
}

HopState& hop_named(Port& port, const Fault& fault) {
  return port.hops[static_cast<int>(fault.hop)];
}

int whole_value(const Fault& fault) {
  return static_cast<int>(fault.value);
}

template <bool Qos::* Setting, bool Value>
void set_qos(Host& /*host*/, Port& port, const Fault& /*fault*/) {
  port.qos.*Setting = Value;
}

template <auto Setting>
void set_qos_value(Host& /*host*/, Port& port, const Fault& fault) {
  port.qos.*Setting = static_cast<std::remove_reference_t<decltype(port.qos.*Setting)>>(fault.value);
}

constexpr auto kind_table = std::to_array<FaultKind>({
    // Cables and switches.
    {"loss", on_any_cable, "direction uneven reach", probability, harm_channels},
    {"slow", on_any_cable, "direction uneven reach", share_left, harm_channels},
    {"switch", "switch", "uneven reach", share_left, harm_channels},
    {"rail", "rail", "uneven reach", share_left, harm_channels},
    {"fabric", "all", "uneven reach", share_left, harm_channels},
    {"rate", anywhere, "", port_gbps, [](Host&, Port& port, const Fault& fault) { port.rate = {fault.value}; }},
    {"down", on_any_cable, "reach", {}, take_down},
    {"bit-errors", "link", "", probability,
     [](Host&, Port& port, const Fault& fault) {
       port.rx.loss = fault.value;
       port.counts_damage = true;
     }},
    {"dim-lane", "link", "", ValueRange{0.1, 20, 5},
     [](Host&, Port& port, const Fault& fault) {
       port.dim_lane_db = fault.value;
       port.dim_since = onset_of(fault);
     }},
    {"blackhole", on_any_cable, "direction reach", {}, harm_channels},
    {"latency", on_any_cable, "direction uneven reach", ValueRange{0, 1e4}, harm_channels},
    {"corrupt", "link host", "direction", {},
     [](Host&, Port& port, const Fault& fault) {
       each_direction(port, fault, [](Channel& channel) { channel.corrupts = true; });
     }},
    {"flap", anywhere, "at earlier", ValueRange{0.001, 1e6, 1}, flap},
    {"pair", "link host switch", "with direction", share_left,
     [](Host&, Port& port, const Fault&) { port.in_slow_pair = true; }},
    {"congestion", "switch rail all", "", share_left,
     [](Host&, Port& port, const Fault& fault) { port.share_under_load = fault.value; }},
    {"intermittent", "link", "direction chance", share_left,
     [](Host&, Port& port, const Fault& fault) {
       port.intermittent_chance = fault.chance;
       each_direction(port, fault, [&](Channel& channel) { channel.intermittent_share = fault.value; });
     }},
    {"swap", "link", "with", {}, [](Host&, Port&, const Fault&) {}},  // Fabric moves the cables

    // Inside a host.
    {"gpu-path", in_hosts, "direction", share_left, slow_gpu_path},
    {"gpu-slot", in_hosts, "", share_left,
     [](Host&, Port& port, const Fault& fault) { port.gpu_slot_share = fault.value; }},
    {"acs", in_hosts, "", ValueRange{0, 1, 0.4},
     [](Host& host, Port& port, const Fault& fault) {
       port.acs_redirect = true;
       slow_gpu_path(host, port, fault);
     }},
    {"no-gpudirect", "host all", "", {}, [](Host& host, Port&, const Fault&) { host.gpudirect = false; }},
    {"pcie-speed", in_hosts, "hop", pcie_speed,
     [](Host&, Port& port, const Fault& fault) { hop_named(port, fault).trained_speed = fault.value; }},
    {"pcie-width", in_hosts, "hop", ValueRange{1, 16, 8, true},
     [](Host&, Port& port, const Fault& fault) { hop_named(port, fault).trained_lanes = whole_value(fault); }},
    {"pcie-errors", in_hosts, "hop", ValueRange{0, 1e6, 20},
     [](Host&, Port& port, const Fault& fault) {
       hop_named(port, fault).errors_per_s = fault.value;
       hop_named(port, fault).errors_since = onset_of(fault);
     }},
    {"missing", "link", "", {}, [](Host&, Port& port, const Fault&) { port.missing = true; }},
    {"freeze", "host", "at earlier", {}, silence},
    {"crash", "host", "at earlier", {}, silence},

    // Configuration.
    {"mtu", anywhere, "", ValueRange{256, mtu_bytes - 1, 1024, true},
     [](Host&, Port& port, const Fault& fault) { port.largest_packet_bytes = whole_value(fault); }},
    {"pkey", anywhere, "", ValueRange{1, 0x7ffe, 5, true},
     [](Host&, Port& port, const Fault& fault) {
       port.pkey = static_cast<std::uint16_t>(0x8000 | whole_value(fault));
     }},
    {"gid-index", "host all", "", ValueRange{0, 255, {}, true},
     [](Host& host, Port&, const Fault& fault) {
       host.nccl_settings["NCCL_IB_GID_INDEX"] = std::to_string(whole_value(fault));
     },
     "", true},
    {"memlock", "host all", "", ValueRange{0, 1e15, 65536, true},
     [](Host& host, Port&, const Fault& fault) { host.memlock_limit_bytes = static_cast<std::uint64_t>(fault.value); }},
    {"qp-exhausted", in_hosts, "", {}, [](Host&, Port& port, const Fault&) { port.qps_exhausted = true; }},
    {"nccl", "host all", "name text", {},
     [](Host& host, Port&, const Fault& fault) { host.nccl_settings[fault.name] = fault.text; }},
    {"drift", "host all", "name", {}, drift, "firmware driver kernel"},

    // RoCE's flow control.
    {"no-pfc", in_hosts, "", {}, set_qos<&Qos::pfc, false>, "", true},
    {"no-ecn", in_hosts, "", {}, set_qos<&Qos::ecn, false>, "", true},
    {"trust-pcp", in_hosts, "", {}, set_qos<&Qos::trusts_dscp, false>, "", true},
    {"traffic-class", in_hosts, "", ValueRange{0, 255, 0, true}, set_qos_value<&Qos::traffic_class>, "", true},
    {"switch-no-pfc", anywhere, "", {}, set_qos<&Qos::switch_pfc, false>, "", true},
    {"switch-no-ecn", anywhere, "", {}, set_qos<&Qos::switch_marks, false>, "", true},
    {"switch-remarks", anywhere, "", {}, set_qos<&Qos::switch_remarks, true>, "", true},
    {"slow-drain", in_hosts, "", share_left, set_qos_value<&Qos::drained_share>, "", true},
    {"pause-storm", "link host", "", ValueRange{0.01, 0.99, 0.9}, set_qos_value<&Qos::storm_share>, "", true},
    {"no-headroom", in_hosts, "", probability, set_qos_value<&Qos::discarded_share>, "", true},

    // Oddities of healthy clusters.
    {"adapter", "host", "", port_gbps,
     [](Host&, Port& port, const Fault& fault) { port.rate = port.adapter_rate = {fault.value}; }},
    {"uncabled", "link rail", "", {},
     [](Host&, Port& port, const Fault&) {
       port.down = true;
       port.cabled = false;
     }},
    {"busy", anywhere, "", ValueRange{0, 0.99, 0.5},
     [](Host&, Port& port, const Fault& fault) { port.busy_share = fault.value; }},
    {"bad-sample", "link host", "", share_left,
     [](Host&, Port& port, const Fault& fault) { port.first_flow_share = fault.value; }},
    {"old-slot", in_hosts, "", pcie_speed,
     [](Host&, Port& port, const Fault& fault) { port.hops[static_cast<int>(Hop::adapter)].slot_speed = fault.value; }},
    {"gpu-idle", in_hosts, "", {}, [](Host&, Port& port, const Fault&) { port.gpu_idle = true; }},
    {"pkey-index", anywhere, "", ValueRange{1, 127, 1, true},
     [](Host&, Port& port, const Fault& fault) { port.pkey_index = whole_value(fault); }},
    {"gid-moved", in_hosts, "", ValueRange{4, 255, 7, true},
     [](Host&, Port& port, const Fault& fault) { port.routable_gid_index = whole_value(fault); }, "", true},
    {"no-counters", in_hosts, "", {}, [](Host&, Port& port, const Fault&) { port.has_counters = false; }},
    {"no-pma", in_hosts, "", {}, [](Host&, Port& port, const Fault&) { port.port_counters_readable = false; }},
    {"counters-stuck", in_hosts, "", {}, [](Host&, Port& port, const Fault&) { port.counters_stuck = true; }},
    {"counters-reset", in_hosts, "at", {},
     [](Host&, Port& port, const Fault& fault) { port.counters_reset_at = fault.at; }},
});

}  // namespace

std::span<const FaultKind> fault_kinds() {
  return kind_table;
}

void apply_to_uplink(Uplink& uplink, const Fault& fault) {
  if (fault.kind->name == "down") {
    uplink.down = true;
    return;
  }
  // A flow enters a spine by one cable and leaves by another, and the spine's own fault costs it once.
  const bool inside_spine = !fault.place.uplink && fault.direction == Direction::both;
  if (fault.direction != Direction::rx && !inside_spine) {
    harm(uplink.tx, fault);
  }
  if (fault.direction != Direction::tx) {
    harm(uplink.rx, fault);
  }
}

bool precedes_the_run(const FaultKind& kind) {
  return lists(
      "swap missing gid-index nccl drift adapter uncabled bad-sample old-slot gpu-idle pkey-index gid-moved "
      "counters-stuck no-pfc no-ecn trust-pcp traffic-class pause-storm",
      kind.name);
}

}  // namespace fabric_probe::sim
