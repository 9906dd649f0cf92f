#include "probes/phy/mlxlink_output.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "probes/phy/module_lanes.hpp"
#include "record/stored/json_value.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::string_view mlxlink_rx_label = "Rx Power Current [dBm]";
constexpr std::string_view mlxlink_counters_title = "Physical Counters and BER Info";

/// "3.583,3.253 [-9.914..6.999]". The range is the module's alarm limits.
struct RangedValues {
  std::vector<double> values;
  ModuleLimits limits;
};

RangedValues ranged_values(const LabelledLines& lines, std::string_view label, double lowest, double highest) {
  RangedValues found;
  const LabelledLine* const line = lines.known(label);
  if (line == nullptr) {
    return found;
  }
  const auto number = [&](std::string_view text) {
    const auto value = to_lower(trim(text)).starts_with("-inf") ? lowest : leading_number(text);
    if (!value || *value < lowest || *value > highest || found.values.size() > most_module_lanes) {
      lines.fail_at(*line, "a number for each lane, and any limits as [low..high]");
    }
    return *value;
  };
  const std::string_view text = line->value;
  const std::size_t open = text.find('[');
  for (const std::string_view piece : split(text.substr(0, open), ',')) {
    if (to_lower(trim(piece)) == "n/a") {
      break;  // the lanes that this link does not have
    }
    found.values.push_back(number(piece));
  }
  if (open != std::string_view::npos && !mentions(text.substr(open), "n/a")) {
    const std::size_t dots = text.find("..", open);
    if (dots == std::string_view::npos || text.find(']', dots) == std::string_view::npos) {
      lines.fail_at(*line, "limits as [low..high]");
    }
    found.limits = {.low_alarm = number(text.substr(open + 1, dots - open - 1)),
                    .high_alarm = number(text.substr(dots + 2))};
  }
  return found;
}

RangedValues mlxlink_power_mw(const LabelledLines& lines, std::string_view label, bool declares_monitors) {
  RangedValues power = ranged_values(lines, label, -200, 40);
  // Without a monitor every register is zero, which prints as 0 or as -40 dBm, limits included.
  const bool empty_range = power.limits.low_alarm && power.limits.low_alarm == power.limits.high_alarm;
  const auto all_are = [&](double dbm) { return std::ranges::count(power.values, dbm) == std::ssize(power.values); };
  if ((empty_range || to_lower(lines.text("Digital Diagnostic Monitoring")) == "no") && (all_are(0) || all_are(-40))) {
    return {.values = std::vector<double>(declares_monitors ? power.values.size() : 0)};
  }
  std::ranges::transform(power.values, power.values.begin(), to_milliwatts);
  if (power.limits.low_alarm) {
    power.limits = {.low_alarm = to_milliwatts(*power.limits.low_alarm),
                    .high_alarm = to_milliwatts(*power.limits.high_alarm)};
  }
  return power;
}

CableKind mlxlink_cable_kind(const LabelledLines& lines) {
  const std::string type = lines.text("Cable Type");
  const std::string technology = lines.text("Cable Technology");
  // "Active cable (active copper / optics)" is either.
  if (mentions(technology, "copper") || (mentions(type, "copper") && !mentions(type, "optic")) ||
      mentions(type, "twisted")) {
    return CableKind::copper;
  }
  return mentions(type, "optical") || mentions(technology, "nm") ? CableKind::optical : CableKind::unknown;
}

std::optional<ModuleReading> mlxlink_module(const LabelledLines& lines, bool link_up) {
  ModuleReading module{.form = lines.text("Identifier"),
                       .kind = mlxlink_cable_kind(lines),
                       .vendor = lines.text("Vendor Name"),
                       .part = lines.text("Vendor Part Number"),
                       .serial = lines.text("Vendor Serial Number")};
  if (lines.has("Module Info") && !lines.has(mlxlink_counters_title)) {
    // Older versions print the power last, newer ones first.
    const bool lacks_power = !lines.has(mlxlink_rx_label) && module.kind != CableKind::copper;
    if (lacks_power || (!lines.has("Vendor Serial Number") && !lines.has("Vendor Part Number"))) {
      lines.fail("truncated: 'Module Info' stops before the module's identity and power are both given");
    }
  }
  // An active optical cable may say "Yes" for its temperature alone, and a link that is up shows that it does.
  const bool declares_monitors = to_lower(lines.text("Digital Diagnostic Monitoring")) == "yes" &&
                                 module.kind == CableKind::optical &&
                                 (!link_up || mentions(lines.text("Cable Type"), "module"));
  RangedValues rx = mlxlink_power_mw(lines, mlxlink_rx_label, declares_monitors);
  RangedValues tx = mlxlink_power_mw(lines, "Tx Power Current [dBm]", declares_monitors);
  if (module_identity(module).empty() && rx.values.empty() && module.kind == CableKind::unknown) {
    return std::nullopt;
  }
  const RangedValues temperature = ranged_values(lines, "Temperature [C]", -256, 256);
  if (!temperature.values.empty()) {
    module.temperature_c = temperature.values.front();
  }
  module.temperature_limits = temperature.limits;
  module.rx_mw = std::move(rx.values);
  module.rx_limits = rx.limits;
  module.tx_mw = std::move(tx.values);
  module.tx_limits = tx.limits;
  module.state = module_state_named(lines.text("Module State"));
  const std::string data_paths = lines.text("DataPath state [per lane]");
  module.tx_disabled =
      std::ranges::all_of(split(data_paths, ','), [](auto lane) { return mentions(lane, "dpdeactivated"); }) &&
      !data_paths.empty();
  module.tx_fault = mentions(lines.text("Tx Fault [per lane]"), "1");
  settle_module(module, ranged_values(lines, "Bias Current [mA]", 0, 1e4).values, lane_use_of_type(lines, "Compliance"),
                declares_monitors && !link_up ? TxMonitor::declared : TxMonitor::unstated);
  return module;
}

std::vector<double> mlxlink_rates(const LabelledLines& lines, std::string_view label) {
  std::vector<double> rates = ranged_values(lines, label, 0, 1).values;
  // 15E-255, the least that the register holds, stands for "no error yet".
  std::ranges::replace_if(rates, [](double rate) { return rate < 1e-200; }, 0);
  return rates;
}

std::vector<std::uint64_t> mlxlink_counts(const LabelledLines& lines, std::string_view label) {
  std::vector<std::uint64_t> counts;
  if (const LabelledLine* const line = lines.known(label)) {
    for (const std::string_view piece : split(line->value, ',')) {
      if (const auto count = parse_unsigned(piece); count && counts.size() < most_module_lanes) {
        counts.push_back(*count);
      } else if (to_lower(trim(piece)) != "n/a") {
        lines.fail_at(*line, "whole numbers");
      }
    }
  }
  return counts;
}

template <typename Value>
std::optional<Value> first_value(const std::vector<Value>& values) {
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::optional<BitErrors> mlxlink_errors(const LabelledLines& lines) {
  if (lines.has(mlxlink_counters_title) && !lines.has("Effective Physical BER")) {
    lines.fail("truncated: '" + std::string(mlxlink_counters_title) + "' stops before 'Effective Physical BER'");
  }
  BitErrors errors{.raw_ber = first_value(mlxlink_rates(lines, "Raw Physical BER")),
                   .effective_ber = first_value(mlxlink_rates(lines, "Effective Physical BER")),
                   .symbol_ber = first_value(mlxlink_rates(lines, "Symbol BER")),
                   .effective_errors = first_value(mlxlink_counts(lines, "Effective Physical Errors")),
                   .symbol_errors = first_value(mlxlink_counts(lines, "Symbol Errors")),
                   .raw_errors_by_lane = mlxlink_counts(lines, "Raw Physical Errors Per Lane"),
                   .raw_ber_by_lane = mlxlink_rates(lines, "Raw Physical BER Per Lane"),
                   .link_downs = first_value(mlxlink_counts(lines, "Link Down Counter")),
                   .link_recoveries = first_value(mlxlink_counts(lines, "Link Error Recovery Counter"))};
  if (const auto minutes = first_value(ranged_values(lines, "Time Since Last Clear [Min]", 0, 1e7).values)) {
    errors.since_clear = Seconds{*minutes * 60};
  }
  const bool any =
      errors.raw_ber || errors.effective_ber || errors.symbol_ber || errors.effective_errors || errors.link_downs;
  return any ? std::optional(std::move(errors)) : std::nullopt;
}

/// "400G", "100GbE", or InfiniBand's "IB-NDR", which is the speed of each lane.
std::optional<Gbps> mlxlink_rate(const std::string& speed, std::optional<int> lanes) {
  constexpr auto lane_gbps = std::to_array<std::pair<std::string_view, double>>({{"sdr", 2.5},
                                                                                 {"ddr", 5},
                                                                                 {"qdr", 10},
                                                                                 {"fdr10", 10},
                                                                                 {"fdr", 14},
                                                                                 {"edr", 25},
                                                                                 {"hdr", 50},
                                                                                 {"ndr", 100},
                                                                                 {"xdr", 200}});
  for (const auto& [name, gbps] : lane_gbps) {
    if (lanes && mentions(speed, name)) {
      return Gbps{gbps * *lanes};
    }
  }
  const auto gbps = leading_number(speed);
  return gbps && *gbps > 0 && *gbps < 1e5 && mentions(speed, "g") ? std::optional(Gbps{*gbps}) : std::nullopt;
}

/// Absent for a state that we do not know.
std::optional<bool> mlxlink_link_up(const std::string& state) {
  constexpr auto down_words = std::to_array<std::string_view>(
      {"disable", "down", "polling", "close", "sleep", "detect", "sync", "negotiation", "training"});
  if (state.starts_with("active") || mentions(state, "linkup")) {
    return true;
  }
  const bool down = std::ranges::any_of(down_words, [&](std::string_view word) { return mentions(state, word); });
  return down ? std::optional(false) : std::nullopt;
}

void add_json_section(const stored::JsonValue& section, LabelledLines& lines) {
  for (const std::string_view label : section.keys()) {
    const auto value = section.find(label);
    if (!value) {
      continue;
    }
    if (!value->is_object() && !value->is_list()) {
      lines.add(label, value->text());
    } else if (const auto list = value->is_list() ? value : value->find("values")) {
      std::string joined;
      for (std::size_t index = 0; index < list->list_size(); ++index) {
        joined.append(index == 0 ? "" : ",").append(list->item(index).text());
      }
      lines.add(label, joined);
    }
  }
}

std::size_t json_start(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with('{')) {
      return static_cast<std::size_t>(line.data() - text.data());
    }
  }
  return std::string_view::npos;
}

}  // namespace

bool is_mlxlink_text(const LabelledLines& lines) {
  return lines.has("Operational Info") || lines.has("Module Info") || lines.has(mlxlink_counters_title) ||
         lines.has(mlxlink_rx_label) || lines.has("Effective Physical BER") || lines.has("Status Opcode");
}

PhysicalReading read_mlxlink_text(const LabelledLines& lines) {
  lines.require_whole_last_line();
  for (const std::string_view label : {mlxlink_rx_label, std::string_view("Effective Physical BER")}) {
    lines.require_once_at_most(label);
  }
  PhysicalReading reading{.link_up = mlxlink_link_up(to_lower(lines.text("State"))), .fec = lines.text("FEC")};
  if (!lines.has("Module Info") && !lines.has(mlxlink_rx_label) && !lines.has(mlxlink_counters_title) &&
      !lines.has("Effective Physical BER") && !lines.has("Status Opcode") && reading.link_up.value_or(true)) {
    lines.fail("truncated: it stops before 'Status Opcode', and has nothing of what -m and -c add");
  }
  reading.module = mlxlink_module(lines, reading.link_up.value_or(false));
  reading.errors = mlxlink_errors(lines);
  if (const LabelledLine* const line = lines.known("Status Opcode")) {
    const auto opcode = parse_unsigned(line->value);
    if (!opcode || *opcode > 0xFFFF) {
      lines.fail_at(*line, "a whole number");
    }
    reading.status_opcode = static_cast<std::uint32_t>(*opcode);
  }
  if (const auto lanes = leading_number(lines.text("Width")); lanes && *lanes >= 1 && *lanes <= most_module_lanes) {
    reading.link_lanes = static_cast<int>(*lanes);
  }
  reading.link_rate = mlxlink_rate(lines.text("Speed"), reading.link_lanes);
  if (const std::string advice = lines.text("Recommendation"); !mentions(advice, "no issue")) {
    reading.tool_advice = advice;
  }
  return reading;
}

bool holds_json(std::string_view text) {
  return json_start(text) != std::string_view::npos;
}

PhysicalReading read_mlxlink_json(std::string_view text, std::string_view source, std::size_t first_line) {
  const std::size_t start = std::min(json_start(text), text.size());
  first_line += static_cast<std::size_t>(std::ranges::count(text.substr(0, start), '\n'));
  text.remove_prefix(start);
  if (const std::size_t end = text.rfind('}'); end != std::string_view::npos) {
    text = text.substr(0, end + 1);
  }
  LabelledLines lines(source);
  std::string complaint;
  stored::read_json(text, source, first_line, [&](const stored::JsonValue& root) {
    const auto status = root.find("status");
    if (const auto message = status && status->is_object() ? status->find("message") : std::nullopt) {
      complaint = message->text() == "success" ? "" : trim(message->text());
    }
    const auto result = root.find("result");
    const auto output = result ? result->find("output") : std::nullopt;
    for (const std::string_view title : {std::string_view("Operational Info"), std::string_view("Troubleshooting Info"),
                                         std::string_view("Module Info"), mlxlink_counters_title}) {
      if (const auto section = output ? output->find(title) : std::nullopt) {
        lines.add(title, "");
        add_json_section(*section, lines);
      }
    }
  });
  if (!lines.has("Module Info") && !lines.has(mlxlink_counters_title) && !lines.has("Status Opcode") &&
      !complaint.empty()) {
    throw ToolComplaint(source, complaint);
  }
  if (lines.all().empty()) {
    lines.fail("this JSON is not mlxlink's: it has no sections under result.output");
  }
  return read_mlxlink_text(lines);
}

std::optional<PlrCounts> read_amber_plr(std::string_view csv) {
  const auto rows = split(trim(csv), '\n');
  const auto names = split(rows.front(), ',');
  const auto cells = split(rows.back(), ',');
  const auto count = [&](std::string_view name) {
    const auto column = static_cast<std::size_t>(std::ranges::find(names, name, trim) - names.begin());
    return cells.size() == names.size() && column < cells.size() ? parse_unsigned(cells[column]) : std::nullopt;
  };
  const std::array counts{count("PlrRcvCodes"), count("PlrRcvCodeErr"), count("PlrXmitCodes"),
                          count("PlrXmitRetryCodes")};
  if (!counts[0] || !counts[1] || !counts[2] || !counts[3]) {
    return std::nullopt;
  }
  return PlrCounts{*counts[0], *counts[1], *counts[2], *counts[3]};
}

}  // namespace fabric_probe
