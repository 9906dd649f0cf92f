#include "diagnosis/optics/port_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "diagnosis/optics/stated_causes.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

// Firmware also calls the signal bad on links this clean, which Oracle's health checks therefore pass.
constexpr double raw_ber_that_belies_firmware = 1e-7;
// Bringing a port up, or restarting its switch, takes it down once or twice.
constexpr std::uint64_t fewest_flaps = 3;
constexpr std::uint64_t fewest_flaps_in_unknown_time = 20;
constexpr std::chrono::hours longest_time_between_flaps{24};

/// The rate of a run where its counts give one, since the rate since clearing may be mostly of another day.
const ErrorWindow& raw_error_window(const PortEvidence& port) {
  return port.windows.front().raw.rate ? port.windows.front() : port.windows.back();
}

std::optional<SignalFault> judge_raw_errors(const PortEvidence& port) {
  const ErrorWindow& window = raw_error_window(port);
  const bool is_rs528 = port.latest->fec.find("528") != std::string::npos;
  const double highest = is_rs528 ? rs528_highest_raw_ber : rs544_highest_raw_ber;
  if (window.raw.rate.value_or(0) <= highest) {
    return std::nullopt;
  }
  const bool retransmits = window.effective.rate > 0 && (window.symbol.rate || window.symbol.count);
  return SignalFault{
      .code = FindingCode::lossy,
      .direction = Direction::rx,
      .statement =
          fmt::format("has a bit error rate of {:.1e} before FEC, beyond the {:.1e} that its FEC is specified for{}",
                      *window.raw.rate, highest, retransmits ? ", and is resending what FEC cannot repair" : ""),
      .remedy =
          "Clean and reseat the cable at both ends, clear the counters, and read the rates again after 10 "
          "minutes under load. If the rate stays, swap the cable, then each module.",
      .names_cause = false};
}

std::optional<SignalFault> judge_link_downs(const PortEvidence& port) {
  const bool during_run = port.during_run() != nullptr && port.during_run()->link_downs > 0U;
  const ErrorWindow& window = during_run ? *port.during_run() : port.windows.back();
  const std::uint64_t downs = window.link_downs.value_or(0);
  if (!during_run && downs < fewest_flaps) {
    return std::nullopt;
  }
  const bool frequent = window.time ? *window.time / static_cast<double>(downs) <= longest_time_between_flaps
                                    : downs >= fewest_flaps_in_unknown_time;
  if (port.from_run && !during_run && !frequent) {
    return std::nullopt;
  }
  return SignalFault{
      .code = FindingCode::flapping,
      .severity = during_run || (frequent && !port.from_run) ? Severity::suspect : Severity::note,
      .statement = fmt::format("went down {} {}", downs == 1 ? "once" : count_of(downs, "time"), window.span),
      .remedy =
          "Unless someone was working on it or its switch, clean and reseat the cable at both ends. If the count "
          "goes on rising, swap the cable.",
      .names_cause = false};
}

/// The firmware's verdict is only a note where measurement contradicts it.
bool is_belied(const FirmwareVerdict& verdict, const PortEvidence& port, LinkProof proof) {
  if (verdict.kind != OpcodeKind::poor_signal) {
    return port.from_run && proof == LinkProof::works && verdict.fault.code != FindingCode::low_rate;
  }
  const auto& raw_ber = raw_error_window(port).raw.rate;
  return verdict.fault.code != FindingCode::down && raw_ber && *raw_ber <= raw_ber_that_belies_firmware &&
         port.windows.back().link_downs.value_or(0) < fewest_flaps;
}

/// From causes to their symptoms.
std::vector<SignalFault> faults_of_port(const PortEvidence& port, const Thresholds& limits, LinkProof proof) {
  std::vector<SignalFault> faults;
  const auto add = [&](std::optional<SignalFault> fault) {
    if (fault) {
      faults.push_back(std::move(*fault));
    }
  };
  auto firmware = firmware_verdict(*port.latest);
  if (firmware && is_belied(*firmware, port, proof)) {
    firmware->fault.severity = Severity::note;
  }
  if (firmware && firmware->kind == OpcodeKind::cause) {
    add(firmware->fault);
  }
  if (port.module != nullptr) {
    add(judge_temperature(*port.module));
    add(judge_module_state(*port.module, proof == LinkProof::works || port.latest->link_up.value_or(false)));
    std::ranges::move(judge_light(*port.module, port.windows, limits, proof), std::back_inserter(faults));
  }
  if (firmware && firmware->kind != OpcodeKind::cause) {
    add(firmware->fault);
  }
  if (!port.from_run && !port.latest->link_up.value_or(true)) {
    add(SignalFault{.code = FindingCode::down,
                    .statement = "is down",
                    .remedy = "If this port should be up, check that both ends are plugged in and enabled.",
                    .cause_class = CauseClass::unknown});
  }
  add(judge_raw_errors(port));
  if (!port.from_run || port.during_run() != nullptr) {
    add(judge_errors(port.windows.front(), limits));
  }
  add(judge_link_downs(port));
  return faults;
}

}  // namespace

std::optional<SignalFault> judge_port(const PortEvidence& port, const Thresholds& limits, LinkProof proof) {
  const std::vector<SignalFault> faults = faults_of_port(port, limits, proof);
  if (faults.empty()) {
    return std::nullopt;
  }
  SignalFault worst = *std::ranges::max_element(faults, {}, &SignalFault::severity);
  // Darkness and errors follow from the cause, but heat and link-downs are news of their own.
  const auto heat = port.module != nullptr ? judge_temperature(*port.module) : std::nullopt;
  const std::string first_statement = worst.statement;
  for (const auto& other : {heat, judge_link_downs(port)}) {
    if (other && other->statement != first_statement) {
      worst.statement += "; it also " + other->statement;
    }
  }
  worst.names_cause = worst.names_cause && worst.severity != Severity::note;
  return worst;
}

std::vector<std::string> describe_port(const PortEvidence& port) {
  std::vector<std::string> lines = port.module != nullptr ? describe_module(*port.module) : std::vector<std::string>{};
  for (const ErrorWindow& window : port.windows) {
    std::ranges::move(describe_errors(window), std::back_inserter(lines));
  }
  if (!port.latest->tool_advice.empty() || port.latest->status_opcode > 0U) {
    lines.push_back("The firmware says: " + firmware_status(*port.latest));
  }
  return lines;
}

std::string_view plural_statement(FindingCode code) {
  switch (code) {
    case FindingCode::lossy:
      return "receive too many bit errors";
    case FindingCode::flapping:
      return "went down repeatedly";
    case FindingCode::low_rate:
      return "run below their speed, by their firmware's account";
    case FindingCode::down:
      return "are down";
    default:
      return "have a weak or abnormal signal";
  }
}

}  // namespace fabric_probe
