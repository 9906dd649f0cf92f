#include "triage/job_lines.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "support/text.hpp"
#include "triage/error_words.hpp"
#include "triage/formats/fields.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_text.hpp"
#include "triage/signatures.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_ports_of_a_host = 32;
constexpr int most_gpus_of_a_host = 16;
constexpr std::size_t longest_detail = 80;
constexpr std::size_t longest_setting = 256;

/// Each "eth0:192.0.2.1<0>" or "[1]ib0:fe80::1%ib0<0>".
[[gnu::noinline]] void read_own_addresses(FactKeeper& keeper, std::string_view text, const HostFacts& host) {
  for (const std::string_view word : split(text, ' ')) {
    const std::string_view address = until(after(word, ":"), "<");
    keeper.place_address(has(address, ".") ? address.substr(address.rfind(':') + 1) : address, host);
  }
}

[[gnu::noinline]] void read_ports_in_use(FactKeeper& keeper, const LogLine& line, std::string_view text,
                                         HostFacts& host) {
  host.merged_ports = host.merged_ports || has(text, "={");
  if (host.ports.empty()) {
    host.ports_line = keeper.quote(line);
  }
  for (std::string_view word : split(until(text, ";"), ' ')) {
    word.remove_prefix(word.rfind(']') + 1);
    const std::string_view port = rdma_port_name(until(word, "/"));
    const std::string_view type = until(after(word, "/"), "/,}");
    if (!has(port, ":") || (type != "IB" && type != "RoCE")) {
      continue;
    }
    host.link_types.emplace(type);
    if (std::ranges::count(host.ports, port) == 0 && host.ports.size() < most_ports_of_a_host) {
      host.ports.emplace_back(port);
    }
  }
  read_own_addresses(keeper, after(text, "OOB "), host);
}

/// Every rank of a host prints the same list.
bool is_news(std::string_view text, std::uint64_t& last_fingerprint) {
  const std::uint64_t fingerprint = fingerprint_of(text);
  return std::exchange(last_fingerprint, fingerprint) != fingerprint;
}

/// False for the lines that do not show the host to be the writer of its file.
bool read_announcement(FactKeeper& keeper, const LogLine& line, std::string_view text, HostFacts& host) {
  if (text.starts_with("NET/IB") && has(text, ": Using") && has(text, "[0]")) {
    if (is_news(text, host.repeated_lines[0])) {
      read_ports_in_use(keeper, line, after(text, ": Using"), host);
    }
  } else if (text.starts_with("NET/IB") && has(text, "No device found")) {
    host.ports_line = host.ports_line ? host.ports_line : keeper.quote(line);
  } else if ((text.starts_with("Bootstrap") || text.starts_with("NET/Socket")) && has(text, ": Using")) {
    if (is_news(text, host.repeated_lines[1])) {
      read_own_addresses(keeper, after(text, ": Using"), host);
    }
  } else if (text.starts_with("NCCL_IB_HCA set")) {
    host.hca_setting = until(after(text, " to "), " ").substr(0, longest_setting);
  } else if (text.starts_with("NCCL_IB_GID_INDEX set")) {
    host.gid_index_setting = until(after(text, " to "), ". ").substr(0, 4);
  } else if (text.starts_with("comm 0x") || text.starts_with("ncclCommInit")) {
    const std::string_view rest = after(text, " rank ");
    const auto rank = leading_number(rest);
    const auto size = leading_number(after(rest, "anks "));
    if (rank && size && *rank < *size && !has(rest, " parent ")) {
      keeper.place_rank(*rank, *size, host);
    }
    if (has(rest, "Init COMPLETE")) {
      host.last_init_file = keeper.facts().files.size() - 1;
      host.last_init_line = line.number;
      keeper.file().last_init_line = line.number;
    }
  } else {
    return false;
  }
  return true;
}

void read_connect_failure(std::string_view text, LogEvent& event) {
  const std::string_view target = has(text, "onnect to ") ? after(text, "onnect to ") : after(text, "remote=");
  event.peer =
      peer_named(has(target, "(") && (target[0] == '(' || target.starts_with("any ")) ? after(target, "(") : target);
  event.detail = has(text, "refused") || has(text, "exceeded retries") ? "refused" : "";
}

/// "srun: error: n2: tasks 4-6,9: ..." says where the tasks ran whose numbers `srun --label` prints.
void read_srun_tasks(FactKeeper& keeper, const LogLine& line, const LogEvent& event) {
  constexpr int most_tasks_of_a_host = 1024;
  const HostFacts* const host = keeper.known_host(event.host);
  const std::string_view text = line.text.substr(line.at - line.prefix().size(), 1024);
  const std::string_view tasks = until(after(after(after(text, "srun: error: "), ": task"), " "), ":");
  int placed = 0;
  for (const std::string_view range : host != nullptr ? split(tasks, ',') : std::vector<std::string_view>()) {
    const auto first = leading_number(range);
    const int last = leading_number(after(range, "-")).value_or(first.value_or(-1));
    for (int task = first.value_or(0); task <= last && placed < most_tasks_of_a_host; ++task, ++placed) {
      keeper.place_label(std::to_string(task), *host);
    }
  }
}

bool read_process_end(FactKeeper& keeper, const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  read_srun_tasks(keeper, line, event);
  if (has(text, ": Terminated") || has(text, ": -15") || has(text, "signal 15")) {
    return false;  // the launcher's own doing
  }
  for (const std::string_view death :
       {": Killed", ": Segmentation", ": Bus error", ": -9", ": -11", "signal 9", "signal 11"}) {
    event.kind = has(text, death) ? EventKind::process_killed : event.kind;
  }
  return true;
}

/// A flush says nothing of the path, and a failing job prints millions of them.
void finish_completion(LogEvent& event) {
  if (event.number == 0) {
    event.kind = EventKind::network_error;
  } else if (event.number == status_flushed) {
    event.local_gid.clear();
    event.remote_gid.clear();
    event.device.clear();
    event.peer_device.clear();
  }
}

}  // namespace

// Flattened, like other functions that run on most lines: GCC otherwise calls strlen and memcmp for each literal.
[[gnu::flatten]] void read_nccl_info(FactKeeper& keeper, const LogLine& line, HostFacts& host, std::optional<int> gpu) {
  const std::string_view text = line.text.substr(std::min(line.text.size(), line.at + sizeof "NCCL INFO"));
  if (text.starts_with("Channel ") || text.starts_with("Ring ")) {
    const std::string_view network = after(text, "via NET/IB");
    const auto index = leading_number(after(network, "/"));
    if (gpu && *gpu < most_gpus_of_a_host && index && *index < 64) {
      host.ports_of_gpu[*gpu] |= std::uint64_t{1} << *index;
    }
  } else if (read_announcement(keeper, line, text.substr(0, 2048), host)) {
    keeper.place_label(launcher_label(line.prefix()), host);
    if (keeper.file().hosts.size() < 2) {
      keeper.file().hosts.insert(host.key);
    }
  }
}

bool is_nccl_error_trace(const LogLine& line) {
  const std::string_view text = after(line.message(), "INFO ");
  const std::string_view place = until(text, " ");
  return has(place, ":") && has(place, ".") && text.substr(place.size()).starts_with(" -> ");
}

bool read_job_failure(FactKeeper& keeper, const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  switch (event.kind) {
    case EventKind::completion_error:
      finish_completion(event);
      return true;
    case EventKind::connect_failed:
      read_connect_failure(text, event);
      return !has(text, "retrying") && !has(text, "will retry");
    case EventKind::timeout:
      event.number = leading_number(after(text, has(text, "SeqNum=") ? "SeqNum=" : "NCCL work: ")).value_or(0);
      event.detail = until(after(text, "OpType="), ",) ").substr(0, longest_detail);
      // Settings are announced in the same words.
      return !text.starts_with("NCCL timeout") ||
             (!has(text, "=") && !has(text, "set") && std::ranges::none_of(text, is_digit));
    case EventKind::gpu_memory_full:
      event.handled = is_worded_as_handled(line.prefix()) || is_worded_as_handled(text);
      event.handled = event.handled && !event.from_nccl;
      return true;
    case EventKind::host_memory_full:
      read_srun_tasks(keeper, line, event);
      return true;
    case EventKind::cancelled:
      keeper.host(last_word(line.prefix()));
      return true;
    case EventKind::process_failed:
      return read_process_end(keeper, line, event);
    case EventKind::stated_cause:
    case EventKind::unexplained_error:
    case EventKind::traceback:
    case EventKind::warning:
      event.detail = normalise_signature(text.substr(0, longest_detail));
      event.number = static_cast<std::int64_t>(std::hash<std::string>()(event.detail) >> 1);
      return true;
    case EventKind::job_error:
      return (!text.starts_with("NCCL error") || !has(text, "handling")) && !has(text, "driver shutting down");
    default:
      return true;
  }
}

}  // namespace fabric_probe::logs
