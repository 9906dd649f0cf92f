#include "probes/phy/ethtool_text.hpp"

#include <algorithm>
#include <span>

#include "probes/phy/module_lanes.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

// A single-lane module's lines have these labels; with several lanes, "(Channel N)" follows.
constexpr auto ethtool_rx_labels = std::to_array<std::string_view>(
    {"Rcvr signal avg optical power", "Receiver signal average optical power", "Receiver signal OMA"});
constexpr auto ethtool_tx_labels =
    std::to_array<std::string_view>({"Transmit avg optical power", "Laser output power"});
constexpr auto ethtool_bias_labels = std::to_array<std::string_view>({"Laser tx bias current", "Laser bias current"});

/// The number before the unit. For power that is the mW, since no light prints as "-inf dBm".
double ethtool_quantity(const LabelledLines& lines, const LabelledLine& line, std::string_view unit) {
  const auto value = leading_number(line.value);
  const double lowest = unit == "degrees" ? -256 : 0;
  if (!value || *value < lowest || *value > 1e4 || !mentions(line.value, to_lower(unit))) {
    lines.fail_at(line, "a number of " + std::string(unit));
  }
  return *value;
}

/// From 1; absent where the line has none of the labels.
std::optional<std::uint64_t> ethtool_channel(std::string_view key, std::span<const std::string> label_keys) {
  constexpr std::string_view opening = "(channel";
  for (const std::string& label : label_keys) {
    if (key == label) {
      return 1;
    }
    if (key.starts_with(label) && key.substr(label.size()).starts_with(opening) && key.ends_with(')')) {
      const std::size_t start = label.size() + opening.size();
      return parse_unsigned(key.substr(start, key.size() - start - 1));
    }
  }
  return std::nullopt;
}

std::vector<std::string> label_keys_of(std::span<const std::string_view> labels) {
  std::vector<std::string> keys(labels.size());
  std::ranges::transform(labels, keys.begin(), label_key);
  return keys;
}

std::vector<double> ethtool_lanes(const LabelledLines& lines, std::span<const std::string_view> labels,
                                  std::string_view unit) {
  const std::vector<std::string> keys = label_keys_of(labels);
  std::vector<double> values;
  for (const LabelledLine& line : lines.all()) {
    if (const auto channel = ethtool_channel(line.key, keys)) {
      if (*channel != values.size() + 1 || *channel > most_module_lanes) {
        lines.fail("line " + std::to_string(line.line) + ": '" + line.label +
                   "' is out of order: a line is missing, or the file holds several readings");
      }
      values.push_back(ethtool_quantity(lines, line, unit));
    }
  }
  return values;
}

ModuleLimits ethtool_limits(const LabelledLines& lines, const std::string& subject, std::string_view unit) {
  const auto limit = [&](const char* level) {
    const LabelledLine* const line = lines.find(subject + level + "threshold");
    return line != nullptr ? std::optional(ethtool_quantity(lines, *line, unit)) : std::nullopt;
  };
  return {limit("low alarm"), limit("low warning"), limit("high warning"), limit("high alarm")};
}

CableKind ethtool_cable_kind(const LabelledLines& lines, const std::vector<double>& rx_mw) {
  if (mentions(lines.text("Transmitter technology"), "copper")) {
    return CableKind::copper;
  }
  if (!std::ranges::all_of(rx_mw, is_dark)) {
    return CableKind::optical;
  }
  // A copper cable that leaves the technology byte at zero prints as an 850 nm laser.
  const auto says_copper = [](const LabelledLine& line) {
    constexpr auto words = std::to_array<std::string_view>({"copper", "passive", "base-cr", "base-t", "rj45"});
    return (line.key == "transceivertype" || line.key == "connector") &&
           std::ranges::any_of(words, [&](std::string_view word) { return mentions(line.value, word); });
  };
  if (std::ranges::any_of(lines.all(), says_copper)) {
    return CableKind::copper;
  }
  return lines.has("Laser wavelength") ? CableKind::optical : CableKind::unknown;
}

/// "0x11 (QSFP28)", "0x18 (QSFP-DD Double Density 8X Pluggable Transceiver (INF-8628))".
std::string ethtool_form(const std::string& identifier) {
  const std::size_t open = identifier.find('(');
  return open == std::string::npos ? identifier
                                   : identifier.substr(open + 1, identifier.find_first_of(" )", open) - open - 1);
}

void read_ethtool_state(const LabelledLines& lines, ModuleReading& module) {
  const auto is_on = [&](std::string_view label) { return to_lower(lines.text(label)) == "on"; };
  module.state = module_state_named(lines.text("Module state"));
  if (is_on("Power set") && is_on("Power override")) {  // SFF-8636 has no state, only the host's request
    module.state = ModuleState::low_power;
  }
  const std::string cause = lines.text("Module fault cause");  // "0x01 (TEC runaway)"
  if (const std::size_t open = cause.find('('); open != std::string::npos && !cause.starts_with("0x00")) {
    module.fault_cause = cause.substr(open + 1, cause.find(')', open) - open - 1);
  }
  module.tx_fault = mentions(lines.text("Tx fault"), "yes");
}

void require_whole_module_text(const LabelledLines& lines, const ModuleReading& module, std::size_t bias_lanes) {
  const std::size_t lanes = module.rx_mw.size();
  if (lanes == 0 && !lines.has("Vendor SN")) {
    lines.fail("truncated: it stops before the module's serial number");
  }
  // ethtool prints the monitors of an SFP that says it has them, and of a QSFP that gives a temperature.
  const bool quad = mentions(module.form, "qsfp") && !lines.has("Module state");
  const bool power_due = to_lower(lines.text("Optical diagnostics support")) == "yes" ||
                         (quad && module.temperature_c != 0.0 && module.temperature_c.value_or(1) > 0);
  if (module.kind != CableKind::copper &&
      (lanes < std::max(module.tx_mw.size(), bias_lanes) || (lanes == 0 && power_due))) {
    lines.fail("truncated: it stops before the received power of lane " + std::to_string(lanes + 1));
  }
}

}  // namespace

bool is_ethtool_module_text(const LabelledLines& lines) {
  const std::vector<std::string> keys = label_keys_of(ethtool_rx_labels);
  return to_lower(lines.text("Identifier")).starts_with("0x") ||
         std::ranges::any_of(lines.all(),
                             [&](const LabelledLine& line) { return ethtool_channel(line.key, keys) == 1U; });
}

ModuleReading read_ethtool_module(const LabelledLines& lines) {
  lines.require_whole_last_line();
  lines.require_once_at_most("Vendor SN");
  ModuleReading module{.form = ethtool_form(lines.text("Identifier")),
                       .vendor = lines.text("Vendor name"),
                       .part = lines.text("Vendor PN"),
                       .serial = lines.text("Vendor SN"),
                       .rx_mw = ethtool_lanes(lines, ethtool_rx_labels, "mW"),
                       .tx_mw = ethtool_lanes(lines, ethtool_tx_labels, "mW"),
                       .temperature_limits = ethtool_limits(lines, "Module temperature", "degrees"),
                       .rx_limits = ethtool_limits(lines, "Laser rx power", "mW"),
                       .tx_limits = ethtool_limits(lines, "Laser output power", "mW")};
  module.kind = ethtool_cable_kind(lines, module.rx_mw);
  if (const LabelledLine* const temperature = lines.known("Module temperature")) {
    module.temperature_c = ethtool_quantity(lines, *temperature, "degrees");
  }
  const std::vector<double> bias = ethtool_lanes(lines, ethtool_bias_labels, "mA");
  require_whole_module_text(lines, module, bias.size());
  read_ethtool_state(lines, module);
  const bool declares_monitors =
      to_lower(lines.text("Optical diagnostics support")) == "yes" || lines.has("Module state");
  settle_module(module, bias, lane_use_of_type(lines, "Transceiver type"),
                declares_monitors ? TxMonitor::declared : TxMonitor::unstated);
  return module;
}

std::vector<Statistic> read_ethtool_statistics(const LabelledLines& lines) {
  std::vector<Statistic> statistics;
  bool recognised = lines.has("NIC statistics");
  for (const LabelledLine& line : lines.all()) {
    const bool physical = is_physical_statistic(line.key);
    if (const auto count = parse_unsigned(line.value); count && line.key.find('_') != std::string::npos) {
      statistics.push_back({line.key, *count});
      recognised = recognised || physical || line.key == "rx_packets";
    } else if (physical) {
      lines.fail_at(line, "a whole number");
    }
  }
  if (!recognised) {
    return {};
  }
  lines.require_whole_last_line();
  lines.require_once_at_most("rx_crc_errors_phy");
  return statistics;
}

}  // namespace fabric_probe
