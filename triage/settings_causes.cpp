#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/line_text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

using HostsByValue = std::map<std::string, std::set<std::string>>;

HostsByValue hosts_by_value(const Job& job, const std::function<std::string(const HostFacts&)>& value_of) {
  HostsByValue groups;
  for (const auto& [key, host] : job.facts.hosts) {
    groups[value_of(host)].insert(key);
  }
  groups.erase("");
  return groups;
}

/// Those outside the one largest group; none where two groups tie.
std::set<std::string> minority_hosts(const HostsByValue& groups) {
  std::size_t largest = 0;
  for (const auto& [value, hosts] : groups) {
    largest = std::max(largest, hosts.size());
  }
  std::set<std::string> odd;
  if (std::ranges::count(groups, largest, [](const auto& group) { return group.second.size(); }) == 1) {
    for (const auto& [value, hosts] : groups) {
      odd.insert(hosts.size() == largest ? hosts.end() : hosts.begin(), hosts.end());
    }
  }
  return odd;
}

/// "3 on n1 and n2; 1 on n3".
std::string describe_values(const Job& job, const HostsByValue& groups) {
  constexpr std::size_t most_values = 4;
  std::vector<std::string> parts;
  for (const auto& [value, hosts] : groups) {
    if (parts.size() < most_values) {
      parts.push_back(fmt::format("{} on {}", printable(value), job.names(hosts)));
    }
  }
  return fmt::format("{}{}", fmt::join(parts, "; "), groups.size() > most_values ? "; and others" : "");
}

/// Names alone prove nothing: on many clusters one rail has different names on different hosts.
std::string port_count_and_type(const HostFacts& host) {
  if (!host.ports_line) {
    return {};
  }
  return host.ports.empty() ? "no RDMA port"
                            : count_of(host.ports.size(), fmt::format("{} port", fmt::join(host.link_types, " and ")));
}

/// "mlx5_10", where NCCL_IB_HCA lists "mlx5_1" and the host has both.
std::string port_selected_by_accident(const HostFacts& host) {
  if (host.hca_setting.empty() || host.hca_setting.starts_with('=') || host.hca_setting.starts_with('^')) {
    return {};
  }
  std::set<std::string_view> listed;
  for (const std::string_view entry : split(host.hca_setting, ',')) {
    listed.insert(until(entry, ":"));
  }
  for (const std::string& meant : host.ports) {
    for (const std::string& port : host.ports) {
      const std::string_view name = until(meant, ":");
      if (listed.contains(name) && port.starts_with(name) && !listed.contains(until(port, ":"))) {
        return std::string(until(port, ":"));
      }
    }
  }
  return {};
}

void cite_selections(const Job& job, const HostsByValue& groups, Cause& cause) {
  constexpr std::size_t most_lines = 6;
  for (const auto& [value, hosts] : groups) {
    const HostFacts& host = job.facts.hosts.at(*hosts.begin());
    if (host.ports_line && cause.finding.evidence.size() < most_lines) {
      cause.finding.evidence.push_back("selected: " + job.quote(*host.ports_line));
    }
  }
}

enum class GidFamily { unknown, unset, link_local, ipv6, ipv4 };  // from the least likely to be meant

GidFamily gid_family(const std::string& gid) {
  if (gid.empty() || gid == "::") {
    return gid.empty() ? GidFamily::unknown : GidFamily::unset;
  }
  return gid.starts_with("fe80:") ? GidFamily::link_local : has(gid, ":") ? GidFamily::ipv6 : GidFamily::ipv4;
}

bool has_mismatched_gids(const Clue& clue) {
  const GidFamily local = gid_family(clue.event->local_gid);
  const GidFamily remote = gid_family(clue.event->remote_gid);
  return local != GidFamily::unknown && remote != GidFamily::unknown && (local != remote || local == GidFamily::unset);
}

/// A time-out is the peer not answering for its address, which has other causes too.
bool is_local_gid_failure(const Clue& clue) {
  const std::string& reason = clue.event->detail;
  return clue.kind() == EventKind::qp_connection_failed && !has(reason, "timed out") && !has(reason, "allocate memory");
}

}  // namespace

void find_hca_mismatches(Job& job, Causes& causes) {
  const HostsByValue shapes = hosts_by_value(job, port_count_and_type);
  const HostsByValue accidents = hosts_by_value(job, port_selected_by_accident);
  const HostsByValue settings = hosts_by_value(job, [](const HostFacts& host) { return host.hca_setting; });
  const HostsByValue selections = hosts_by_value(job, [](const HostFacts& host) {
    return fmt::format("{}", fmt::join(std::set(host.ports.begin(), host.ports.end()), ","));
  });
  const Clues refusals = job.unused({EventKind::mixed_link_layers});
  const bool settings_differ =
      settings.size() > 1 && selections.size() > 1 && job.has_failed() && !any_stopped_the_job(causes);
  if (shapes.size() < 2 && accidents.empty() && refusals.empty() && !settings_differ) {
    return;
  }
  Cause cause = suspect_cause(FindingCode::nccl_hca_mismatch, Scope::node, CauseClass::config, Explains::ports);
  Finding& finding = cause.finding;
  finding.next_step =
      "Set NCCL_IB_HCA to the compute rails alone, with a leading = for exact names. Where a port is missing, "
      "run `fabric-probe local` on that host: NCCL leaves out ports that are down.";
  cite(job, cause, "cause", refusals);
  if (!accidents.empty()) {
    for (const auto& [port, hosts] : accidents) {
      cause.hosts.insert(hosts.begin(), hosts.end());
    }
    finding.summary =
        fmt::format("NCCL_IB_HCA matches by prefix, and so also selects {}.", describe_values(job, accidents));
    finding.next_step =
        fmt::format("Set NCCL_IB_HCA=={}", printable(job.facts.hosts.at(*cause.hosts.begin()).hca_setting));
    cite_selections(job, accidents, cause);
  } else if (shapes.size() > 1 || settings_differ) {
    const HostsByValue& groups = shapes.size() > 1 ? shapes : selections;
    cause.hosts = minority_hosts(groups);
    finding.summary =
        fmt::format("NCCL selected different ports on different hosts: {}.", describe_values(job, groups));
    cite_selections(job, groups, cause);
  } else {
    cause.hosts = hosts_of(refusals);
    finding.summary = "NCCL selected both InfiniBand and RoCE ports, and cannot connect one kind to the other.";
  }
  if (!settings.empty()) {
    finding.evidence.push_back("NCCL_IB_HCA is " + describe_values(job, settings));
  }
  finding.scope = cause.hosts.empty() ? Scope::fabric : Scope::node;
  causes.push_back(std::move(cause));
}

void find_gid_mismatches(Job& job, Causes& causes) {
  std::set<std::string> broken;  // a port that has just gone down has no GID either
  for (const Cause& cause : causes) {
    if (cause.explains == Explains::ports && cause.finding.code != FindingCode::nccl_hca_mismatch) {
      broken.insert(cause.hosts.begin(), cause.hosts.end());
      broken.insert(cause.affected.begin(), cause.affected.end());
    }
  }
  const Clues clues =
      clues_where(job.unused({EventKind::qp_connection_failed, EventKind::completion_error}), [&](const Clue& clue) {
        return (has_mismatched_gids(clue) || is_local_gid_failure(clue)) && !broken.contains(clue.own.host) &&
               !broken.contains(clue.peer.host);
      });
  if (clues.empty()) {
    return;
  }
  Cause cause = suspect_cause(FindingCode::gid_mismatch, Scope::node, CauseClass::config, Explains::ports);
  for (const Clue* clue : clues) {
    const bool peer_is_odd =
        has_mismatched_gids(*clue) && gid_family(clue->event->remote_gid) < gid_family(clue->event->local_gid);
    cause.hosts.insert(peer_is_odd ? clue->peer.host : clue->own.host);
  }
  cause.hosts.erase("");
  cite(job, cause, "cause", clues);
  const HostsByValue indices = hosts_by_value(job, [](const HostFacts& host) { return host.gid_index_setting; });
  if (!indices.empty()) {
    cause.finding.evidence.push_back("NCCL_IB_GID_INDEX is " + describe_values(job, indices));
  }
  if (std::set<std::string> odd = minority_hosts(indices); !odd.empty()) {
    cause.hosts = std::move(odd);
  }
  cause.finding.summary =
      fmt::format("The GID in use on {} {}.", job.names(cause.hosts),
                  has_mismatched_gids(*clues.front()) ? "is of another address family than its peers'"
                                                      : "could not be used to connect a queue pair");
  cause.finding.next_step =
      "Unset NCCL_IB_GID_INDEX, or set it to the RoCE v2 entry with the rail's address in each host's table "
      "(/sys/class/infiniband/*/ports/*/gids). The probe names an index that works.";
  cause.needs_probe = true;
  for (const std::string& host : cause.hosts) {
    cause.worth_probing.insert({host, ""});
  }
  causes.push_back(std::move(cause));
}

}  // namespace fabric_probe::logs
