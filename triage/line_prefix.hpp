#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "triage/log_facts.hpp"

// What NCCL, launchers and system loggers put before a message. Each function takes the text before it.

namespace fabric_probe::logs {

/// "n1:57:59 [0]".
struct NcclTag {
  std::string_view host;
  std::uint64_t pid = 0;
  std::optional<int> gpu;
};

/// The last one in the prefix.
std::optional<NcclTag> nccl_tag(std::string_view prefix);

/// From syslog, the journal, slurmstepd, or pdsh before a bracket.
std::string_view logger_host(std::string_view prefix);

/// "3" from srun's "3: " or mpirun's "[1,3]<stdout>:", or "n1" from pdsh's "n1: ".
std::string_view launcher_label(std::string_view prefix);

/// From PyTorch's "[rank3]:", else its "Rank 3]", which counts within one process group.
std::optional<int> torch_rank(std::string_view prefix);

/// ISO 8601, syslog, `dmesg -T` or glog.
std::optional<LogTime> wall_time(std::string_view prefix);

/// The kernel's "[  12.345678]".
std::optional<Seconds> uptime(std::string_view prefix);

}  // namespace fabric_probe::logs
