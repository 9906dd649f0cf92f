#include "triage/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>

#include "support/text.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

// One log may be in UTC and another in local time, up to 14 hours apart; and a time-out may take 2 hours.
constexpr std::chrono::hours longest_cause_to_failure{16};
constexpr std::chrono::days log_year{366};

bool is_network_failure(EventKind kind) {
  using enum EventKind;
  return kind == completion_error || kind == timeout || kind == gpu_wait_timeout || kind == peer_closed ||
         kind == connect_failed || kind == qp_connection_failed || kind == network_error;
}

/// What a machine reports of itself, whichever job is running.
bool is_machine_event(const LogEvent& event) {
  using enum EventKind;
  const auto kinds = {
      port_down,      port_up,       pcie_corrected,     pcie_uncorrected, adapter_failed, module_error,  overheating,
      slot_power_low, xid,           gpu_hardware_error, host_memory_full, kernel_crash,   kernel_lockup, hung_task,
      storage_hung,   hardware_error};
  return event.from_kernel || std::ranges::count(kinds, event.kind) > 0;
}

std::string reporter_of(const Clue& clue) {
  const LogEvent& event = *clue.event;
  if (!clue.own.host.empty()) {
    return clue.own.host;
  }
  if (event.rank) {
    return fmt::format("rank {}", *event.rank);
  }
  return leading_number(event.label) ? "task " + event.label
         : !event.local_gid.empty()  ? "GID " + event.local_gid
                                     : fmt::format("file {}", event.quote.file);
}

bool is_log_word(std::string_view word) {
  const auto words = {"dmesg",   "kern",   "kernel", "syslog", "messages", "journal",
                      "console", "vmcore", "log",    "txt",    "gz"};
  return std::ranges::count(words, word) > 0;
}

/// "gpu-17" from "dmesg-gpu-17.txt" or "gpu-17.kern.log.1", where that looks like a host's name.
std::string host_beside_log_words(std::string_view file) {
  std::string_view name;
  bool any_log_word = false;
  for (std::string_view part : split(file, '.')) {
    const std::string_view first = until(part, "-_");
    part.remove_prefix(is_log_word(first) ? std::min(part.size(), first.size() + 1) : 0);
    const std::size_t last = part.find_last_of("-_");
    const bool ends_so = last != std::string_view::npos && is_log_word(part.substr(last + 1));
    any_log_word = any_log_word || ends_so || (is_log_word(first) && first != "log" && first != "txt" && first != "gz");
    name = name.empty() ? part.substr(0, ends_so ? last : part.size()) : name;
  }
  const bool plausible = is_plain_name(name) && is_letter(name[0]) && std::ranges::any_of(name, is_digit);
  return any_log_word && plausible ? std::string(name) : "";
}

}  // namespace

Job::Job(const LogFacts& read, const TriageOptions& options)
    : facts(read), cluster(read, options), similarity(options.similarity) {
  for (const LogFile& file : facts.files) {
    host_of_file_name_.push_back(host_in_file_name(to_lower(file.name)));
  }
  std::vector<std::set<int>> ranks_of_file(facts.files.size());
  for (const LogEvent& event : facts.events) {
    if (event.rank && ranks_of_file[event.quote.file].size() < 2) {
      ranks_of_file[event.quote.file].insert(*event.rank);
    }
  }
  for (const LogEvent& event : facts.events) {
    if (facts.files[event.quote.file].recognised) {
      clues_.push_back({&event, {host_of(event, ranks_of_file[event.quote.file].size() < 2), ""}});
    }
  }
  std::ranges::stable_sort(clues_, {},
                           [](const Clue& clue) { return std::pair(clue.event->quote.file, clue.event->quote.line); });
  for (const auto& [interface, pci] : facts.pci_of_interface) {
    const auto& [host, name] = interface;
    const bool bare = host.starts_with(unnamed_host_mark);
    cluster.learn_interface(bare ? host_of_file_name_.at(leading_number(host.substr(1)).value_or(0)) : host, name, pci);
  }
  for (Clue& clue : clues_) {
    clue.own.port = own_port(*clue.event, clue.own.host);
    clue.reporter = reporter_of(clue);
    kinds_seen_.insert(clue.kind());
    cluster.learn_address(clue.event->local_gid, clue.own);
    note_failure(clue);
  }
  for (Clue& clue : clues_) {
    place_peer(clue);
  }
  for (const auto& [key, host] : facts.hosts) {
    if (host.in_job && is_silent(key)) {
      silent_hosts_.insert(key);
    }
  }
  for (const auto& [address, host] : facts.host_of_address) {
    addressed_hosts_.insert(host);
  }
}

std::string Job::host_in_file_name(const std::string& path) const {
  constexpr std::size_t longest_name = 64;
  const auto in_word = [&](std::size_t at) { return at < path.size() && (is_letter(path[at]) || is_digit(path[at])); };
  const std::size_t slash = path.rfind('/');
  const std::size_t file_start = slash + 1;
  const std::size_t folder_start = slash == std::string::npos || slash == 0 ? 0 : path.rfind('/', slash - 1) + 1;
  for (const auto& [from, to] : {std::pair(file_start, path.size()), std::pair(folder_start, file_start)}) {
    for (std::size_t start = from; start < to; ++start) {
      if (start > from && in_word(start - 1)) {
        continue;
      }
      for (std::size_t end = std::min(to, start + longest_name); end > start; --end) {
        if (!in_word(end) && cluster.hosts().contains(path.substr(start, end - start))) {
          return path.substr(start, end - start);
        }
      }
    }
  }
  const std::string_view file = std::string_view(path).substr(file_start);
  std::string in_file = host_beside_log_words(file);
  if (!in_file.empty() || !is_log_word(until(file, ".")) || file_start == 0 || facts.files.size() < 2) {
    return in_file;
  }
  // One folder for each host, if the folders tell the files apart.
  const std::string folder = path.substr(folder_start, slash - folder_start);
  const bool one_folder = to_lower(facts.files.front().name).starts_with(path.substr(0, file_start)) &&
                          to_lower(facts.files.back().name).starts_with(path.substr(0, file_start));
  return one_folder ? "" : host_beside_log_words(folder + ".dmesg");
}

std::string Job::host_of(const LogEvent& event, bool file_has_one_rank) const {
  if (!event.host.empty() || event.kind == EventKind::node_failure) {
    return event.host;
  }
  if (const auto labelled = facts.host_of_label.find(event.label);
      labelled != facts.host_of_label.end() && !labelled->second.empty()) {
    return labelled->second;
  }
  if (cluster.hosts().contains(host_key(event.label))) {
    return host_key(event.label);
  }
  const auto place = event.rank ? facts.ranks.find(*event.rank) : facts.ranks.end();
  if (place != facts.ranks.end()) {
    return place->second.host;
  }
  // In a merged log that shows only the first rank's start-up, the other ranks may be anywhere.
  const std::set<std::string>& writers = facts.files[event.quote.file].hosts;
  if (writers.size() == 1 && file_has_one_rank &&
      (facts.files.size() > 1 || facts.job_size <= static_cast<int>(facts.ranks.size()))) {
    return *writers.begin();
  }
  const std::string& named = host_of_file_name_[event.quote.file];
  return writers.size() < 2 && (is_machine_event(event) || cluster.hosts().contains(named)) ? named : "";
}

std::string Job::own_port(const LogEvent& event, const std::string& host) const {
  if (event.device_is_adapter) {
    return cluster.port_of_device(host, event.device);
  }
  if (is_machine_event(event)) {
    return cluster.port_of_interface(host, event.device);
  }
  if (const auto owner = cluster.owner_of(event.local_gid); owner && owner->host == host && !owner->port.empty()) {
    return owner->port;
  }
  const auto known = facts.hosts.find(host);
  if (event.kind != EventKind::completion_error || known == facts.hosts.end()) {
    return {};
  }
  // Older versions name no adapter, but said at start-up which one each GPU's channels use.
  const HostFacts& writer = known->second;
  const auto used =
      event.gpu && !writer.merged_ports ? writer.ports_of_gpu.find(*event.gpu) : writer.ports_of_gpu.end();
  if (used != writer.ports_of_gpu.end() && std::has_single_bit(used->second)) {
    const auto index = static_cast<std::size_t>(std::countr_zero(used->second));
    return index < writer.ports.size() ? writer.ports[index] : "";
  }
  return writer.ports.size() == 1 ? writer.ports.front() : "";
}

void Job::place_peer(Clue& clue) const {
  const auto by_address = cluster.owner_of(clue.event->peer);
  const auto by_gid = cluster.owner_of(clue.event->remote_gid);
  if (by_gid && (!by_address || by_address->host == by_gid->host)) {
    clue.peer = *by_gid;
  } else if (by_address) {
    // An IP address there is the control network's, and says nothing of the port.
    clue.peer = {by_address->host, is_lid(clue.event->peer) ? by_address->port : ""};
  } else if (!is_address(clue.event->peer) && clue.event->peer != "localhost") {
    clue.peer.host = clue.event->peer;
  }
  if (!clue.event->peer_device.empty()) {
    clue.peer.port = cluster.port_of_device(clue.peer.host, clue.event->peer_device);
  }
}

void Job::note_failure(const Clue& clue) {
  const LogEvent& event = *clue.event;
  if (event.kind == EventKind::process_killed || event.kind == EventKind::process_failed ||
      event.kind == EventKind::traceback) {
    exited_hosts_.insert(clue.own.host);
  }
  if (is_network_failure(event.kind) || event.kind == EventKind::job_error || event.kind == EventKind::stated_cause) {
    complaining_hosts_.insert(clue.own.host);
    first_failures_.try_emplace(event.quote.file, event.quote.line);
    if (!event.times.empty()) {
      failure_time_ = std::min(failure_time_.value_or(event.times.front()), event.times.front());
    }
  }
}

Clues Job::unused(std::initializer_list<EventKind> kinds) {
  if (std::ranges::none_of(kinds, [&](EventKind kind) { return kinds_seen_.contains(kind); })) {
    return {};
  }
  return clues_where(all_unused(), [&](const Clue& clue) { return std::ranges::count(kinds, clue.kind()) > 0; });
}

Clues Job::all_unused() {
  Clues found;
  for (Clue& clue : clues_) {
    if (!clue.used) {
      found.push_back(&clue);
    }
  }
  return found;
}

bool Job::follows_a_failure(const Clue& clue) const {
  const auto first = first_failures_.find(clue.event->quote.file);
  return first != first_failures_.end() && first->second < clue.event->quote.line;
}

bool Job::precedes_a_failure(const Clue& clue) const {
  return first_failures_.contains(clue.event->quote.file) && !follows_a_failure(clue);
}

bool Job::job_went_on(const Clue& clue) const {
  const LogEvent& event = *clue.event;
  const auto host = facts.hosts.find(clue.own.host);
  const LogFile& file = facts.files[event.quote.file];
  const bool is_unplaced_warning = event.kind == EventKind::warning && !event.from_nccl && clue.own.host.empty();
  return file.last_progress_line > event.last_line || (is_unplaced_warning && file.last_init_line > event.last_line) ||
         (host != facts.hosts.end() && host->second.last_init_file == event.quote.file &&
          host->second.last_init_line > event.last_line);
}

std::string Job::host_of_rank(int rank) const {
  const auto place = facts.ranks.find(rank);
  return place == facts.ranks.end() ? "" : place->second.host;
}

std::string Job::host_of_task(int task) const {
  const auto place = facts.host_of_label.find(std::to_string(task));
  return place == facts.host_of_label.end() ? "" : place->second;
}

std::string Job::why_unrelated(const Clue& clue) const {
  const auto host = facts.hosts.find(clue.own.host);
  const bool all_ranks_placed = facts.job_size > 1 && static_cast<int>(facts.ranks.size()) >= facts.job_size;
  if (all_ranks_placed && host != facts.hosts.end() && !host->second.in_job) {
    return "its host ran no rank of this job";
  }
  if (!failure_time_ || clue.event->times.empty() || !is_machine_event(*clue.event)) {
    return {};
  }
  Seconds nearest = log_year;
  for (const LogTime time : clue.event->times) {
    const Seconds before(std::remainder((*failure_time_ - time).count(), Seconds(log_year).count()));
    nearest = std::chrono::abs(before) < std::chrono::abs(nearest) ? before : nearest;
  }
  if (std::chrono::abs(nearest) <= longest_cause_to_failure) {
    return {};
  }
  return fmt::format("it is dated {} {} the job's failure",
                     count_of(std::chrono::round<std::chrono::days>(std::chrono::abs(nearest)).count(), "day"),
                     nearest.count() > 0 ? "before" : "after");
}

std::string Job::quote(const Quote& quote) const {
  return fmt::format("{}:{}: {}", printable(facts.files[quote.file].name), quote.line, printable(quote.text));
}

std::string Job::quote(const Clue& clue) const {
  return quote(clue.event->quote) + (clue.event->count > 1 ? fmt::format(" ({} times)", clue.event->count) : "");
}

std::string Job::names(const std::set<std::string>& hosts, const std::string& otherwise) const {
  std::vector<std::string> listed;
  listed.reserve(hosts.size());
  for (const std::string& host : hosts) {
    listed.push_back(cluster.name_of_host(host));
  }
  std::ranges::sort(listed, natural_less);
  return listed.empty() ? otherwise : list_some(listed);
}

Clues clues_where(const Clues& clues, const std::function<bool(const Clue&)>& wanted) {
  Clues found;
  std::ranges::copy_if(clues, std::back_inserter(found), [&](const Clue* clue) { return wanted(*clue); });
  return found;
}

std::set<std::string> hosts_of(const Clues& clues) {
  std::set<std::string> hosts;
  for (const Clue* clue : clues) {
    hosts.insert(clue->own.host);
  }
  hosts.erase("");
  return hosts;
}

void cite(const Job& job, Cause& cause, std::string_view role, const Clues& clues, std::size_t most) {
  std::set<HostAndName> quoted;
  std::uint64_t lines_left = 0;
  for (Clue* clue : clues) {
    clue->used = true;
    cause.quoted.push_back(clue);
    const std::string place = clue->own.host.empty() ? std::to_string(clue->event->quote.file) : clue->own.host;
    if (quoted.size() < most && quoted.emplace(place, std::to_string(static_cast<int>(clue->kind()))).second) {
      cause.finding.evidence.push_back(fmt::format("{}: {}", role, job.quote(*clue)));
    } else {
      lines_left += clue->event->count;
    }
  }
  if (lines_left > 0) {
    const std::size_t hosts = hosts_of(clues).size();
    cause.finding.evidence.back() += fmt::format(" [and {}{}]", count_of(lines_left, "more line"),
                                                 hosts > 1 ? fmt::format("; {} hosts in all", hosts) : "");
  }
}

std::string name_numbers(std::string_view noun, const std::set<int>& numbers) {
  constexpr std::size_t most_listed = 8;
  std::vector<std::string> listed;
  listed.reserve(numbers.size());
  for (const int number : numbers) {
    listed.push_back(std::to_string(number));
  }
  return fmt::format("{}{} {}", noun, numbers.size() == 1 ? "" : "s", list_some(listed, most_listed));
}

Cause suspect_cause(FindingCode code, Scope scope, CauseClass cause_class, Explains explains) {
  return {.finding = {.code = code, .scope = scope, .cause_class = cause_class, .severity = Severity::suspect},
          .explains = explains};
}

}  // namespace fabric_probe::logs
