#include "triage/writers.hpp"

#include <algorithm>
#include <utility>

#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_pids_of_a_host = 16;
constexpr std::size_t longest_logger_prefix = 160;

}  // namespace

Writer writer_in(FactKeeper& keeper, std::string_view prefix) {
  Writer writer{process_tag(prefix)};
  if (!writer.tag) {
    return writer;
  }
  writer.known_host = keeper.known_host(writer.tag->host);
  if (writer.known_host != nullptr) {
    // In a large job it has left the CPU's cache since its last line.
    __builtin_prefetch(&writer.known_host->key);
    __builtin_prefetch(&writer.known_host->last_pid);
    return writer;
  }
  const std::string key = host_key(writer.tag->host);
  for (std::size_t start = 0; start < key.size(); ++start) {
    const HostFacts* const known = keeper.known_host(std::string_view(key).substr(start));
    if (known != nullptr && (start == 0 || std::ranges::count(known->pids, writer.tag->pid) > 0)) {
      writer.tag->host.remove_prefix(start);
      break;
    }
  }
  return writer;
}

HostFacts* host_of(FactKeeper& keeper, const Writer& writer) {
  HostFacts* const host =
      writer.known_host != nullptr || !writer.tag ? writer.known_host : keeper.host(writer.tag->host);
  if (host == nullptr) {
    return nullptr;
  }
  host->in_job = true;
  const std::uint64_t pid = writer.tag->pid;
  if (std::exchange(host->last_pid, pid) != pid && host->pids.size() < most_pids_of_a_host &&
      std::ranges::count(host->pids, pid) == 0) {
    host->pids.push_back(pid);
  }
  return host;
}

std::string logging_host(FactKeeper& keeper, std::string_view text) {
  const std::string_view prefix = text.substr(0, longest_logger_prefix);
  const HostFacts* const host = keeper.host(logger_host(prefix));
  if (host == nullptr) {
    return {};
  }
  return host->key;
}

}  // namespace fabric_probe::logs
