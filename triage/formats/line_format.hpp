#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "triage/log_facts.hpp"

// The table of known lines. To read another library, add its rows: the tests run every row's sample.

namespace fabric_probe::logs {

/// How a row's lines are read.
enum class Topic {
  failure,
  nccl_failure,       // not at INFO level, where NCCL is still retrying or does not mind
  failure_at_error,   // not in a line that its writer marks as a warning or less
  provisional_error,  // counts only if it is worded as a failure, and the job did not outlive it
  continuation,       // gives more fields to the writer's last event of this kind
  harmless,           // looks like an error, and healthy jobs print it
  stated_cause,
  ignored_exception,
  progress,
  program_exit,
  nccl_info,
  nccl_warning,
  benchmark_rank,
  report_host,
  report_rank,
  kernel_version,
  shutdown,
  adapter_message,
  system_log,
  job_log,
};

enum class Field {
  none,
  host,     // that the line is about, in place of its writer
  adapter,  // "mlx5_0" or "mlx5_0:1"
  pci,      // "0000:3b:00.0"
  peer,     // an address or a name, with or without a port
  peer_adapter,
  peer_lid,
  local_gid,
  remote_gid,
  status,    // of a work completion: a number, IBV_WC_NAME(number), or libibverbs' words
  syndrome,  // the same, as mlx5 hardware numbers it
  vendor_error,
  reason,        // strerror's words
  error_number,  // errno, for the same
  number,
  ranks,  // "3" or "2, 3"
};

/// A field's value follows its marker. Each marker is sought from the one before, starting at the row's phrase, and
/// the first value found for a field stands.
struct FieldPlace {
  std::string_view marker;
  Field field = Field::none;
  bool before_phrase = false;  // then the nearest marker before the phrase is taken
};

struct FormatDetails {
  static constexpr std::size_t most_fields = 8;

  std::string_view needs;    // other text that the line must hold
  std::string_view meaning;  // for the finding's summary
  int status = 0;            // the completion status that the phrase itself stands for
  bool continues = false;    // on a later line
  int within_lines = 0;      // of a continuation with no writer in its prefix: how far on it may come
  FieldPlace fields[most_fields];
};

struct LineFormat {
  Topic topic = Topic::failure;
  EventKind kind = EventKind::warning;
  std::string_view phrase;  // at least 9 bytes
  std::string_view sample;
  FormatDetails details;
};

namespace rows {

constexpr LineFormat failure(EventKind kind, std::string_view phrase, std::string_view sample,
                             const FormatDetails& details = {}) {
  return {Topic::failure, kind, phrase, sample, details};
}
constexpr LineFormat nccl(EventKind kind, std::string_view phrase, std::string_view sample,
                          const FormatDetails& details = {}) {
  return {Topic::nccl_failure, kind, phrase, sample, details};
}
constexpr LineFormat at_error(EventKind kind, std::string_view phrase, std::string_view sample,
                              const FormatDetails& details = {}) {
  return {Topic::failure_at_error, kind, phrase, sample, details};
}
constexpr LineFormat continuation(EventKind kind, std::string_view phrase, std::string_view sample,
                                  const FormatDetails& details) {
  return {Topic::continuation, kind, phrase, sample, details};
}
constexpr LineFormat about(Topic topic, std::string_view phrase, std::string_view sample,
                           const FormatDetails& details = {}) {
  return {topic, EventKind::warning, phrase, sample, details};
}
constexpr LineFormat harmless(std::string_view phrase, std::string_view sample, const FormatDetails& details = {}) {
  return about(Topic::harmless, phrase, sample, details);
}

std::span<const LineFormat> of_network_libraries();
std::span<const LineFormat> of_machines();
std::span<const LineFormat> of_frameworks();
std::span<const LineFormat> of_healthy_jobs();

}  // namespace rows

/// Every row. Where a line holds the phrases of several, the earliest wins.
const std::vector<LineFormat>& line_formats();

struct FormatMatch {
  const LineFormat* format = nullptr;
  std::size_t at = 0;
  std::optional<std::size_t> nccl_at;       // the first "NCCL INFO" or "NCCL WARN"
  std::optional<std::size_t> next_nccl_at;  // where another rank's message is glued to it
};

/// Stops at `next_nccl_at`.
FormatMatch match_format(std::string_view line);

}  // namespace fabric_probe::logs
