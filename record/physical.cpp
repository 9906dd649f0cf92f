#include "record/physical.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/text.hpp"

namespace fabric_probe {

double to_dbm(double milliwatts) {
  constexpr double one_step_mw = 1e-4;
  return 10 * std::log10(std::max(milliwatts, one_step_mw));
}

double to_milliwatts(double dbm) {
  return std::pow(10, dbm / 10);
}

bool is_dark(double milliwatts) {
  return to_dbm(milliwatts) < -29.5;
}

bool is_narrower_link(const std::vector<bool>& in_use) {
  const auto first = std::find(in_use.begin(), in_use.end(), true);
  const auto width = std::count(first, in_use.end(), true);
  return (width == 1 || width == 2 || width == 4) && width < std::ssize(in_use) &&
         (first - in_use.begin()) % width == 0 && std::count(first, first + width, true) == width;
}

std::string power_text(double milliwatts) {
  return is_dark(milliwatts) ? "no light" : fmt::format("{:.2f} dBm", to_dbm(milliwatts));
}

std::string module_identity(const ModuleReading& module) {
  std::string identity(trim(module.vendor + " " + module.part));
  if (!module.serial.empty()) {
    identity += (identity.empty() ? "serial " : ", serial ") + module.serial;
  }
  return identity;
}

std::string firmware_status(const PhysicalReading& reading) {
  if (!reading.status_opcode) {
    return reading.tool_advice;
  }
  const std::string words =
      reading.tool_advice.empty() && reading.status_opcode == 0U ? "no issue" : reading.tool_advice;
  return std::string(trim(fmt::format("{} (status opcode {})", words, *reading.status_opcode)));
}

std::optional<std::uint64_t> statistic_named(const PhysicalReading& reading, std::string_view name) {
  const auto found = std::ranges::find(reading.statistics, name, &Statistic::name);
  return found == reading.statistics.end() ? std::nullopt : std::optional(found->count);
}

std::optional<std::uint64_t> link_downs_of(const PhysicalReading& reading) {
  if (reading.errors && reading.errors->link_downs) {
    return reading.errors->link_downs;
  }
  const auto mlx5 = statistic_named(reading, "link_down_events_phy");
  return mlx5 ? mlx5 : statistic_named(reading, "link_down_events");
}

bool is_physical_statistic(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"rx_bits_phy", "rx_bytes_phy", "rx_packets_phy", "rx_corrected_bits_phy", "rx_pcs_symbol_err_phy",
       "rx_crc_errors_phy", "rx_symbol_err_phy", "link_down_events_phy", "module_unplug", "module_bus_stuck",
       "module_high_temp", "module_bad_shorted", "rx_bits", "rx_corrected_bits", "rx_pcs_symbol_err",
       "rx_fcs_err_frames", "rx_fec_corrected_blocks", "rx_fec_uncorrectable_blocks", "link_down_events"});
  return name.starts_with("rx_err_lane_") || std::ranges::find(names, name) != names.end();
}

}  // namespace fabric_probe
