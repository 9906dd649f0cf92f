#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "triage/error_words.hpp"
#include "triage/fact_keeper.hpp"

namespace fabric_probe::logs {

/// Reads one file's lines about ports, PCIe, GPUs and crashes, whose meaning depends on the lines before them.
class KernelLines {
 public:
  explicit KernelLines(FactKeeper& keeper) : keeper_(keeper) {}

  static bool reads(EventKind kind);
  void read_failure(const LogLine& line, LogEvent event);
  /// A line of the adapter's driver, which may tie an interface's name to its PCI address.
  void read_adapter_message(const LogLine& line, const std::string& host);

  /// From here until the host boots again, its ports go down on purpose.
  void note_shutdown(const std::string& host) { shutting_down_.insert(host); }
  void note_boot(const LogLine& line, const std::string& host);

  /// Where a kernel line of no known format starts to report an error; absent for what healthy machines print.
  std::optional<std::size_t> unexplained_error(const LogLine& line, const ErrorWords& words,
                                               const std::string& host) const;

  bool awaits_trace(std::uint64_t line) const { return line <= last_trace_line_; }
  /// Adds the line's stack frame, if it has one, to the host's open crash.
  void read_trace_line(const LogLine& line, const std::string& host);

 private:
  struct OpenCrash {
    LogEvent* event = nullptr;
    std::uint64_t last_line = 0;
    int frames = 0;
    int crashes = 0;
  };

  bool read_device_failure(const LogLine& line, LogEvent& event);
  bool read_port_change(const LogLine& line, LogEvent& event);
  bool read_firmware_report(const LogLine& line, LogEvent& event);
  bool is_planned(const LogLine& line, const LogEvent& event);
  bool is_booting(const LogLine& line, const std::string& host) const;
  void open_crash(const LogLine& line, LogEvent event);

  FactKeeper& keeper_;
  std::map<std::string, OpenCrash> crashes_;   // by host
  std::map<std::string, LogTime> boot_times_;  // by host; loading the adapter's driver counts
  std::set<HostAndName> ports_trained_;        // since their host booted
  std::set<std::string> shutting_down_;
  std::map<std::string, bool> report_is_corrected_;  // the latest by each host's platform firmware
  std::uint64_t last_trace_line_ = 0;
};

}  // namespace fabric_probe::logs
