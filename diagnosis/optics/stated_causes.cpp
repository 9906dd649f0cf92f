#include "diagnosis/optics/stated_causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::uint32_t bad_signal_opcode = 15;

constexpr const char* enable_port_remedy =
    "If this port should be up, enable it: `ip link set DEV up`, or `mlxlink -d DEV --port_state UP`.";
constexpr const char* low_power_remedy =
    "Bring the port up, and see that `ethtool --show-module DEV` gives the power mode policy `high` or `auto`. Then "
    "check that the adapter supports this module's power class. The fibre is not at fault.";
constexpr const char* failed_module_remedy = "Reseat this module. If the fault returns, replace it.";
constexpr const char* airflow_remedy = "Check the airflow over the cage, then read the module again.";
constexpr const char* signal_remedy =
    "Clean and reseat the cable at both ends, and read it again after 10 minutes under load. If nothing changes, swap "
    "the cable, then each module.";

struct OpcodeMeaning {
  std::array<std::uint32_t, 10> opcodes;  // padded with 0, which is never looked up
  OpcodeKind kind;
  FindingCode code_while_up;  // a link that is not up is `down`
  CauseClass cause_class;
  std::string_view statement;
  std::string_view remedy;
};

/// The groups are those of the PDDR register's monitor_opcode, in mstflint's register_access_table.adb.
constexpr auto opcode_meanings = std::to_array<OpcodeMeaning>(
    {{{1, 1033, 1034},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::config,
      "is switched off by a command",
      enable_port_remedy},
     {{1054},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::config,
      "has a module that a command holds in low power",
      low_power_remedy},
     {{1024},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::unknown,
      "has no cable plugged in",
      "If this port should be up, plug in its cable, or reseat it."},
     {{16, 24, 25, 26, 27, 28, 29, 30, 31, 32},
      OpcodeKind::cause,
      FindingCode::low_rate,
      CauseClass::config,
      "has a cable whose speeds or protocol do not match the port's",
      "Compare mlxlink's Enabled Link Speed with its Supported Cable Speed, at both ends. Enable the cable's speed "
      "and "
      "protocol, or fit a cable made for them."},
     {{1025, 1028, 1029, 1036},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::config,
      "has a cable that the firmware does not support",
      "Fit a cable that the firmware's release notes list, or update the firmware."},
     {{1026, 1027, 1031},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::hardware,
      "has a module that is shorted or cannot be read",
      failed_module_remedy},
     {{1030},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::hardware,
      "has a module that was shut down for its temperature",
      airflow_remedy},
     {{1032, 1035, 1040},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::config,
      "has a module that needs more power than it may draw",
      "Check the slot's power limit and the adapter's auxiliary power cable, or fit a module of a lower power class."},
     {{56, 1042, 1047, 1048, 1050, 1051, 1052, 1053},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::hardware,
      "has a module that failed to start",
      failed_module_remedy},
     {{1055, 1056, 1057, 1058, 1059, 1060, 1061, 1062, 1063},
      OpcodeKind::cause,
      FindingCode::weak_signal,
      CauseClass::hardware,
      "has a fault in its external laser source",
      "Clean and reseat the external laser source. If the fault returns, replace it."},
     {{34, 35, 1043, 1044, 1045, 1046},
      OpcodeKind::symptom,
      FindingCode::low_rate,
      CauseClass::hardware,
      "fell back to a lower speed",
      signal_remedy},
     {{2, 3, 4, 38, 39, 69},
      OpcodeKind::symptom,
      FindingCode::weak_signal,
      CauseClass::unknown,
      "fails auto-negotiation",
      "Check that the far port is plugged in and enabled, and that both ends agree on auto-negotiation, speed and "
      "FEC."},
     {{57, 60},
      OpcodeKind::symptom,
      FindingCode::weak_signal,
      CauseClass::unknown,
      "detects no signal from the far end",
      "Check that the far port is plugged in and enabled. Then swap the cable."},
     {{5, 6, 7, 8, 62, 63, 64, 65, 66},
      OpcodeKind::symptom,
      FindingCode::weak_signal,
      CauseClass::hardware,
      "fails link training",
      signal_remedy},
     {{9, 10, 11, 12, 13},
      OpcodeKind::symptom,
      FindingCode::weak_signal,
      CauseClass::config,
      "does not match the far port's settings",
      "Set the same speed, width and FEC at both ends."},
     {{14},
      OpcodeKind::symptom,
      FindingCode::weak_signal,
      CauseClass::unknown,
      "is told of a fault by the far port",
      "Read the far port, which does not receive this one. Check its speed and FEC, and the light that it receives."},
     {{18, 19, 22, 23, 50, 55},
      OpcodeKind::symptom,
      FindingCode::weak_signal,
      CauseClass::unknown,
      "has an internal error in its firmware",
      "Reset the adapter, and update its firmware. If the error returns, give the opcode to the vendor."},
     {{bad_signal_opcode, 17, 42, 48, 49, 52, 70},
      OpcodeKind::poor_signal,
      FindingCode::weak_signal,
      CauseClass::hardware,
      "has a poor signal",
      signal_remedy}});

std::optional<std::uint32_t> opcode_of(const PhysicalReading& reading) {
  // Older journals, and output cut down by grep, have the firmware's words and not its opcode.
  const bool says_bad_signal = to_lower(reading.tool_advice).find("bad signal integrity") != std::string::npos;
  return !reading.status_opcode && says_bad_signal ? bad_signal_opcode : reading.status_opcode;
}

}  // namespace

std::optional<FirmwareVerdict> firmware_verdict(const PhysicalReading& reading) {
  // No issue; data collection timed out; still troubleshooting; no information.
  constexpr auto silent_opcodes = std::to_array<std::uint32_t>({0, 68, 128, 1023});
  const auto opcode = opcode_of(reading);
  if (opcode ? std::ranges::count(silent_opcodes, *opcode) > 0 : reading.tool_advice.empty()) {
    return std::nullopt;
  }
  const OpcodeMeaning unlisted{{},
                               OpcodeKind::symptom,
                               FindingCode::weak_signal,
                               CauseClass::unknown,
                               "has a problem",
                               "Follow the firmware's recommendation, and look the opcode up in the mlxlink manual."};
  const auto* const found = std::ranges::find_if(opcode_meanings, [&](const OpcodeMeaning& meaning) {
    return opcode && std::ranges::count(meaning.opcodes, *opcode) > 0;
  });
  const OpcodeMeaning& meaning = found == opcode_meanings.end() ? unlisted : *found;
  const std::string words = reading.tool_advice.empty() ? fmt::format("gives status opcode {}", *opcode)
                                                        : fmt::format("says \"{}\"", reading.tool_advice);
  return FirmwareVerdict{
      meaning.kind,
      {.code = reading.link_up.value_or(true) ? meaning.code_while_up : FindingCode::down,
       .direction = meaning.kind == OpcodeKind::poor_signal ? std::optional(Direction::rx) : std::nullopt,
       .statement = fmt::format("{}: its firmware {}", meaning.statement, words),
       .remedy = std::string(meaning.remedy),
       .cause_class = meaning.cause_class}};
}

std::optional<SignalFault> judge_module_state(const ModuleReading& module, bool link_up) {
  if (module.state == ModuleState::fault) {
    return SignalFault{.severity = link_up ? Severity::suspect : Severity::fault,
                       .statement = "has a module that reports a fault" +
                                    (module.fault_cause.empty() ? "" : ": " + module.fault_cause),
                       .remedy = failed_module_remedy};
  }
  const bool receives = !std::ranges::all_of(module.rx_mw, is_dark);
  const bool sends = !std::ranges::all_of(module.tx_mw, is_dark);
  // A module of the lowest power class works in low power.
  if (link_up || module.kind == CableKind::copper || sends ||
      (module.tx_mw.empty() && receives && !module.tx_disabled)) {
    return std::nullopt;
  }
  if (module.state == ModuleState::low_power) {
    return SignalFault{.code = FindingCode::down,
                       .statement = "has a module that the host holds in low power, with its lasers off",
                       .remedy = low_power_remedy,
                       .cause_class = CauseClass::config};
  }
  if (module.state == ModuleState::changing) {
    return SignalFault{
        .code = FindingCode::down,
        .statement = "has a module that is powering up or down",
        .remedy = "Read it again in a minute. If it has not moved on, reseat the module, then replace it.",
        .cause_class = CauseClass::unknown};
  }
  if (module.tx_mw.empty() && !module.tx_disabled) {
    return std::nullopt;
  }
  SignalFault fault{.direction = receives || module.rx_mw.empty() ? Direction::tx : Direction::both};
  if (module.tx_disabled) {
    fault.statement = "sends no light: the host has turned its lasers off";
    fault.remedy = enable_port_remedy;
    fault.cause_class = CauseClass::config;
  } else if (module.tx_fault) {
    fault.statement = "sends no light, and its module reports a transmitter fault";
    fault.remedy = failed_module_remedy;
  } else {
    fault.statement = "sends no light: all of its lasers are off";
    fault.remedy = fmt::format("{} If the lasers stay off, reseat this module, then replace it.", enable_port_remedy);
    fault.cause_class = CauseClass::unknown;
  }
  return fault;
}

std::optional<SignalFault> judge_temperature(const ModuleReading& module) {
  const auto beyond = [&](Severity severity, std::string_view which, double limit) {
    return SignalFault{
        .severity = severity,
        .statement = fmt::format("has a module at {:.0f} C, {} limit of {:.0f} C", *module.temperature_c, which, limit),
        .remedy = airflow_remedy};
  };
  const ModuleLimits& limits = module.temperature_limits;
  if (limits.high_alarm && module.temperature_c > limits.high_alarm) {
    return beyond(Severity::suspect, "above its alarm", *limits.high_alarm);
  }
  if (limits.high_warning && module.temperature_c > limits.high_warning) {
    return beyond(Severity::note, "above its warning", *limits.high_warning);
  }
  if (module.temperature_c && module.temperature_c < limits.low_alarm) {
    return beyond(Severity::note, "below its alarm", *limits.low_alarm);
  }
  return std::nullopt;
}

}  // namespace fabric_probe
