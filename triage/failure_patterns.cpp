#include "triage/failure_patterns.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "triage/common_ends.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

bool has_both_ports(const Clue& clue) {
  return !clue.own.port.empty() && !clue.peer.port.empty();
}

bool crosses_rails(const Job& job, const Clue& clue) {
  const KnownPort* const own = job.cluster.port(clue.own);
  const KnownPort* const peer = job.cluster.port(clue.peer);
  if (own != nullptr && peer != nullptr && own->rail && peer->rail) {
    return own->rail != peer->rail;
  }
  const std::vector<PortRef> own_ports = job.cluster.ports_of(clue.own.host);
  const std::vector<PortRef> peer_ports = job.cluster.ports_of(clue.peer.host);
  if (own != nullptr && peer != nullptr && own_ports.size() == peer_ports.size()) {
    return std::ranges::find(own_ports, clue.own) - own_ports.begin() !=
           std::ranges::find(peer_ports, clue.peer) - peer_ports.begin();
  }
  return clue.own.port != clue.peer.port;
}

}  // namespace

bool has_host_in_common(const Clues& failures) {
  std::set<HostAndName> pairs;
  std::set<std::string> unplaced;  // a file or a rank, which no finding could name
  for (const Clue* clue : clues_where(failures, [](const Clue& one) { return !peer_end(one).empty(); })) {
    if (clue->own.host.empty()) {
      unplaced.insert(clue->reporter);
    }
    pairs.emplace(std::minmax(clue->reporter, peer_end(*clue)));
  }
  const auto is_in_all = [&](const std::string& host) {
    return !unplaced.contains(host) && std::ranges::all_of(pairs, [&](const HostAndName& pair) {
      return pair.first == host || pair.second == host;
    });
  };
  return pairs.size() >= 2 && (is_in_all(pairs.begin()->first) || is_in_all(pairs.begin()->second));
}

std::optional<PortRef> adapter_in_common(const Clues& failures) {
  std::map<PortRef, std::set<PortRef>> partners;
  std::set<std::string> hosts;
  std::set<std::string> reporters;
  for (const Clue* clue : failures) {
    if (!has_both_ports(*clue)) {
      return std::nullopt;
    }
    const PortRef peer{peer_end(*clue), clue->peer.port};
    partners[clue->own].insert(peer);
    partners[peer].insert(clue->own);
    hosts.insert({clue->own.host, peer.host});
    reporters.insert(clue->reporter);
  }
  // Among more hosts, the host in common is found first, and its port from that.
  if (hosts.contains("") ? reporters.size() > 1 : hosts.size() > 2) {
    return std::nullopt;
  }
  const std::size_t pairs = port_pair_count(failures);
  const auto common = std::ranges::find_if(partners, [&](const auto& port) { return port.second.size() == pairs; });
  return pairs >= 2 && common != partners.end() ? std::optional(common->first) : std::nullopt;
}

std::vector<std::string> leaves_in_common(const Job& job, const Clues& failures) {
  struct Crossings {
    std::size_t count = 0;
    std::set<std::string> inside;
    std::set<std::string> outside;
  };
  std::map<std::string, Crossings> of_leaf;
  for (const Clue* clue : failures) {
    const auto own = common_switch(job, {clue->own});
    const auto peer = common_switch(job, {PortRef{clue->peer.host, facing_port(job, *clue)}});
    if (!own || !peer || own == peer) {
      return {};
    }
    const auto count = [&](const std::string& leaf, const std::string& inside, const std::string& outside) {
      Crossings& crossings = of_leaf[leaf];
      ++crossings.count;
      crossings.inside.insert(inside);
      crossings.outside.insert(outside);
    };
    count(*own, clue->own.host, clue->peer.host);
    count(*peer, clue->peer.host, clue->own.host);
  }
  std::vector<std::string> leaves;
  for (const auto& [leaf, crossings] : of_leaf) {
    if (crossings.count == failures.size() && crossings.inside.size() >= 2 && crossings.outside.size() >= 2) {
      leaves.push_back(leaf);
    }
  }
  return leaves;
}

bool all_cross_rails(const Job& job, const Clues& failures) {
  const Clues known = clues_where(failures, has_both_ports);
  return 2 * known.size() > failures.size() &&
         std::ranges::all_of(known, [&](const Clue* clue) { return crosses_rails(job, *clue); });
}

std::size_t port_pair_count(const Clues& failures) {
  std::set<std::pair<PortRef, PortRef>> pairs;
  for (const Clue* clue : clues_where(failures, has_both_ports)) {
    const PortRef peer{peer_end(*clue), clue->peer.port};
    pairs.emplace(std::minmax(clue->own, peer));
  }
  return pairs.size();
}

}  // namespace fabric_probe::logs
