#include "triage/job_lines.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_text.hpp"
#include "triage/signatures.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_ports_of_a_host = 32;
constexpr int most_gpus_of_a_host = 16;
constexpr std::size_t longest_detail = 80;
constexpr std::size_t longest_setting = 256;

/// "mlx5_0" or "mlx5_0:1", else nothing.
std::string_view rdma_port_name(std::string_view word) {
  constexpr std::size_t longest_port_name = 32;
  const std::string_view device = until(word, ":");
  const std::string_view port = word.substr(std::min(word.size(), device.size() + 1));
  const bool valid = is_plain_name(device) && is_letter(device[0]) && std::ranges::all_of(port, is_digit);
  return valid && word.size() <= longest_port_name ? word : std::string_view();
}

/// Each "eth0:192.0.2.1<0>" or "[1]ib0:fe80::1%ib0<0>".
void read_own_addresses(FactKeeper& keeper, std::string_view text, const HostFacts& host) {
  for (const std::string_view word : split(text, ' ')) {
    const std::string_view address = until(after(word, ":"), "<");
    keeper.place_address(has(address, ".") ? address.substr(address.rfind(':') + 1) : address, host);
  }
}

void read_ports_in_use(FactKeeper& keeper, const LogLine& line, std::string_view text, HostFacts& host) {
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

/// False for the lines that do not show the host to be the writer of its file.
bool read_announcement(FactKeeper& keeper, const LogLine& line, std::string_view text, HostFacts& host) {
  if (text.starts_with("NET/IB") && has(text, ": Using") && has(text, "[0]")) {
    read_ports_in_use(keeper, line, after(text, ": Using"), host);
  } else if (text.starts_with("NET/IB") && has(text, "No device found")) {
    host.ports_line = host.ports_line ? host.ports_line : keeper.quote(line);
  } else if ((text.starts_with("Bootstrap") || text.starts_with("NET/Socket")) && has(text, ": Using")) {
    read_own_addresses(keeper, after(text, ": Using"), host);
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
  } else {
    return false;
  }
  return true;
}

std::string peer_named(std::string_view text) {
  text = until(text, " <,)");
  if (text.starts_with('[')) {
    text = until(text.substr(1), "]");
  } else if (std::ranges::count(text, ':') == 1) {
    text = until(text, ":");
  }
  return is_address(text) || is_plain_name(text) ? address_key(text) : std::string();
}

std::string gid_named(std::string_view text) {
  const std::string_view gid = until(text.substr(text.starts_with(' ') ? 1 : 0), " ,");
  return is_address(gid) ? address_key(gid) : std::string();
}

bool read_completion(std::string_view text, LogEvent& event) {
  // Each field is sought from the one before, since a failing job prints millions of these lines.
  std::string_view status = after(text, "status=");
  status = status.empty() ? after(text, "with error ") : status;
  const auto number = leading_number(status.starts_with("IBV_") ? after(status, "(") : status);
  event.number = number.value_or(0);
  event.peer = peer_named(after(text, "from peer "));
  if (event.number != status_flushed) {
    const std::string_view local = after(status, "localGid");
    const std::string_view remote = after(local.empty() ? status : local, "remoteGid");
    event.local_gid = gid_named(local);
    event.remote_gid = gid_named(remote.substr(remote.starts_with('s') ? 1 : 0));
    event.device = rdma_port_name(until(after(remote.empty() ? status : remote, "hca "), " "));
  }
  return event.number != 0;
}

/// "failed", "failed with error Invalid argument errno 22" or "failed with 110 Connection timed out, on dev ...".
void read_verbs_failure(std::string_view text, LogEvent& event) {
  std::string_view reason = until(after(text, "failed with "), ",");
  reason = reason.starts_with("error ") || leading_number(reason) ? after(reason, " ") : reason;
  event.detail = trim(reason.substr(0, std::min(reason.find(" errno"), longest_detail)));
  event.device = rdma_port_name(until(after(text, "on dev "), ", "));
  event.local_gid = gid_named(after(after(text, "GID index"), "local GID "));
  event.remote_gid = gid_named(after(text, "remote GID "));
}

void read_connect_failure(std::string_view text, LogEvent& event) {
  const std::string_view target = has(text, "onnect to ") ? after(text, "onnect to ") : after(text, "remote=");
  event.peer =
      peer_named(has(target, "(") && (target[0] == '(' || target.starts_with("any ")) ? after(target, "(") : target);
  event.detail = has(text, "refused") || has(text, "exceeded retries") ? "refused" : "";
}

/// Trainers and batch-size finders log an out-of-memory error that they caught. One that ends the job is raised.
bool was_caught(const LogLine& line) {
  const std::string text = to_lower(line.prefix()) + to_lower(line.message());
  return !has(text, "nccl warn") &&
         std::ranges::any_of(std::to_array({"warning", "with exception", "trying ", "retry", "recover"}),
                             [&](std::string_view word) { return has(text, word); });
}

void set_event_host(FactKeeper& keeper, std::string_view name, LogEvent& event) {
  if (const HostFacts* const host = keeper.job_host(name)) {
    event.host = host_key(host->name);
  }
}

bool read_process_end(FactKeeper& keeper, const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  if (text.starts_with("srun: ")) {
    if (!has(text, ": task")) {
      return false;
    }
    set_event_host(keeper, until(after(text, "error: "), ":"), event);
  } else if (text.starts_with(" exited on signal")) {
    set_event_host(keeper, last_word(line.prefix()), event);
  }
  if (has(text, ": Terminated") || has(text, ": -15") || has(text, "signal 15")) {
    return false;  // the launcher's own doing
  }
  for (const std::string_view death :
       {": Killed", ": Segmentation", ": Bus error", ": -9", ": -11", "signal 9", "signal 11"}) {
    event.sign = has(text, death) ? Sign::process_killed : event.sign;
  }
  return true;
}

}  // namespace

void read_nccl_info(FactKeeper& keeper, const LogLine& line, HostFacts& host, std::optional<int> gpu) {
  const std::string_view text = after(line.text.substr(line.at), "INFO ");
  if (text.starts_with("Channel ") || text.starts_with("Ring ")) {
    const std::string_view network = after(text, "via NET/IB");
    const auto index = leading_number(after(network, "/"));
    if (gpu && *gpu < most_gpus_of_a_host && index && *index < 64) {
      host.ports_of_gpu[*gpu] |= std::uint64_t{1} << *index;
    }
  } else if (read_announcement(keeper, line, text.substr(0, 2048), host)) {
    keeper.place_label(launcher_label(line.prefix()), host);
    if (keeper.file().hosts.size() < 2) {
      keeper.file().hosts.insert(host_key(host.name));
    }
  }
}

bool read_job_failure(FactKeeper& keeper, const LogLine& line, LogEvent& event) {
  const std::string_view text = line.message();
  if (event.sign == Sign::gpu_memory_full && was_caught(line)) {
    event.sign = Sign::other_warning;
  }
  switch (event.sign) {
    case Sign::completion_error:
      return read_completion(text, event);
    case Sign::registration_failed:
    case Sign::qp_creation_failed:
    case Sign::qp_connection_failed:
      read_verbs_failure(text, event);
      return true;
    case Sign::connect_failed:
      read_connect_failure(text, event);
      return !has(text, "retrying") && !has(text, "will retry");
    case Sign::peer_closed:
      event.peer = peer_named(after(text, !text.starts_with("Call") ? "peer "
                                          : has(text, "from ")      ? "from "
                                                                    : "send to "));
      return true;
    case Sign::timeout:
      event.number = leading_number(after(text, has(text, "SeqNum=") ? "SeqNum=" : "NCCL work: ")).value_or(0);
      event.detail = until(after(text, "OpType="), ",) ").substr(0, longest_detail);
      if (text.starts_with("NCCL timeout")) {  // settings are announced in the same words
        return !has(text, "=") && !has(text, "set") && std::ranges::none_of(text, is_digit);
      }
      return !text.starts_with("Timed out waiting") || has(text, " operation to complete");
    case Sign::host_memory_full:
      if (text.starts_with(": Out Of Memory")) {
        set_event_host(keeper, until(after(line.prefix(), "error: "), ":"), event);
      }
      return true;
    case Sign::node_failure:  // the step's "ON n0" is the batch host, not the lost one
      event.host.clear();
      event.label.clear();
      set_event_host(keeper, until(after(text, "failure on "), " ,"), event);
      return true;
    case Sign::cancelled:
      keeper.host(last_word(line.prefix()));
      return true;
    case Sign::process_failed:
      return read_process_end(keeper, line, event);
    case Sign::other_warning:
    case Sign::traceback:
      event.detail = normalise_signature(text.substr(0, longest_detail));
      event.number = static_cast<std::int64_t>(std::hash<std::string>()(event.detail) >> 1);
      return true;
    case Sign::job_error:
      return (!text.starts_with("NCCL error") || !has(text, "handling")) && !has(text, "driver shutting down");
    default:
      return true;
  }
}

}  // namespace fabric_probe::logs
