#include "triage/common_ends.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_common_ends = 256;

struct FailingEnd {
  std::set<std::string> partners;
  bool reports = false;
};

std::map<std::string, FailingEnd> failing_ends(const Clues& failures) {
  std::map<std::string, FailingEnd> ends;
  for (const Clue* clue : failures) {
    const std::string& peer = peer_end(*clue);
    if (clue->own.host.empty()) {
      continue;
    }
    ends[clue->own.host].reports = true;
    if (!peer.empty() && peer != clue->own.host) {
      ends[clue->own.host].partners.insert(peer);
      ends[peer].partners.insert(clue->own.host);
    }
  }
  return ends;
}

Clues take_failures(Clues& failures, const std::function<bool(const Clue&)>& wanted) {
  Clues taken = clues_where(failures, wanted);
  std::erase_if(failures, [&](const Clue* clue) { return wanted(*clue); });
  return taken;
}

/// Ranks of unknown hosts cannot be told from one host's, so the peer must stand out from all others that they name.
/// Two peers are most likely one pair of hosts, naming each other.
std::string peer_of_unplaced_reporters(const Clues& failures) {
  std::map<std::string, std::set<std::string>> reporters;
  for (const Clue* clue : failures) {
    reporters[peer_end(*clue)].insert(clue->reporter);
  }
  reporters.erase("");
  std::vector<std::pair<std::size_t, std::string>> peers;
  for (const auto& [peer, its_reporters] : reporters) {
    peers.emplace_back(its_reporters.size(), peer);
  }
  std::ranges::sort(peers, std::greater<>());
  const bool stands_out =
      peers.size() == 1 ? peers[0].first >= 2 : peers.size() > 2 && peers[0].first >= 2 * peers[1].first;
  return stands_out ? peers[0].second : "";
}

}  // namespace

const std::string& peer_end(const Clue& clue) {
  return !clue.peer.host.empty()     ? clue.peer.host
         : !clue.event->peer.empty() ? clue.event->peer
                                     : clue.event->remote_gid;
}

std::string facing_port(const Job& job, const Clue& clue) {
  const std::vector<PortRef> own = job.cluster.ports_of(clue.own.host);
  const std::vector<PortRef> theirs = job.cluster.ports_of(clue.peer.host);
  const KnownPort* const port = job.cluster.port(clue.own);
  if (!clue.peer.port.empty() || port == nullptr) {
    return clue.peer.port;
  }
  for (const PortRef& candidate : theirs) {
    if (port->rail && job.cluster.port(candidate)->rail == port->rail) {
      return candidate.port;
    }
  }
  return own.size() == theirs.size() ? theirs[std::ranges::find(own, clue.own) - own.begin()].port : "";
}

std::vector<Clues> take_cascades(std::vector<Clues> explained, Clues& failures) {
  std::map<std::string, Clues> against;
  for (Clue* clue : failures) {
    against[peer_end(*clue)].push_back(clue);
  }
  against.erase("");
  std::set<const Clue*> taken;
  for (Clues& reached : explained) {
    const std::ptrdiff_t known = std::ssize(reached);
    for (std::size_t next = 0; next < reached.size(); ++next) {
      if (const auto victims = against.extract(reached[next]->own.host)) {
        reached.insert(reached.end(), victims.mapped().begin(), victims.mapped().end());
      }
    }
    reached.erase(reached.begin(), reached.begin() + known);
    taken.insert(reached.begin(), reached.end());
  }
  std::erase_if(failures, [&](const Clue* clue) { return taken.contains(clue); });
  return explained;
}

std::vector<CommonEnd> take_common_ends(Clues& failures) {
  const std::map<std::string, FailingEnd> ends = failing_ends(failures);
  std::vector<std::string> candidates;
  for (const auto& [name, end] : ends) {
    const std::size_t degree = end.partners.size();
    const auto rivals = [&](const std::string& partner) { return ends.at(partner).partners.size() >= degree; };
    if (degree >= 2 && (!end.reports || std::ranges::none_of(end.partners, rivals))) {
      candidates.push_back(name);
    }
  }
  std::ranges::stable_sort(candidates, std::greater<>(), [&](const std::string& name) {
    return std::pair(!ends.at(name).reports, ends.at(name).partners.size());
  });
  std::vector<CommonEnd> found;
  std::set<std::string> blamed;
  for (const std::string& name : candidates) {
    const auto left = std::ranges::count_if(ends.at(name).partners,
                                            [&](const std::string& partner) { return !blamed.contains(partner); });
    if (left >= 2 && found.size() < most_common_ends) {
      blamed.insert(name);
      found.push_back({name});
    }
  }
  std::map<std::string_view, std::size_t> index_of;
  for (const CommonEnd& end : found) {
    index_of.emplace(end.end, index_of.size());
  }
  std::erase_if(failures, [&](Clue* clue) {
    const auto index = [&](const std::string& name) {
      return index_of.contains(name) ? index_of.at(name) : found.size();
    };
    const std::size_t first = std::min(index(clue->own.host), index(peer_end(*clue)));
    if (first < found.size()) {
      found[first].failures.push_back(clue);
    }
    return first < found.size();
  });
  const bool any_unplaced = std::ranges::any_of(failures, [](const Clue* clue) { return clue->own.host.empty(); });
  if (const std::string peer = found.empty() && any_unplaced ? peer_of_unplaced_reporters(failures) : "";
      !peer.empty()) {
    // The unplaced ranks that name other peers are most likely that host's own.
    found.push_back({peer, take_failures(failures, [&](const Clue& clue) {
                       return clue.own.host.empty() || clue.own.host == peer || peer_end(clue) == peer;
                     })});
  }
  std::vector<Clues> explained;
  std::ranges::transform(found, std::back_inserter(explained), &CommonEnd::failures);
  std::vector<Clues> cascades = take_cascades(std::move(explained), failures);
  for (std::size_t index = 0; index < found.size(); ++index) {
    found[index].cascade = std::move(cascades[index]);
  }
  return found;
}

}  // namespace fabric_probe::logs
