#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "record/slurm_block.hpp"
#include "support/text.hpp"
#include "triage/common_ends.hpp"
#include "triage/failure_patterns.hpp"
#include "triage/line_text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t fewest_ends_failing_alike = 3;
constexpr std::size_t most_causes_tried = 256;

constexpr std::string_view cross_rail_advice =
    "Where rails do not reach each other, keep traffic on its rail (NCCL_CROSS_NIC=0, or "
    "MC_ENABLE_DEST_DEVICE_AFFINITY=1 for Mooncake), or add routes between them.";

/// One way for two hosts to fail with each other.
struct PeerFailure {
  FindingCode code = FindingCode::retries_exceeded;
  CauseClass cause_class = CauseClass::unknown;
  std::string_view what;  // "RDMA retries were exceeded"
  std::string_view advice;
};

constexpr PeerFailure exhausted_retries{
    FindingCode::retries_exceeded, CauseClass::unknown, "RDMA retries were exceeded",
    "A bad link, a wrong MTU or GID and a dead process all look like this, so test before draining anything."};
constexpr PeerFailure unresolved_gids{FindingCode::gid_mismatch, CauseClass::config,
                                      "The peer's GID could not be resolved",
                                      "Check NCCL_IB_GID_INDEX and the rails' addresses and routes; where rails do not "
                                      "reach each other, set NCCL_CROSS_NIC=0."};
constexpr PeerFailure refused_bootstrap{FindingCode::unreachable, CauseClass::config,
                                        "The start-up connection over TCP failed",
                                        "Check that the process was running, that NCCL_SOCKET_IFNAME and MASTER_ADDR "
                                        "name a network that all hosts share, and that no "
                                        "firewall or tenant boundary lies between them."};

bool touches_port(const Cause& cause, const PortRef& end) {
  if (!cause.hosts.contains(end.host) && !cause.affected.contains(end.host)) {
    return false;
  }
  const bool one_port = cause.finding.code == FindingCode::flapping && !cause.worth_probing.contains({end.host, ""});
  return !one_port || end.port.empty() || cause.worth_probing.contains(end);
}

bool accounts_for(const Job& job, const Cause& cause, const Clue& failure) {
  if (cause.explains < Explains::process) {
    return false;
  }
  if (touches_port(cause, failure.peer) || (cause.explains == Explains::ports && touches_port(cause, failure.own))) {
    return true;
  }
  // An end that cannot be named may be the cause's host, unless that host's address is known to be another.
  const bool unplaced = cause.hosts.empty() && cause.affected.empty();
  const bool may_be_peer = std::ranges::any_of(cause.hosts, [&](const std::string& host) {
    return host != failure.own.host && (peer_end(failure).empty() || !job.has_address(host));
  });
  return unplaced || (failure.peer.host.empty() && may_be_peer);
}

void give_to_causes(const Job& job, Clues& failures, Causes& causes) {
  for (std::size_t index = 0; index < std::min(causes.size(), most_causes_tried) && !failures.empty(); ++index) {
    Cause& cause = causes[index];
    Clues taken = clues_where(failures, [&](const Clue& failure) { return accounts_for(job, cause, failure); });
    for (Clue* clue : taken) {
      clue->used = true;
    }
    std::erase_if(failures, [](const Clue* clue) { return clue->used; });
    cause.aftermath.insert(cause.aftermath.end(), taken.begin(), taken.end());
  }
}

void give_cascades(Clues& failures, Causes& causes) {
  std::vector<Clues> explained;
  std::ranges::transform(causes, std::back_inserter(explained), &Cause::aftermath);
  const std::vector<Clues> cascades = take_cascades(std::move(explained), failures);
  for (std::size_t index = 0; index < causes.size(); ++index) {
    for (Clue* clue : cascades[index]) {
      clue->used = true;
      causes[index].aftermath.push_back(clue);
    }
  }
}

/// The host's ports that took part in the failures; an empty one where none is known.
std::set<PortRef> ports_involved(const Job& job, const std::string& host, const Clues& failures) {
  std::set<PortRef> ports;
  for (const Clue* clue : failures) {
    if (clue->own.host == host || clue->peer.host == host) {
      ports.insert({host, clue->own.host == host ? clue->own.port : facing_port(job, *clue)});
    }
  }
  if (ports.size() > 1) {
    ports.erase({host, ""});
  }
  return ports.empty() ? std::set<PortRef>{{host, ""}} : ports;
}

void blame_end(const Job& job, const std::string& host, const Clues& failures, Cause& cause) {
  cause.hosts.insert(host);
  if (!cause.needs_probe) {
    return;
  }
  for (const PortRef& port : ports_involved(job, host, failures)) {
    const std::string& peers_port = failures.front()->own.port;
    const bool nothing_known = port.port.empty() && job.cluster.ports_of(host).empty();
    cause.worth_probing.insert(nothing_known ? PortRef{host, peers_port} : port);
    if (nothing_known && !peers_port.empty()) {
      cause.finding.evidence.push_back(fmt::format(
          "The logs do not list the adapters of {}; the command assumes that they are named like its peers'",
          job.names({host})));
    } else if (!port.port.empty()) {
      cause.links.insert(port);
    }
  }
}

Cause start_peer_cause(const Job& job, const PeerFailure& kind, const Clues& failures) {
  Cause cause = suspect_cause(kind.code, Scope::node, kind.cause_class, Explains::timeouts);
  cause.needs_probe = kind.code != FindingCode::unreachable;
  cause.finding.next_step = kind.advice;
  cite(job, cause, "cause", failures);
  return cause;
}

void note_silence(const Job& job, Cause& cause) {
  if (!cause.hosts.empty() && std::ranges::all_of(cause.hosts, [&](const std::string& host) {
        return job.is_silent(host) && !job.has_exited(host);
      })) {
    cause.finding.evidence.push_back(fmt::format("{} wrote no error", job.names(cause.hosts)));
    cause.finding.next_step += fmt::format(" Add the kernel log of {} to rule out a crash.", job.names(cause.hosts));
  }
}

std::string how_to_find_owner(const std::string& address) {
  return is_lid(address)
             ? fmt::format("The logs do not say whose LID that is: run `smpquery nodedesc {}`, or add --run.",
                           after(address, " "))
             : "The logs do not say whose address that is: look it up with `getent hosts`, or add --run, or rerun with "
               "NCCL_DEBUG=INFO.";
}

/// Many ends at once are one finding, and the switch's where they have one in common.
Cause blame_common_ends(const Job& job, const PeerFailure& kind, std::span<const CommonEnd> ends) {
  Clues failures;
  Clues cascade;
  std::set<std::string> names;
  for (const CommonEnd& end : ends) {
    failures.insert(failures.end(), end.failures.begin(), end.failures.end());
    cascade.insert(cascade.end(), end.cascade.begin(), end.cascade.end());
    names.insert(end.end);
  }
  Cause cause = start_peer_cause(job, kind, failures);
  cite(job, cause, "then", cascade, 1);
  std::set<std::string> partners = hosts_of(failures);
  for (const CommonEnd& end : ends) {
    if (!is_address(end.end)) {
      blame_end(job, end.end, end.failures, cause);
    }
    for (const Clue* clue : end.failures) {
      partners.insert(peer_end(*clue));
    }
  }
  std::erase_if(partners, [&](const std::string& partner) { return partner.empty() || names.contains(partner); });
  cause.finding.scope = ends.size() == 1 && cause.links.size() == 1 ? Scope::link : Scope::node;
  const bool all_placed = std::ranges::none_of(failures, [](const Clue* clue) { return clue->own.host.empty(); });
  const std::string others = all_placed
                                 ? fmt::format("{} ({})", count_of(partners.size(), "other host"), job.names(partners))
                                 : "processes whose hosts the logs do not name";
  cause.finding.summary =
      fmt::format("{} between {} and {}: {} what the failures have in common.", kind.what, job.names(names), others,
                  ends.size() == 1 ? job.names(names) + " is" : "the former are");
  if (!all_placed) {
    cause.finding.evidence.emplace_back("If those processes all ran on one host, that host may be at fault instead");
  }
  if (cause.hosts.size() < names.size()) {
    const std::string& address =
        *std::ranges::find_if(names, [&](const std::string& name) { return !cause.hosts.contains(name); });
    cause.finding.next_step += " " + how_to_find_owner(address);
    for (const std::string& name : names) {
      if (is_address(name)) {
        cause.worth_probing.insert({name, ""});
      }
    }
  }
  note_silence(job, cause);
  if (const auto shared =
          cause.hosts.size() >= fewest_ends_failing_alike ? common_switch(job, cause.worth_probing) : std::nullopt) {
    cause.finding.scope = Scope::network_switch;
    cause.finding.part = shared;
    cause.finding.summary += fmt::format(" They are all on {}.", switch_or_block(*shared));
    cause.affected = std::exchange(cause.hosts, {});
    cause.links.clear();
  }
  return cause;
}

/// Failures with no end in common: one pair, lines that name no peer, or everybody.
Cause blame_no_end(const Job& job, const PeerFailure& kind, const Clues& failures) {
  Cause cause = start_peer_cause(job, kind, failures);
  const std::set<std::string> reporters = hosts_of(failures);
  std::set<std::string> ends = reporters;
  for (const Clue* clue : failures) {
    ends.insert(peer_end(*clue));
  }
  ends.erase("");
  const bool peers_named = std::ranges::any_of(failures, [](const Clue* clue) { return !peer_end(*clue).empty(); });
  if (!peers_named && reporters.size() >= 2 && job.silent_hosts().size() == 1) {
    const std::string& silent = *job.silent_hosts().begin();
    cause.hosts = {silent};
    cause.worth_probing = {{silent, ""}};
    cause.finding.summary =
        fmt::format("{} on {}. The lines name no peer, but {} is the one host of the job that reported nothing.",
                    kind.what, job.names(reporters), job.names(cause.hosts));
    note_silence(job, cause);
    return cause;
  }
  const bool both_known = ends.size() == 2 && peers_named && std::ranges::none_of(ends, is_address);
  for (const std::string& end : ends) {
    if (both_known) {
      blame_end(job, end, failures, cause);
    }
  }
  for (const Clue* clue : both_known ? Clues() : failures) {
    cause.worth_probing.insert({clue->own, {clue->peer.host, facing_port(job, *clue)}});
  }
  std::erase_if(cause.worth_probing, [](const PortRef& port) { return port.host.empty(); });
  for (const std::string& end : reporters.empty() ? ends : std::set<std::string>()) {
    if (is_address(end)) {
      cause.worth_probing.insert({end, ""});
    }
  }
  cause.finding.scope = ends.size() <= 2 ? Scope::path : Scope::fabric;
  cause.finding.summary =
      ends.size() == 2 && peers_named
          ? fmt::format("{} between {}. One pair cannot show which end is at fault.", kind.what, job.names(ends))
      : reporters.empty() && ends.size() == 1
          ? fmt::format(
                "{} between {} and a host that the logs do not name. One pair cannot show which end is at fault.",
                kind.what, job.names(ends))
          : fmt::format("{} on {}, and {}.", kind.what, job.names(reporters),
                        ends.size() > 2 && peers_named ? "the failures have no end in common"
                                                       : "the logs do not show which end is at fault");
  if (const auto shared =
          ends.size() > 2 && cause.needs_probe ? common_switch(job, cause.worth_probing) : std::nullopt) {
    cause.finding.evidence.push_back(fmt::format("Every port involved is on {}", switch_or_block(*shared)));
  }
  return cause;
}

/// Where no single host is in every failure, or only one pair of hosts is, the ports and their places may tell more.
std::optional<Cause> blame_pattern(const Job& job, const PeerFailure& kind, const Clues& failures) {
  if (const auto port = adapter_in_common(failures)) {
    Cause cause = start_peer_cause(job, kind, failures);
    cause.finding.scope = Scope::link;
    cause.finding.summary = fmt::format("{} with several adapters, always to or from {} on {}.", kind.what, port->port,
                                        port->host.empty() ? "the host that wrote the log" : job.names({port->host}));
    if (port->host.empty() || is_address(port->host)) {
      cause.finding.part = port->port;
    } else {
      cause.hosts = {port->host};
      cause.links = {*port};
    }
    cause.worth_probing.insert(*port);
    return cause;
  }
  if (has_host_in_common(failures)) {
    return std::nullopt;
  }
  if (const std::vector<std::string> leaves = leaves_in_common(job, failures); !leaves.empty()) {
    Cause cause = start_peer_cause(job, kind, failures);
    cause.finding.scope = Scope::network_switch;
    cause.finding.part = leaves.size() == 1 ? std::optional(leaves.front()) : std::nullopt;
    cause.finding.candidates = leaves.size() == 1 ? std::vector<std::string>() : leaves;
    cause.finding.summary = fmt::format("{} between several hosts, and every failure crosses the uplinks of {}.",
                                        kind.what, printable(list_some(leaves)));
    cause.finding.next_step = "Read the error counters and the log of those uplinks, and drain no host for it.";
    for (const Clue* clue : failures) {
      cause.worth_probing.insert({clue->own, {clue->peer.host, facing_port(job, *clue)}});
    }
    return cause;
  }
  if (port_pair_count(failures) >= 2 && all_cross_rails(job, failures)) {
    Cause cause = start_peer_cause(job, kind, failures);
    cause.finding.scope = Scope::fabric;
    cause.finding.cause_class = CauseClass::config;
    cause.finding.summary =
        fmt::format("{} only between different rails, which may have no route to each other.", kind.what);
    cause.finding.next_step = cross_rail_advice;
    cause.needs_probe = false;  // the probe stays within rails, and would pass
    return cause;
  }
  return std::nullopt;
}

void explain_peer_failures(Job& job, const PeerFailure& kind, Clues failures, Causes& causes) {
  // PyTorch repeats NCCL's last error without saying whose it was.
  std::set<HostAndName> pairs_named;
  for (const Clue* clue : clues_where(failures, [](const Clue& one) { return !one.event->host.empty(); })) {
    pairs_named.emplace(clue->own.host, peer_end(*clue));
    pairs_named.emplace("", peer_end(*clue));
  }
  std::erase_if(failures, [&](const Clue* clue) {
    return clue->event->host.empty() && pairs_named.contains({clue->own.host, peer_end(*clue)});
  });

  give_to_causes(job, failures, causes);
  give_cascades(failures, causes);
  if (failures.empty()) {
    return;
  }
  const bool cross_rails = all_cross_rails(job, failures);
  const std::size_t first_new = causes.size();
  if (auto cause = blame_pattern(job, kind, failures)) {
    causes.push_back(std::move(*cause));
    failures.clear();
  }
  const std::vector<CommonEnd> ends = take_common_ends(failures);
  const std::size_t at_once = ends.size() >= fewest_ends_failing_alike ? ends.size() : 1;
  for (std::size_t first = 0; first < ends.size(); first += at_once) {
    causes.push_back(blame_common_ends(job, kind, std::span(ends).subspan(first, at_once)));
  }
  const bool says_more =
      ends.empty() || std::ranges::any_of(failures, [](const Clue* clue) { return !clue->peer.host.empty(); });
  if (!failures.empty() && says_more) {
    causes.push_back(blame_no_end(job, kind, failures));
  }
  for (Cause& cause : std::span(causes).subspan(first_new)) {
    if (cross_rails && cause.needs_probe) {
      cause.finding.evidence.emplace_back("Every failure is between different rails");
      cause.finding.next_step += fmt::format(" {}", cross_rail_advice);
    }
  }
}

}  // namespace

void find_peer_causes(Job& job, Causes& causes) {
  const Clues unanswered = clues_where(job.unused({EventKind::qp_connection_failed}),
                                       [](const Clue& clue) { return has(clue.event->detail, "timed out"); });
  explain_peer_failures(job, unresolved_gids, unanswered, causes);
  const Clues exhausted = clues_where(job.unused({EventKind::completion_error}),
                                      [](const Clue& clue) { return clue.event->number == status_retries_exceeded; });
  explain_peer_failures(job, exhausted_retries, exhausted, causes);

  // Once a job is dying, its ranks refuse each other.
  if (any_stopped_the_job(causes)) {
    return;
  }
  if (const Clues alone = job.unused({EventKind::no_interface}); !alone.empty()) {
    Cause cause = start_peer_cause(job, refused_bootstrap, alone);
    cause.hosts = hosts_of(alone);
    cause.finding.summary =
        fmt::format("No network interface matches NCCL_SOCKET_IFNAME on {}.", job.names(cause.hosts));
    causes.push_back(std::move(cause));
    return;
  }
  const Clues refused = job.unused({EventKind::connect_failed});
  if (std::ranges::any_of(
          refused, [&](const Clue* clue) { return clue->event->detail.empty() || !job.follows_a_failure(*clue); })) {
    explain_peer_failures(job, refused_bootstrap, refused, causes);
  }
}

}  // namespace fabric_probe::logs
