#include "diagnosis/optics/signal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

namespace fabric_probe {
namespace {

// Healthy PAM4 links reach about this before FEC. Beyond it the margin is going, though nothing need be lost yet.
constexpr double marginal_raw_ber = 1e-6;
// About one codeword in 20,000 is then resent, which starts to show in bandwidth and tail latency.
constexpr double costly_effective_ber = 1e-8;

constexpr const char* incoming_light_remedy =
    "Inspect and clean the fibre's connectors at both ends, and reseat both modules. If that lane stays low, swap the "
    "fibre, then the far end's module, which sends that light, then this one.";

struct LanePower {
  int number = 0;
  double mw = 0;
};
using LanePowers = std::vector<LanePower>;

LanePowers lanes_in_use(const ModuleReading& module, const std::vector<double>& power_mw) {
  LanePowers lanes;
  for (int number = 1; number <= std::ssize(power_mw); ++number) {
    if (std::ranges::count(module.idle_lanes, number) == 0) {
      lanes.push_back({number, power_mw[number - 1]});
    }
  }
  return lanes;
}

LanePowers lanes_where(LanePowers lanes, const std::function<bool(double)>& holds) {
  std::erase_if(lanes, [&](const LanePower& lane) { return !holds(lane.mw); });
  return lanes;
}

/// "lane 3", "lanes 2, 4".
std::string name_lanes(const LanePowers& lanes) {
  std::vector<int> numbers(lanes.size());
  std::ranges::transform(lanes, numbers.begin(), &LanePower::number);
  return fmt::format("lane{} {}", lanes.size() == 1 ? "" : "s", fmt::join(numbers, ", "));
}

std::vector<bool> lit_lanes(const std::vector<double>& power_mw) {
  std::vector<bool> lit(power_mw.size());
  std::transform(power_mw.begin(), power_mw.end(), lit.begin(), std::not_fn(is_dark));
  return lit;
}

/// A link that works cannot be using dark lanes, so those of a breakout or a twin port are set aside.
ModuleReading as_the_link_uses_it(ModuleReading module, LinkProof proof) {
  const std::vector<bool> lit = lit_lanes(module.rx_mw);
  if (proof == LinkProof::works && (is_narrower_link(lit) || std::ranges::all_of(module.rx_mw, is_dark))) {
    for (const LanePower& lane : lanes_where(lanes_in_use(module, module.rx_mw), is_dark)) {
      module.idle_lanes.push_back(lane.number);
    }
  }
  if (proof == LinkProof::works && std::ranges::all_of(module.tx_mw, is_dark)) {
    module.tx_mw.clear();
  }
  return module;
}

std::optional<SignalFault> find_dark_lanes(const ModuleReading& module) {
  const LanePowers lanes = lanes_in_use(module, module.rx_mw);
  const LanePowers dark = lanes_where(lanes, is_dark);
  if (dark.empty()) {
    return std::nullopt;
  }
  if (dark.size() == lanes.size()) {
    return SignalFault{.direction = Direction::rx,
                       .statement = "receives no light on any lane",
                       .remedy =
                           "Check that the fibre is plugged in at both ends with the right polarity, and that "
                           "both ports are enabled. Then swap the fibre, then each module."};
  }
  if (lanes.size() == 8 && dark.size() == 4 && is_narrower_link(lit_lanes(module.rx_mw))) {
    return SignalFault{.direction = Direction::rx,
                       .statement = fmt::format("receives no light on {}, one half of the module", name_lanes(dark)),
                       .remedy =
                           "If this is a twin-port module with one port unused, nothing is wrong. Otherwise "
                           "check that half's fibre, and the port at its far end."};
  }
  return SignalFault{.severity = Severity::fault,
                     .direction = Direction::rx,
                     .statement = fmt::format("receives no light on {}, beside lit lanes", name_lanes(dark)),
                     .remedy = incoming_light_remedy};
}

std::optional<SignalFault> find_low_power(const LanePowers& lanes, const ModuleLimits& limits, Direction direction,
                                          LinkProof proof) {
  const bool incoming = direction == Direction::rx;
  for (const bool alarm : {true, false}) {
    const auto limit = alarm ? limits.low_alarm : limits.low_warning;
    const LanePowers low = lanes_where(lanes, [&](double mw) { return limit && mw < *limit; });
    if (!low.empty()) {
      // Lasers that are all off were switched off.
      const bool confirmed = alarm && proof == LinkProof::none && lanes_where(lanes, is_dark).size() < lanes.size();
      return SignalFault{
          .severity = confirmed ? Severity::fault : Severity::suspect,
          .direction = direction,
          .statement = fmt::format("{} too little light on {}: {}, below the module's {} limit of {:.2f} dBm",
                                   incoming ? "receives" : "sends", name_lanes(low),
                                   power_text(std::ranges::min(low, {}, &LanePower::mw).mw),
                                   alarm ? "alarm" : "warning", to_dbm(*limit)),
          .remedy = incoming ? incoming_light_remedy
                             : "Check that the port is enabled. If so, this module's own laser is weak: replace it."};
    }
  }
  return std::nullopt;
}

std::optional<SignalFault> find_high_power(const LanePowers& lanes, const ModuleLimits& limits, Direction direction) {
  const bool incoming = direction == Direction::rx;
  const LanePowers high = lanes_where(lanes, [&](double mw) { return limits.high_alarm && mw > *limits.high_alarm; });
  if (high.empty()) {
    return std::nullopt;
  }
  return SignalFault{
      .direction = direction,
      .statement = fmt::format("{} too much light on {}: above the module's alarm limit of {:.2f} dBm",
                               incoming ? "receives" : "sends", name_lanes(high), to_dbm(*limits.high_alarm)),
      .remedy = incoming ? "Check that the modules at the two ends are of one type, and suit the length."
                         : "Replace this module."};
}

/// A few errors come with any training of the link, and make no rate.
bool exceeds(const ErrorFigure& figure, double rate, const Thresholds& limits) {
  const bool too_few = figure.count > 0U && static_cast<double>(*figure.count) < limits.loss_events;
  return figure.rate > rate && !too_few;
}

bool is_marginal(const ErrorWindow& window, const Thresholds& limits) {
  return exceeds(window.effective, limits.effective_ber, limits) || exceeds(window.symbol, limits.symbol_ber, limits);
}

/// Healthy lanes differ by hundreds of times in errors and by 2 dB in power, so all three signs must agree.
std::optional<SignalFault> find_dim_lane(const ModuleReading& module, const ErrorWindow& window,
                                         const Thresholds& limits) {
  const LanePowers lanes = lanes_in_use(module, module.rx_mw);
  const bool marginal = is_marginal(window, limits);
  // Behind a gearbox, electrical and optical lanes do not pair up.
  if ((!marginal && !exceeds(window.raw, marginal_raw_ber, limits)) || lanes.size() < 2 ||
      lanes.size() != window.raw_by_lane.size()) {
    return std::nullopt;
  }
  std::vector<double> others = window.raw_by_lane;
  const auto worst = std::ranges::max_element(others);
  const LanePower lane = lanes[worst - others.begin()];
  const double errors = *worst;
  others.erase(worst);
  const double next = std::ranges::max(others);
  const double gap_db = to_dbm(std::ranges::max(lanes, {}, &LanePower::mw).mw) - to_dbm(lane.mw);
  if (errors == 0 || errors < limits.lane_ber_ratio * next || gap_db <= limits.lane_power_gap_db) {
    return std::nullopt;
  }
  return SignalFault{
      .severity = marginal ? Severity::fault : Severity::suspect,
      .direction = Direction::rx,
      .statement = fmt::format(
          "has a dim lane: lane {} receives {:.1f} dB less than the best, and has {}", lane.number, gap_db,
          next > 0 ? fmt::format("{:.0f} times the raw errors of the next", errors / next) : "all of the raw errors"),
      .remedy = incoming_light_remedy};
}

std::string power_evidence(std::string_view name, const LanePowers& lanes, const ModuleLimits& limits) {
  std::vector<std::string> powers(lanes.size());
  std::ranges::transform(lanes, powers.begin(), [](const LanePower& lane) { return power_text(lane.mw); });
  if (lanes_where(lanes, is_dark).size() == lanes.size()) {
    powers.resize(1);
  }
  return fmt::format(
      "{} on {}: {}{}", name, name_lanes(lanes), fmt::join(powers, ", "),
      limits.low_alarm ? fmt::format(" (the module's alarm is at {:.2f} dBm)", to_dbm(*limits.low_alarm)) : "");
}

}  // namespace

std::vector<SignalFault> judge_light(const ModuleReading& module, std::span<const ErrorWindow> windows,
                                     const Thresholds& limits, LinkProof proof) {
  const ModuleReading used = as_the_link_uses_it(module, proof);
  const LanePowers rx = lanes_in_use(used, used.rx_mw);
  const LanePowers tx = lanes_in_use(used, used.tx_mw);
  std::vector faults{find_dark_lanes(used)};
  for (const ErrorWindow& window : windows) {
    faults.push_back(find_dim_lane(used, window, limits));
  }
  if (!std::ranges::all_of(used.rx_mw, is_dark)) {
    faults.push_back(find_low_power(lanes_where(rx, std::not_fn(is_dark)), used.rx_limits, Direction::rx, proof));
  }
  faults.push_back(find_low_power(tx, used.tx_limits, Direction::tx, proof));
  faults.push_back(find_high_power(rx, used.rx_limits, Direction::rx));
  faults.push_back(find_high_power(tx, used.tx_limits, Direction::tx));
  std::vector<SignalFault> found;
  for (auto& fault : faults) {
    if (fault) {
      found.push_back(std::move(*fault));
    }
  }
  return found;
}

std::optional<SignalFault> judge_errors(const ErrorWindow& window, const Thresholds& limits) {
  // Where the link resends, what FEC lets through is still repaired, and only what survives both is lost.
  const bool resends = window.symbol.rate || window.symbol.count;
  const bool loses_bits = exceeds(window.symbol, limits.symbol_ber, limits) ||
                          (!resends && exceeds(window.effective, limits.effective_ber, limits));
  SignalFault fault{.code = FindingCode::lossy,
                    .direction = Direction::rx,
                    .statement = "receives errors that correction does not repair",
                    .remedy =
                        "No lane's power points at an optic, so it is this port, its cable or the far port. "
                        "Clean and reseat the cable at both ends, and read the rates again after 10 minutes "
                        "under load.",
                    .names_cause = false};
  if (loses_bits || exceeds(window.frames, limits.loss_per_packet, limits)) {
    return fault;
  }
  if (!exceeds(window.effective, limits.effective_ber, limits)) {
    return std::nullopt;
  }
  fault.statement = "receives errors that FEC does not repair, which link-level retransmission hides";
  if (!exceeds(window.effective, std::max(costly_effective_ber, limits.effective_ber), limits)) {
    fault.severity = Severity::note;
    fault.remedy = "Retransmission repairs errors at this rate. Read it again in a few days, to see whether it grows.";
  }
  return fault;
}

std::vector<std::string> describe_module(const ModuleReading& module) {
  std::vector<std::string> lines;
  if (const std::string identity = module_identity(module); !identity.empty()) {
    lines.push_back(fmt::format("{}: {}{}", module.kind == CableKind::copper ? "Copper cable" : "Module", identity,
                                module.temperature_c ? fmt::format(", at {:.0f} C", *module.temperature_c) : ""));
  }
  if (const LanePowers rx = lanes_in_use(module, module.rx_mw); !rx.empty()) {
    lines.push_back(power_evidence("Received", rx, module.rx_limits));
  }
  if (const LanePowers tx = lanes_in_use(module, module.tx_mw); !tx.empty()) {
    lines.push_back(power_evidence("Sent", tx, module.tx_limits));
  }
  return lines;
}

}  // namespace fabric_probe
