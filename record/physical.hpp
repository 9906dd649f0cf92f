#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/units.hpp"
#include "support/enum_names.hpp"

// What a port's module and physical layer say about themselves. Anything that was not read is empty or absent.

namespace fabric_probe {

enum class CableKind { unknown, optical, copper };
constexpr auto spellings(CableKind) {
  return std::array{"unknown", "optical", "copper"};
}

/// What the module says of itself. `changing` is on its way into or out of low power.
enum class ModuleState { unknown, ready, low_power, changing, fault };
constexpr auto spellings(ModuleState) {
  return std::array{"unknown", "ready", "low-power", "changing", "fault"};
}

/// The module's own limits for one quantity, in that quantity's unit.
struct ModuleLimits {
  std::optional<double> low_alarm;
  std::optional<double> low_warning;
  std::optional<double> high_warning;
  std::optional<double> high_alarm;
};

/// The transceiver, or the near end of an attached cable. Power is in mW, so that darkness is a number.
struct ModuleReading {
  std::string form;  // "QSFP28", "OSFP"
  CableKind kind = CableKind::unknown;
  std::string vendor;
  std::string part;
  std::string serial;
  std::optional<double> temperature_c;
  std::vector<double> rx_mw;  // by lane, the first being lane 1; only lanes that the module has
  std::vector<double> tx_mw;
  std::vector<int> idle_lanes;  // numbered from 1: switched off, or not part of this link
  ModuleLimits temperature_limits;
  ModuleLimits rx_limits;
  ModuleLimits tx_limits;
  ModuleState state = ModuleState::unknown;
  std::string fault_cause;   // "TEC runaway"
  bool tx_disabled = false;  // the host has turned off every lane's transmitter or data path
  bool tx_fault = false;     // latched on some lane, so it may be old
};

/// InfiniBand's link-level retransmission, which resends codewords across the one cable.
struct PlrCounts {
  std::uint64_t received_codes = 0;
  std::uint64_t received_code_errors = 0;
  std::uint64_t sent_codes = 0;
  std::uint64_t resent_codes = 0;
};

/// The adapter's receive-side counts and rates since they were last cleared. A rate of 0 means no error was seen.
struct BitErrors {
  std::optional<Seconds> since_clear;
  std::optional<double> raw_ber;        // before FEC
  std::optional<double> effective_ber;  // after FEC
  std::optional<double> symbol_ber;     // after link-level resends too; InfiniBand only
  std::optional<std::uint64_t> effective_errors;
  std::optional<std::uint64_t> symbol_errors;
  std::vector<std::uint64_t> raw_errors_by_lane;
  std::vector<double> raw_ber_by_lane;
  std::optional<PlrCounts> plr;
  std::optional<std::uint64_t> link_downs;
  std::optional<std::uint64_t> link_recoveries;  // retrained without going down
};

/// One line of `ethtool -S`.
struct Statistic {
  std::string name;
  std::uint64_t count = 0;
};

/// A vendor tool's output, unedited.
struct ToolOutput {
  std::string command;
  std::string text;
};

struct Uncollected {
  std::string what;  // "error rates"
  std::string why;   // "mlxlink needs root"; names no port, so that ports with one reason share a line
};

struct PhysicalReading {
  std::optional<UtcTime> taken;
  std::optional<bool> link_up;
  std::optional<Gbps> link_rate;
  std::optional<int> link_lanes;
  std::string fec;
  std::string tool_advice;                     // the vendor tool's recommendation, where it saw an issue
  std::optional<std::uint32_t> status_opcode;  // the firmware's verdict behind it; 0 is "no issue"
  std::optional<ModuleReading> module;
  std::optional<BitErrors> errors;
  std::vector<Statistic> statistics;  // from a live port, only the physical layer's
  std::vector<ToolOutput> outputs;    // kept only at the close, for ports in question or that look bad
  std::vector<Uncollected> uncollected;
};

/// One port in a file that someone saved.
struct SavedPort {
  PhysicalReading reading;
  std::string format;                    // what it was read as: "mlxlink JSON"
  std::string name;                      // "mlx5_3", where the file has several ports and names this one
  std::vector<std::string> error_lines;  // its error rates in words, from diagnosis
};

/// What `fabric-probe optics` adds to its result.
struct ModuleSummary {
  std::vector<SavedPort> ports;  // one for each link of the result
};

/// Modules count power in steps of 0.1 microwatt, so anything less is shown as one step: -40 dBm.
double to_dbm(double milliwatts);
double to_milliwatts(double dbm);
/// "-2.31 dBm", or "no light".
std::string power_text(double milliwatts);
/// Below the sensitivity of any receiver, yet above what dark ones read.
bool is_dark(double milliwatts);
/// Whether the lanes in use are some but not all, and an aligned run of 1, 2 or 4: the shape of a narrower link.
bool is_narrower_link(const std::vector<bool>& in_use);

/// "FINISAR CORP FTLC9551REPM, serial XYH0RPZ", with whichever of these is known.
std::string module_identity(const ModuleReading& module);

/// "Bad signal integrity (status opcode 15)"; empty where the reading has no verdict of the firmware.
std::string firmware_status(const PhysicalReading& reading);

std::optional<std::uint64_t> statistic_named(const PhysicalReading& reading, std::string_view name);
/// Since the counters were cleared, from mlxlink or else `ethtool -S`.
std::optional<std::uint64_t> link_downs_of(const PhysicalReading& reading);
/// Whether an `ethtool -S` name counts physical errors, the bits that they are among, or module and link events.
bool is_physical_statistic(std::string_view name);

}  // namespace fabric_probe
