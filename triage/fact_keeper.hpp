#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "triage/fingerprint.hpp"
#include "triage/log_facts.hpp"

namespace fabric_probe::logs {

/// A line, split where the phrase of its format starts.
struct LogLine {
  std::string_view text;
  std::size_t at = 0;
  std::uint64_t number = 0;

  /// No more than any real prefix needs, so that a huge line costs no more than a short one.
  std::string_view prefix() const;
  std::string_view message() const;
};

/// Adds to LogFacts within fixed limits, and counts what does not fit.
class FactKeeper {
 public:
  LogFacts& facts() { return facts_; }
  LogFile& file() { return facts_.files.back(); }

  /// By its key, or as an earlier line wrote it; null where no line has named it yet.
  HostFacts* known_host(std::string_view name) const { return host_of_name_.find(fingerprint_of(name)); }
  /// Null where the name is not one, or there is no room.
  HostFacts* host(std::string_view name);
  /// As `host`, for one that this file shows to be running the job.
  HostFacts* job_host(std::string_view name);
  void place_address(std::string_view address, const HostFacts& host);
  void place_label(std::string_view label, const HostFacts& host);
  void place_rank(int rank, int communicator_size, const HostFacts& host);
  void place_interface(const std::string& host, std::string_view name, std::string_view pci);

  /// Counts it with its like, or keeps it. Null where there is no room.
  LogEvent* add(LogEvent&& event, const LogLine& line);
  Quote quote(const LogLine& line) const;
  bool has_room(std::size_t used, std::size_t limit);

 private:
  static constexpr std::size_t may_be_kept_bits = std::size_t{1} << 19;

  LogFacts facts_;
  FingerprintIndex<HostFacts> host_of_name_;
  FingerprintIndex<LogEvent> kept_events_;
  /// By fingerprint. In a flood of errors most lookups miss, and this answers them from the CPU's cache.
  std::vector<bool> may_be_kept_ = std::vector<bool>(may_be_kept_bits);
  std::array<std::size_t, event_kind_count> kept_of_kind_{};
};

}  // namespace fabric_probe::logs
