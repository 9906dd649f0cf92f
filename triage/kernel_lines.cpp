#include "triage/kernel_lines.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "support/text.hpp"
#include "triage/formats/fields.hpp"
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
    event.kind = EventKind::pcie_uncorrected;
    event.detail = has(severity, "(Fatal)") ? "fatal" : "";
  }
  const std::string_view reporter = line.prefix().substr(0, line.prefix().rfind(" AER:"));
  event.device = pci_named(last_word(
      is_report ? reporter : until(after(line.message(), has(line.message(), "from ") ? "from " : ": "), " ")));
  event.number = is_report ? 0 : 1;
  return is_report || (has(severity, "orrect") && !event.device.empty());
}

bool read_xid(const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  const std::string_view place = until(after(text, "("), ")");
  event.device = pci_named(place.starts_with("PCI:") ? place.substr(4) : place);
  event.number = leading_number(after(text, "): ")).value_or(0);
  event.detail = has(text, " Nonfatal") ? "nonfatal" : "";
  event.kind = event.number > 0 ? event.kind : EventKind::hardware_error;
  return true;
}

/// By the frame's function, or by the module named after it.
bool is_storage_frame(std::string_view frame) {
  constexpr auto starts = std::to_array<std::string_view>(
      {"nfs", "rpc_", "ll_", "cl_sync_io", "osc_", "mdc_", "ptlrpc", "gpfs_", "ceph_", "fuse_", "xfs_", "ext4_",
       "jbd2_", "btrfs_", "io_schedule", "blk_", "nvme_", "folio_wait", "wait_on_page"});
  constexpr auto modules = std::to_array<std::string_view>({"[mmfs", "[lustre", "[beegfs", "[weka", "[zfs", "[cifs"});
  return std::ranges::any_of(starts, [&](std::string_view start) { return frame.starts_with(start); }) ||
         std::ranges::any_of(modules, [&](std::string_view module) { return has(frame, module); });
}

bool is_from_cluster_driver(std::string_view text) {
  return !after_rdma_driver(text).empty() || has(text, "NVRM: ") || has(text, "amdgpu ") || has(text, "infiniband ");
}

/// Those of the handlers, which every trace has.
bool is_common_frame(std::string_view function) {
  constexpr auto parts =
      std::to_array<std::string_view>({"dump_stack", "show_", "panic", "die", "oops", "page_fault", "exc_", "bad_area",
                                       "no_context", "do_trap", "do_error_trap", "watchdog", "hrtimer", "apic_timer"});
  return std::ranges::any_of(parts, [&](std::string_view part) { return has(function, part); });
}

}  // namespace

bool KernelLines::reads(EventKind kind) {
  return kind == EventKind::port_down || kind == EventKind::port_up || kind == EventKind::pcie_corrected ||
         kind == EventKind::xid || kind == EventKind::slot_power_low || kind == EventKind::kernel_crash ||
         kind == EventKind::kernel_lockup || kind == EventKind::hung_task;
}

void KernelLines::read_failure(const LogLine& line, LogEvent event) {
  if (event.kind == EventKind::kernel_crash || event.kind == EventKind::kernel_lockup ||
      event.kind == EventKind::hung_task) {
    if (!has(line.prefix(), "traps:")) {
      open_crash(line, std::move(event));
      return;
    }
    event.kind = EventKind::unexplained_error;  // that is a program's fault
  }
  if (read_device_failure(line, event)) {
    keeper_.add(std::move(event), line);
  }
}

bool KernelLines::read_device_failure(const LogLine& line, LogEvent& event) {
  switch (event.kind) {
    case EventKind::port_down:
    case EventKind::port_up:
      return read_port_change(line, event);
    case EventKind::pcie_corrected:
      return line.message().starts_with('}') ? read_firmware_report(line, event) : read_pcie_error(line, event);
    case EventKind::xid:
      return read_xid(line, event);
    case EventKind::slot_power_low:
      event.at_boot = is_booting(line, event.host);
      return true;
    default:
      return true;
  }
}

/// Where the platform's firmware handles errors first, one line gives the severity and later ones the device.
bool KernelLines::read_firmware_report(const LogLine& line, LogEvent& event) {
  const std::string_view text = trim(after(line.message(), "]: "));
  if (text.starts_with("event severity: ")) {
    const bool corrected = !has(text, ": fatal") && !has(text, ": recoverable");
    report_is_corrected_[event.host] = corrected;
    event.kind = corrected ? EventKind::warning : EventKind::hardware_error;
    return true;
  }
  const auto corrected = report_is_corrected_.find(event.host);
  if (text.starts_with("device_id: ")) {
    event.device = pci_named(after(text, ": "));
    event.kind = corrected == report_is_corrected_.end() || corrected->second ? EventKind::pcie_corrected
                                                                              : EventKind::pcie_uncorrected;
    return !event.device.empty();
  }
  event.kind = EventKind::hardware_error;  // a report whose start is missing
  return corrected == report_is_corrected_.end() && !has(text, "from APEI") && !has(text, " corrected");
}

std::optional<std::size_t> KernelLines::unexplained_error(const LogLine& line, const ErrorWords& words,
                                                          const std::string& host) const {
  if (shutting_down_.contains(host)) {
    return std::nullopt;
  }
  // Every boot probes for much that is absent, and the adapter's driver asks the firmware for what it may lack.
  const bool booting = is_booting(line, host);
  const auto error = words.marked ? words.marked : words.error;
  if (is_from_cluster_driver(line.prefix()) && !(booting && has(line.prefix(), "mlx5_cmd_"))) {
    return error ? error : words.failed;
  }
  return booting ? std::nullopt : error;
}

bool KernelLines::is_booting(const LogLine& line, const std::string& host) const {
  if (const auto since_boot = uptime(line.prefix())) {
    return *since_boot < bring_up_time;
  }
  const auto booted = boot_times_.find(host);
  const auto time = wall_time(line.prefix());
  return time && booted != boot_times_.end() && *time >= booted->second && *time - booted->second < bring_up_time;
}

void KernelLines::note_boot(const LogLine& line, const std::string& host) {
  if (const auto time = wall_time(line.prefix())) {
    boot_times_[host] = *time;
  }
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
  if (has(rest, "firmware version") && wall_time(line.prefix())) {
    note_boot(line, host);
  }
}

bool KernelLines::read_port_change(const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  const std::string_view prefix = line.prefix();
  if (text.starts_with("port ")) {  // a library's asynchronous event
    event.detail = "rdma";
    return true;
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
    event.device_is_adapter = true;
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
  if (event.kind == EventKind::port_up) {
    if (ports_trained_.size() < most_ports_followed) {
      ports_trained_.emplace(event.host, event.device);
    }
    return false;
  }
  if (shutting_down_.contains(event.host)) {
    return true;
  }
  return !ports_trained_.contains({event.host, event.device}) && is_booting(line, event.host);
}

void KernelLines::open_crash(const LogLine& line, LogEvent event) {
  OpenCrash& crash = crashes_[event.host];
  if (crash.event != nullptr && line.number <= crash.last_line) {
    // An oops has several headlines, and may end in a panic.
    crash.event->kind = event.kind == EventKind::kernel_crash ? event.kind : crash.event->kind;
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
  if (found == crashes_.end() || found->second.event == nullptr || offset == std::string_view::npos) {
    return;
  }
  const std::string_view before = line.text.substr(0, offset);
  const std::size_t start = before.find_last_of(" :](") + 1;
  const std::string_view function = before.substr(start, longest_kernel_name);
  OpenCrash& crash = found->second;
  if (before.substr(0, start).ends_with("? ")) {
    return;  // left on the stack by an earlier call
  }
  if (crash.event->kind == EventKind::hung_task && is_storage_frame(line.text.substr(start, 2 * longest_kernel_name))) {
    crash.event->kind = EventKind::storage_hung;
    crash.event->meaning = "a process was blocked in the file system";
  }
  if (crash.frames < most_trace_frames && !is_common_frame(function) && !has(crash.event->detail, function)) {
    crash.event->detail += (crash.frames++ == 0 ? " in " : " < ") + std::string(function);
  }
}

}  // namespace fabric_probe::logs
