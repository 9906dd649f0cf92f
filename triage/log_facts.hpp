#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "record/units.hpp"

// What is kept of the logs. Its size is bounded, whatever theirs.

namespace fabric_probe::logs {

/// What a line shows. The comments say what `LogEvent::number` holds.
enum class EventKind {
  completion_error,  // the completion status
  registration_failed,
  memlock_limit,
  qp_creation_failed,
  qp_connection_failed,
  mixed_link_layers,
  connect_failed,
  no_interface,
  port_down,  // which kind of message, since one flap prints several
  port_up,
  pcie_corrected,  // likewise
  pcie_uncorrected,
  adapter_failed,
  module_error,
  overheating,
  slot_power_low,
  xid,  // its number
  gpu_hardware_error,
  gpu_program_error,
  fabric_manager_error,
  gpu_memory_full,
  host_memory_full,
  allocation_failed,  // of host memory, which may have been memory to lock for RDMA
  shared_memory_full,
  disk_full,
  storage_hung,
  storage_failed,
  kernel_crash,  // counts a host's crashes
  kernel_lockup,
  hung_task,
  hardware_error,  // of no kind above
  node_failure,
  process_killed,
  process_failed,
  process_unresponsive,
  cancelled,
  timeout,           // the collective's sequence number
  gpu_wait_timeout,  // a GPU kernel gave up waiting for another rank, and trapped
  rank_missing,
  operation_count,  // in a RAS report, where it differs between ranks
  collective_mismatch,
  peer_closed,
  network_error,
  job_error,
  // For the rest, a hash of the wording.
  stated_cause,
  unexplained_error,
  traceback,
  warning,
};
inline constexpr std::size_t event_kind_count = static_cast<std::size_t>(EventKind::warning) + 1;

inline constexpr int status_local_protection = 4;
inline constexpr int status_flushed = 5;
inline constexpr int status_retries_exceeded = 12;

struct Quote {
  std::size_t file = 0;  // into LogFacts::files
  std::uint64_t line = 0;
  std::string text;
};

/// Since the start of the year, which syslog and PyTorch leave out, in whichever zone the writer used.
using LogTime = Seconds;

/// All the lines that say the same thing about the same parties. Empty strings are unknown.
struct LogEvent {
  EventKind kind = EventKind::warning;
  std::string host;   // a key of LogFacts::hosts
  std::string label;  // the launcher's prefix
  std::optional<int> rank;
  std::optional<int> gpu;
  std::string device;  // "mlx5_0", "mlx5_0:1", "ib6", or the PCI address of a GPU or bridge
  bool device_is_adapter = false;
  std::string peer;  // an address, a LID or a name
  std::string peer_device;
  std::string local_gid;
  std::string remote_gid;
  std::string detail;        // the error's own words; for a crash, its call trace too
  std::string message;       // the quote without its prefix
  std::string_view meaning;  // from the table of formats
  std::int64_t number = 0;
  int vendor_error = 0;
  std::vector<int> ranks;  // those that the line is about
  bool from_kernel = false;
  bool from_nccl = false;   // an "NCCL WARN" line
  bool stated = false;      // PyTorch gives it as NCCL's last error
  bool is_failure = false;  // of a warning: worded as one, or NCCL returned an error after it
  bool handled = false;     // the program says that it caught it
  bool at_boot = false;
  Quote quote;                  // the first
  std::uint64_t last_line = 0;  // in the same file
  std::uint64_t count = 1;
  std::vector<LogTime> times;  // the latest few
};

struct HostFacts {
  std::string name;  // as first written, without its domain
  std::string key;
  bool in_job = false;
  std::uint64_t last_pid = 0;                     // beside what else every line touches, to spare a cache miss
  std::vector<std::string> ports;                 // "mlx5_0:1", in NCCL's order
  std::set<std::string> link_types;               // "IB", "RoCE"
  bool merged_ports = false;                      // so that NET/IB/n does not index `ports`
  std::optional<Quote> ports_line;                // with no ports: NCCL found none
  std::map<int, std::uint64_t> ports_of_gpu;      // bit n: a channel uses NET/IB/n
  std::array<std::uint64_t, 2> repeated_lines{};  // fingerprints of the last lists of ports and of addresses
  std::string hca_setting;
  std::string gid_index_setting;
  std::string kernel;
  std::vector<std::uint64_t> pids;  // the first few
  std::size_t last_init_file = 0;   // where NCCL last completed a communicator
  std::uint64_t last_init_line = 0;
};

struct RankPlace {
  std::string host;
  int communicator_size = 0;  // the largest one numbers the job's ranks; 0 where the launcher gave the rank
};

struct StepSample {
  float step = 0;
  float compute_s = 0;
  float communication_s = 0;
};

struct RankSteps {
  std::string host;
  std::uint64_t count = 0;
  std::vector<StepSample> samples;  // an even sample of them
  Quote first_row;
};

struct LogFile {
  std::string name;
  bool named_by_user = true;  // rather than found in a folder
  std::uint64_t lines = 0;
  std::uint64_t last_progress_line = 0;  // a training step, or a benchmark's result
  std::uint64_t last_init_line = 0;      // where NCCL last completed a communicator, on any host
  bool recognised = false;
  std::set<std::string> hosts;  // the first two that announce themselves in it
  std::string damage;           // why its end could not be read
  std::string torn_row;         // why the last row of its step timings was left out
};

using HostAndName = std::pair<std::string, std::string>;

/// With the file's index after it, stands for the host of a bare dmesg.
inline constexpr char unnamed_host_mark = '#';

struct LogFacts {
  std::vector<LogFile> files;
  std::deque<LogEvent> events;                          // in the order read
  std::map<std::string, HostFacts, std::less<>> hosts;  // by host_key
  std::map<std::string, std::string> host_of_address;   // empty where several hosts claim it
  std::map<std::string, std::string> host_of_label;     // likewise
  std::map<int, RankPlace> ranks;
  int job_size = 0;
  std::map<HostAndName, std::string> pci_of_interface;
  std::map<int, RankSteps> steps;
  std::uint64_t lines_dropped = 0;  // for want of room
};

}  // namespace fabric_probe::logs
