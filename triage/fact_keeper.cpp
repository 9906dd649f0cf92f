#include "triage/fact_keeper.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_log_hosts = 16'384;
constexpr std::size_t most_log_names = 65'536;  // of each kind: addresses, labels, interfaces
constexpr std::size_t most_log_ranks = 131'072;
constexpr std::size_t most_events = 40'000;
constexpr std::size_t most_events_of_a_kind = 20'000;
constexpr std::size_t events_reserved_for_a_kind = 500;  // so that no flood hides a cause that is read after it
constexpr std::size_t most_times_kept = 16;
constexpr std::size_t longest_prefix = 400;
constexpr std::size_t longest_message = 600;
constexpr std::size_t longest_quoted_prefix = 120;
constexpr std::size_t longest_summary_quote = 160;
constexpr std::size_t longest_quote = 320;

/// Cut only at blanks: redaction would not know half a name or address.
std::string shortened(std::string_view text, std::size_t longest) {
  return text.size() <= longest ? std::string(text)
                                : std::string(text.substr(0, std::min(text.rfind(' ', longest), longest))) + " ...";
}

/// After NCCL's level, else at the word that holds the phrase.
std::size_t message_start(const LogLine& line) {
  constexpr std::string_view level = "NCCL WARN";
  const std::size_t prefix_start = line.at - line.prefix().size();
  const std::size_t at = line.text.substr(prefix_start, line.prefix().size() + level.size()).rfind(level);
  return prefix_start + (at != std::string_view::npos ? at + level.size() : line.prefix().find_last_of(" ]") + 1);
}

void claim_for_host(std::map<std::string, std::string>& owners, std::string name, const HostFacts& host) {
  const std::string& key = host.key;
  if (std::string& owner = owners.try_emplace(std::move(name), key).first->second; owner != key) {
    owner.clear();
  }
}

/// Equal for the lines that say the same thing about the same parties. Those of no known host differ by file.
std::uint64_t fingerprint_of_event(const LogEvent& event, std::size_t file) {
  const auto pair_of = [](int high, int low) {
    return static_cast<std::uint64_t>(high) << 32 | static_cast<std::uint32_t>(low);
  };
  Fingerprint print;
  print.add(pair_of(static_cast<int>(event.kind), event.handled   ? 1
                                                  : event.at_boot ? 2
                                                                  : 0))
      .add(pair_of(event.rank.value_or(-1), event.gpu.value_or(-1)))
      .add(static_cast<std::uint64_t>(event.number))
      .add(event.host.empty() ? file : 0);
  print.add(event.host).add(event.label).add(event.device).add(event.peer).add(event.peer_device).add(event.remote_gid);
  for (const int rank : event.ranks) {
    print.add(static_cast<std::uint64_t>(rank));
  }
  return print.value();
}

}  // namespace

std::string_view LogLine::prefix() const {
  const std::size_t start = at - std::min(at, longest_prefix);
  return text.substr(start, at - start);
}

std::string_view LogLine::message() const {
  return text.substr(at, longest_message);
}

bool FactKeeper::has_room(std::size_t used, std::size_t limit) {
  facts_.lines_dropped += used < limit ? 0 : 1;
  return used < limit;
}

HostFacts* FactKeeper::host(std::string_view name) {
  if (HostFacts* const known = known_host(name)) {
    return known;
  }
  if (!is_plain_name(name)) {
    return nullptr;
  }
  const std::string key = host_key(name);
  HostFacts* found = known_host(key);
  if (found == nullptr && has_room(facts_.hosts.size(), most_log_hosts)) {
    found = &facts_.hosts.emplace(key, HostFacts{std::string(short_host_name(name)), key}).first->second;
    host_of_name_.add(fingerprint_of(key), *found);
  }
  if (found != nullptr && name != key && host_of_name_.size() < most_log_names) {
    host_of_name_.add(fingerprint_of(name), *found);
  }
  return found;
}

HostFacts* FactKeeper::job_host(std::string_view name) {
  HostFacts* const found = host(name);
  if (found != nullptr) {
    found->in_job = true;
  }
  return found;
}

void FactKeeper::place_address(std::string_view address, const HostFacts& host) {
  if (is_address(address) && !address.starts_with("127.") && has_room(facts_.host_of_address.size(), most_log_names)) {
    claim_for_host(facts_.host_of_address, address_key(address), host);
  }
}

void FactKeeper::place_label(std::string_view label, const HostFacts& host) {
  if (!label.empty() && has_room(facts_.host_of_label.size(), most_log_names)) {
    claim_for_host(facts_.host_of_label, std::string(label), host);
  }
}

void FactKeeper::place_rank(int rank, int communicator_size, const HostFacts& host) {
  if (!has_room(static_cast<std::size_t>(std::max(rank, communicator_size - 1)), most_log_ranks)) {
    return;
  }
  facts_.job_size = std::max(facts_.job_size, communicator_size);
  RankPlace& place = facts_.ranks[rank];
  if (place.host.empty() ||
      (place.communicator_size > 0 && (communicator_size == 0 || communicator_size > place.communicator_size))) {
    place = {host.key, communicator_size};
  }
}

void FactKeeper::place_interface(const std::string& host, std::string_view name, std::string_view pci) {
  if (has_room(facts_.pci_of_interface.size(), most_log_names)) {
    const std::string owner = host.empty() ? unnamed_host_mark + std::to_string(facts_.files.size() - 1) : host;
    facts_.pci_of_interface[{owner, std::string(name)}] = pci;
  }
}

LogEvent* FactKeeper::add(LogEvent&& event, const LogLine& line) {
  const std::uint64_t fingerprint = fingerprint_of_event(event, facts_.files.size());
  auto may_be_kept = may_be_kept_[(fingerprint >> 32) % may_be_kept_bits];
  LogEvent* kept = may_be_kept ? kept_events_.find(fingerprint) : nullptr;
  if (kept != nullptr) {
    ++kept->count;
    kept->stated = kept->stated || event.stated;
  } else {
    // Flushes share the room of mere warnings, to leave that of the errors which caused them.
    const bool flush = event.kind == EventKind::completion_error && event.number == status_flushed;
    std::size_t& of_kind = kept_of_kind_.at(static_cast<std::size_t>(flush ? EventKind::warning : event.kind));
    if (!has_room(of_kind, facts_.events.size() < most_events ? most_events_of_a_kind : events_reserved_for_a_kind)) {
      return nullptr;
    }
    ++of_kind;
    event.quote = quote(line);
    const std::string_view message = trim(line.text.substr(message_start(line)));
    const bool needs_prefix = !event.from_nccl && (event.from_kernel || !has(message, " "));
    event.message = shortened(needs_prefix ? event.quote.text : message, longest_summary_quote);
    kept = &facts_.events.emplace_back(std::move(event));
    kept_events_.add(fingerprint, *kept);
    may_be_kept = true;
  }
  if (kept->quote.file + 1 == facts_.files.size()) {
    kept->last_line = std::max(kept->last_line, line.number);
  }
  if (const auto time = wall_time(line.prefix()); time && (kept->times.empty() || kept->times.back() != *time)) {
    if (kept->times.size() == most_times_kept) {
      kept->times.erase(kept->times.begin());
    }
    kept->times.push_back(*time);
  }
  return kept;
}

Quote FactKeeper::quote(const LogLine& line) const {
  auto start = static_cast<std::size_t>(line.prefix().data() - line.text.data());
  if (const auto tag = process_tag(line.prefix())) {
    start = static_cast<std::size_t>(tag->host.data() - line.text.data());
    start -= line.text.substr(0, start).ends_with('[') ? 1 : 0;
  } else if (const std::size_t torch = line.prefix().find("[rank"); torch != std::string_view::npos) {
    start += torch;
  }
  if (line.at - start > longest_quoted_prefix) {
    start = std::min(line.text.find(' ', line.at - longest_quoted_prefix), line.at);
  }
  return {facts_.files.size() - 1, line.number, shortened(trim(line.text.substr(start)), longest_quote)};
}

}  // namespace fabric_probe::logs
