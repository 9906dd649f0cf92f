#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "triage/log_facts.hpp"

namespace fabric_probe::logs {

/// Lines that describe the job or a machine rather than a failure.
enum class Topic {
  failure,
  nccl_failure,  // at INFO level NCCL is still retrying, or does not mind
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

struct Phrase {
  std::string_view text;
  Topic topic = Topic::failure;
  Sign sign = Sign::other_warning;
};

struct PhraseMatch {
  const Phrase* phrase = nullptr;  // the most telling one in the line
  std::size_t at = 0;
  std::optional<std::size_t> nccl_at;       // the first "NCCL INFO" or "NCCL WARN"
  std::optional<std::size_t> next_nccl_at;  // where another rank's message is glued to it
};

/// Looks for every known phrase at once, reading about one position in six. Stops at `next_nccl_at`.
PhraseMatch match_phrases(std::string_view line);

}  // namespace fabric_probe::logs
