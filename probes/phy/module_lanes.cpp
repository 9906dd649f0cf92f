#include "probes/phy/module_lanes.hpp"

#include <algorithm>
#include <array>

namespace fabric_probe {
namespace {

void drop_unset_limits(ModuleLimits& limits) {
  const auto drop_unless_ordered = [](std::optional<double>& low, std::optional<double>& high) {
    if (low && high && *low >= *high) {
      low = high = std::nullopt;
    }
  };
  drop_unless_ordered(limits.low_alarm, limits.high_alarm);
  drop_unless_ordered(limits.low_warning, limits.high_warning);
}

/// A lane that receives nothing while its own laser is off is unused, if the rest have the shape of a narrower link
/// and the module's type allows one.
void mark_idle_lanes(ModuleReading& module, const std::vector<double>& laser_bias, LaneUse use) {
  constexpr std::size_t usual_lanes = 4;
  const std::size_t lanes = module.rx_mw.size();
  const bool lasers_known = !module.tx_mw.empty() || !laser_bias.empty();
  std::vector<bool> alive(lanes);
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    alive[lane] = !is_dark(module.rx_mw[lane]) || (lane < module.tx_mw.size() && !is_dark(module.tx_mw[lane])) ||
                  (lane < laser_bias.size() && laser_bias[lane] > 0) || (!lasers_known && lane < usual_lanes);
  }
  if (!is_narrower_link(alive)) {
    return;
  }
  // CMIS has registers for eight lanes, whatever the module has.
  if (lanes > usual_lanes && std::find(alive.begin() + usual_lanes, alive.end(), true) == alive.end()) {
    module.rx_mw.resize(usual_lanes);
    module.tx_mw.resize(std::min(module.tx_mw.size(), usual_lanes));
  }
  for (std::size_t lane = 0; lane < module.rx_mw.size(); ++lane) {
    if (!alive[lane] && (use == LaneUse::maybe_fewer || module.rx_mw.size() > usual_lanes)) {
      module.idle_lanes.push_back(static_cast<int>(lane) + 1);
    }
  }
}

}  // namespace

LaneUse lane_use_of_type(const LabelledLines& lines, std::string_view label) {
  const std::string key = label_key(label);
  const bool names_four = std::ranges::any_of(lines.all(), [&](const LabelledLine& line) {
    return line.key == key && (mentions(line.value, "r4") || mentions(line.value, "m4"));  // SR4, LR4, CWDM4, PSM4
  });
  // ethtool prints the codes even of a type that it cannot name.
  return names_four || (!lines.has(label) && !lines.has("Transceiver codes")) ? LaneUse::all : LaneUse::maybe_fewer;
}

ModuleState module_state_named(std::string_view text) {
  constexpr auto names = std::to_array<std::pair<std::string_view, ModuleState>>({{"lowpwr", ModuleState::low_power},
                                                                                  {"pwrup", ModuleState::changing},
                                                                                  {"pwrdn", ModuleState::changing},
                                                                                  {"ready", ModuleState::ready},
                                                                                  {"fault", ModuleState::fault}});
  const auto* const found = std::ranges::find_if(names, [&](const auto& name) { return mentions(text, name.first); });
  return found == names.end() ? ModuleState::unknown : found->second;
}

void settle_module(ModuleReading& module, const std::vector<double>& laser_bias, LaneUse use, TxMonitor tx_monitor) {
  if (module.kind == CableKind::copper) {
    module.rx_mw = module.tx_mw = {};
    module.rx_limits = module.tx_limits = {};
  }
  for (ModuleLimits* const limits : {&module.temperature_limits, &module.rx_limits, &module.tx_limits}) {
    drop_unset_limits(*limits);
  }
  if (module.temperature_c == 0.0) {
    module.temperature_c.reset();
  }
  // Many modules monitor what they receive and not what they send.
  const auto is_zero = [](double value) { return value == 0; };
  const bool lasers_run = !std::ranges::all_of(laser_bias, is_zero);
  const bool unmonitored =
      std::ranges::all_of(module.tx_mw, is_zero) && !module.tx_limits.low_alarm && tx_monitor == TxMonitor::unstated;
  if (std::ranges::all_of(module.tx_mw, is_dark) && (lasers_run || unmonitored)) {
    module.tx_mw.clear();
  }
  if (module.kind == CableKind::unknown && !module.rx_mw.empty()) {
    module.kind = CableKind::optical;
  }
  mark_idle_lanes(module, laser_bias, use);
}

}  // namespace fabric_probe
