#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "triage/log_facts.hpp"

// What NCCL, launchers and system loggers put before a message. Each function takes the text before it.

namespace fabric_probe::logs {

/// NCCL's "n1:57:59 [0]", UCX's "[n1:57:0:59]" or Open MPI's "[n1:00057]".
struct ProcessTag {
  std::string_view host;
  std::uint64_t pid = 0;
  std::optional<int> gpu;
};

/// The last one in the prefix.
std::optional<ProcessTag> process_tag(std::string_view prefix);

/// From syslog, the journal, slurmstepd, or pdsh before a bracket.
std::string_view logger_host(std::string_view prefix);

/// "3" from srun's "3: " or mpirun's "[1,3]<stdout>:", or "n1" from pdsh's "n1: ".
std::string_view launcher_label(std::string_view prefix);

/// From PyTorch's "[rank3]:", else its "Rank 3]", which counts within one process group.
std::optional<int> torch_rank(std::string_view prefix);

/// ISO 8601, syslog, `dmesg -T` or glog.
std::optional<LogTime> wall_time(std::string_view prefix);

/// The kernel's "[  12.345678]", or the microseconds of a /dev/kmsg record.
std::optional<Seconds> uptime(std::string_view prefix);

/// Whether the line starts as those of dmesg, /dev/kmsg or syslog's kernel facility do.
bool is_kernel_line(std::string_view line);

/// Whether /dev/kmsg or `dmesg -x` gives a kernel line the priority crit, alert or emerg.
bool has_critical_priority(std::string_view line);

/// The program that wrote a syslog line; empty for other lines.
std::string_view syslog_program(std::string_view prefix);

/// Where the message starts after a header of this level, such as 'E': "E0626 06:14:00 57 file.cc:1]",
/// "[E626 06:14:00 file.cpp:1]", "[E file.cpp:1]" or "06:14:00.1: E file.cc:1]".
std::optional<std::size_t> glog_message_at(std::string_view line, char level);

}  // namespace fabric_probe::logs
