#include "triage/kernel_lines.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "record/pci.hpp"
#include "support/text.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_text.hpp"
#include "triage/signatures.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::chrono::minutes bring_up_time{5};
constexpr std::uint64_t longest_trace_lines = 200;
constexpr int most_trace_frames = 8;
constexpr int most_crashes_of_a_host = 4;
constexpr std::size_t most_ports_followed = 65'536;
constexpr std::size_t longest_kernel_name = 48;

/// Drivers leave out the function where they mean the whole card.
std::string pci_named(std::string_view word) {
  word = word.substr(0, word.find_last_not_of(":,") + 1);
  if (std::ranges::count(word, ':') != 2) {
    return {};
  }
  const auto address = parse_pci_address(std::string(word) + (has(word, ".") ? "" : ".0"));
  return address ? to_text(*address) : std::string();
}

/// "0000:3b:00.0 ib0: ..." from a line of a driver of RDMA adapters.
std::string_view after_rdma_driver(std::string_view text) {
  for (const std::string_view driver : {"mlx5_core ", "mlx4_core ", "bnxt_en ", "ionic ", "hfi1 "}) {
    if (has(text, driver)) {
      return after(text, driver);
    }
  }
  return {};
}

bool is_interface_name(std::string_view word) {
  return is_plain_name(word) && is_letter(word[0]) && word.size() <= longest_kernel_name;
}

bool read_pcie_error(const LogLine& line, LogEvent& event) {
  const bool is_report = line.message().starts_with("PCIe");
  const std::string_view severity = is_report ? after(line.message(), "=") : after(line.prefix(), "AER:");
  if (has(until(severity, ","), "Uncorrect")) {
    event.sign = Sign::pcie_uncorrected;
    event.detail = has(severity, "(Fatal)") ? "fatal" : "";
  }
  const std::string_view reporter = line.prefix().substr(0, line.prefix().rfind(" AER:"));
  event.device = pci_named(last_word(
      is_report ? reporter : until(after(line.message(), has(line.message(), "from ") ? "from " : ": "), " ")));
  event.number = is_report ? 0 : 1;
  return is_report || (has(severity, "orrect") && !event.device.empty());
}

bool read_gpu_error(const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  if (event.sign == Sign::xid || text.starts_with("SXid")) {
    const std::string_view place = until(after(text, "("), ")");
    event.device = pci_named(place.starts_with("PCI:") ? place.substr(4) : place);
    event.number = leading_number(after(text, "): ")).value_or(0);
    event.detail = has(text, " Nonfatal") ? "nonfatal" : "";
    return event.sign == Sign::xid ? event.number > 0 : has(text, ", Fatal");
  }
  event.device = pci_named(until(after(line.prefix(), has(line.prefix(), "GPU at ") ? "GPU at " : "NVRM: GPU "), " "));
  return true;
}

/// The driver's health poll: the firmware has raised a fatal sensor, or its heartbeat has stopped.
bool read_adapter_failure(const LogLine& line, LogEvent& event) {
  event.device = pci_named(until(after_rdma_driver(line.prefix()), " "));
  return has(line.message(), "Fatal error") || has(line.message(), "health compromised");
}

/// Those of the handlers, which every trace has.
bool is_common_frame(std::string_view function) {
  constexpr auto parts =
      std::to_array<std::string_view>({"dump_stack", "show_", "panic", "die", "oops", "page_fault", "exc_", "bad_area",
                                       "no_context", "do_trap", "do_error_trap", "watchdog", "hrtimer", "apic_timer"});
  return std::ranges::any_of(parts, [&](std::string_view part) { return has(function, part); });
}

}  // namespace

bool KernelLines::reads(Sign sign) {
  return sign == Sign::port_down || sign == Sign::port_up || sign == Sign::pcie_corrected || sign == Sign::xid ||
         sign == Sign::adapter_failed || sign == Sign::gpu_hardware_error || sign == Sign::kernel_crash ||
         sign == Sign::kernel_lockup;
}

void KernelLines::read_failure(const LogLine& line, LogEvent event) {
  if (event.sign == Sign::kernel_crash || event.sign == Sign::kernel_lockup) {
    if (!has(line.prefix(), "traps:")) {  // that is a program's fault
      open_crash(line, std::move(event));
    }
    return;
  }
  if (read_device_failure(line, event)) {
    keeper_.add(std::move(event), line);
  }
}

bool KernelLines::read_device_failure(const LogLine& line, LogEvent& event) {
  switch (event.sign) {
    case Sign::port_down:
    case Sign::port_up:
      return read_port_change(line, event);
    case Sign::pcie_corrected:
      return line.message().starts_with('[') ? read_firmware_report(line, event) : read_pcie_error(line, event);
    case Sign::adapter_failed:
      return read_adapter_failure(line, event);
    default:
      return read_gpu_error(line, event);
  }
}

/// Where the platform's firmware handles errors first, one line gives the severity and a later one the PCIe device.
bool KernelLines::read_firmware_report(const LogLine& line, LogEvent& event) {
  const std::string_view text = trim(after(line.message(), "]: "));
  if (text.starts_with("event severity: fatal") || text.starts_with("event severity: recoverable")) {
    reporting_uncorrected_.insert(event.host);
  } else if (text.starts_with("event severity: ")) {
    reporting_uncorrected_.erase(event.host);
  } else if (text.starts_with("device_id: ")) {
    event.device = pci_named(after(text, ": "));
    event.sign = reporting_uncorrected_.contains(event.host) ? Sign::pcie_uncorrected : Sign::pcie_corrected;
  }
  return !event.device.empty();
}

void KernelLines::note_boot(const std::string& host) {
  shutting_down_.erase(host);
  for (auto port = ports_trained_.lower_bound({host, ""}); port != ports_trained_.end() && port->first == host;) {
    port = ports_trained_.erase(port);
  }
}

void KernelLines::read_adapter_message(const LogLine& line, const std::string& host) {
  const std::string_view rest = after_rdma_driver(line.text.substr(line.at - line.prefix().size(), 1024));
  const std::string_view address = until(rest, " ");
  const std::string_view name = until(after(rest, " "), ":");
  if (const std::string pci = pci_named(address); !pci.empty() && !address.ends_with(':') && is_interface_name(name)) {
    keeper_.place_interface(host, name, pci);
  }
  if (const auto time = has(rest, "firmware version") ? wall_time(line.prefix()) : std::nullopt) {
    driver_loaded_[host] = *time;
    note_boot(host);
  }
}

bool KernelLines::read_port_change(const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  const std::string_view prefix = line.prefix();
  if (text.starts_with(": port ")) {  // "NET/IB : mlx5_0:1 Got async event : port error"
    const std::string_view port = until(after(after(prefix, "NET/IB"), ": "), " ");
    event.device = has(port, ":") && is_interface_name(until(port, ":")) && leading_number(after(port, ":"))
                       ? std::string(until(port, ":")) + ":" + std::to_string(*leading_number(after(port, ":")))
                       : "";
    event.detail = "rdma";
    return has(prefix, "async");
  }
  const std::string_view of_driver = after_rdma_driver(prefix);
  if (!of_driver.empty()) {
    read_adapter_message(line, event.host);
    event.detail = "adapter";
  }
  std::string_view name;
  if (text.starts_with("Cable")) {
    event.device = pci_named(until(of_driver, " "));
    event.number = 1;
    return !event.device.empty() && !is_planned(line, event);
  }
  if (const std::size_t at = prefix.rfind(": Port: "); at != std::string_view::npos) {  // "mlx5_0: Port: 1 Link DOWN"
    name = last_word(prefix.substr(0, at));
    event.device = std::string(name) + ":" + std::to_string(leading_number(prefix.substr(at + 7)).value_or(1));
    event.detail = "rdma";
    event.number = 2;
  } else {
    const bool carrier = has(text.substr(0, 14), "carrier");  // the phrase leaves out the capital or small first letter
    name = last_word(prefix.substr(0, prefix.size() - (carrier && !prefix.empty() ? 1 : 0)));
    event.device = name;
    event.number = carrier ? 3 : 4;
    if (carrier) {
      return is_interface_name(name) && !shutting_down_.contains(event.host);
    }
  }
  return is_interface_name(name) && !is_planned(line, event);
}

/// A driver reports "down" when it opens a port that has not trained yet, and when it closes one.
bool KernelLines::is_planned(const LogLine& line, const LogEvent& event) {
  if (event.sign == Sign::port_up) {
    if (ports_trained_.size() < most_ports_followed) {
      ports_trained_.emplace(event.host, event.device);
    }
    return false;
  }
  if (shutting_down_.contains(event.host)) {
    return true;
  }
  if (ports_trained_.contains({event.host, event.device})) {
    return false;
  }
  if (const auto since_boot = uptime(line.prefix())) {
    return *since_boot < bring_up_time;
  }
  const auto loaded = driver_loaded_.find(event.host);
  const auto time = wall_time(line.prefix());
  return time && loaded != driver_loaded_.end() && *time >= loaded->second && *time - loaded->second < bring_up_time;
}

void KernelLines::open_crash(const LogLine& line, LogEvent event) {
  OpenCrash& crash = crashes_[event.host];
  if (crash.event != nullptr && line.number <= crash.last_line) {
    // An oops has several headlines, and may end in a panic.
    crash.event->sign = event.sign == Sign::kernel_crash ? event.sign : crash.event->sign;
    return;
  }
  crash.crashes = std::min(crash.crashes + 1, most_crashes_of_a_host);
  event.number = crash.crashes;
  event.detail = normalise_signature(line.message().substr(0, 120));
  crash.event = keeper_.add(std::move(event), line);
  crash.frames = crash.event != nullptr && crash.event->count == 1 ? 0 : most_trace_frames;
  // In a central log, the traces of many hosts are interleaved.
  last_trace_line_ = line.number + longest_trace_lines * crashes_.size();
  crash.last_line = last_trace_line_;
}

void KernelLines::read_trace_line(const LogLine& line, const std::string& host) {
  const auto found = crashes_.find(host);
  const std::size_t offset = line.text.find("+0x");
  if (found == crashes_.end() || found->second.frames == most_trace_frames || offset == std::string_view::npos) {
    return;
  }
  const std::string_view before = line.text.substr(0, offset);
  const std::size_t start = before.find_last_of(" :]") + 1;
  const std::string_view function = before.substr(start, longest_kernel_name);
  OpenCrash& crash = found->second;
  if (!before.substr(0, start).ends_with("? ") && !is_common_frame(function) && !has(crash.event->detail, function)) {
    crash.event->detail += (crash.frames++ == 0 ? " in " : " < ") + std::string(function);
  }
}

}  // namespace fabric_probe::logs
