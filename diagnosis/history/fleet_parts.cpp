#include "diagnosis/history/fleet_parts.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

// A node that could not be tested gets one more try at once. Then it waits, or it would take a place every night.
constexpr int failed_turns_before_waiting = 2;

void sort_longest_untested_first(std::vector<PartAge>& parts, std::optional<RunIndex> PartAge::* by) {
  std::ranges::sort(parts, natural_less, &PartAge::name);
  std::ranges::stable_sort(parts, {}, by);
}

}  // namespace

void FleetParts::add(const RunSummary& run, RunIndex index, const std::vector<std::size_t>& identities) {
  const auto reader = std::make_shared<const std::function<RunDetails()>>(run.read_details);
  for (std::size_t row = 0; row < run.links.size(); ++row) {
    const LinkSummary& link = run.links[row];
    links_.resize(std::max(links_.size(), identities[row] + 1));
    if (const bool tested = link.status != LinkStatus::untested; tested || !links_[identities[row]].was_tested) {
      links_[identities[row]] = {{reader, row}, link.port_rate, link.tx, link.rx, link.retries_per_s, tested};
    }
  }
  for (std::size_t row = 0; row < run.switch_links.size(); ++row) {
    const auto& [id, status] = run.switch_links[row];
    if (SwitchLinkState& state = switch_links_[id]; status != LinkStatus::untested) {
      state = {{reader, row}, status, index};
    } else if (!state.last_tested) {
      state.place = {reader, row};
    }
  }
  for (const NodeSummary& node : run.nodes) {
    NodeState& state = nodes_[node.host];
    if (node.tested) {
      state = {index, index};
    } else if (run.heading.settings.only_links.empty() && run.nodes.size() > 1 &&
               ++state.failed_turns >= failed_turns_before_waiting) {
      state.last_turn = index;
    }
  }
}

void FleetParts::forget(const std::set<std::string>& names) {
  for (const std::string& name : names) {
    nodes_.erase(name);
    switch_links_.erase(name);
  }
}

void FleetParts::describe(History& history) const {
  std::map<DetailReader, std::vector<std::pair<std::size_t, std::size_t>>> link_rows;  // theirs, and ours
  std::map<DetailReader, std::vector<std::pair<std::size_t, std::size_t>>> cable_rows;
  std::map<std::string, std::optional<RunIndex>> switches;
  const auto note_switch = [&](const std::string& name, std::optional<RunIndex> tested) {
    if (!name.empty()) {
      switches[name] = std::max(switches[name], tested);
    }
  };
  RunResult& result = history.result;
  std::vector<std::size_t> identities;
  std::unordered_set<std::string_view> hosts_with_links;
  std::unordered_set<std::string_view> renamed_hosts;
  for (std::size_t identity = 0; identity < links_.size(); ++identity) {
    const LinkHistory& link = history.links[identity];
    for (const std::string_view id : link.former_ids) {
      renamed_hosts.insert(id.substr(0, id.find(':')));
    }
    if (!link.replaced) {
      link_rows[links_[identity].place.reader].emplace_back(links_[identity].place.row, identities.size());
      identities.push_back(identity);
      hosts_with_links.insert(link.host);
      note_switch(link.switch_name, link.last_tested);
    }
  }
  for (const auto& [id, state] : switch_links_) {
    history.switch_links.push_back({id, state.last_tested});
  }
  sort_longest_untested_first(history.switch_links, &PartAge::last_tested);
  for (const PartAge& cable : history.switch_links) {
    const DetailPlace& place = switch_links_.at(cable.name).place;
    cable_rows[place.reader].emplace_back(place.row, result.switch_links.size());
    link_rows.try_emplace(place.reader);
    result.switch_links.emplace_back();
  }
  result.links.resize(identities.size());
  for (const auto& [reader, rows] : link_rows) {
    RunDetails details = *reader ? (*reader)() : RunDetails{};
    const auto take = [](auto& from, auto& to, const auto& places) {
      for (const auto& [theirs, ours] : places) {
        if (theirs < from.size()) {
          to[ours] = std::move(from[theirs]);
        }
      }
    };
    take(details.links, result.links, rows);
    take(details.switch_links, result.switch_links, cable_rows[reader]);
  }
  std::set<int> rails;
  for (std::size_t at = 0; at < identities.size(); ++at) {
    const LinkHistory& link = history.links[identities[at]];
    const LinkState& state = links_[identities[at]];
    LinkResult& row = result.links[at];
    std::tie(row.id, row.host, row.rail, row.status) = std::tie(link.id, link.host, link.rail, link.last_status);
    std::tie(row.port_rate, row.tx, row.rx, row.retries_per_s) =
        std::tie(state.port_rate, state.tx, state.rx, state.retries_per_s);
    row.interest = Interest::ordinary;
    rails.insert(link.rail);
  }
  for (std::size_t at = 0; at < result.switch_links.size(); ++at) {
    SwitchLinkResult& row = result.switch_links[at];
    row.link.id = history.switch_links[at].name;
    row.status = switch_links_.at(row.link.id).status;
    note_switch(row.link.one_end.place.switch_name, history.switch_links[at].last_tested);
    note_switch(row.link.other_end.place.switch_name, history.switch_links[at].last_tested);
  }
  for (const auto& [host, state] : nodes_) {
    if (hosts_with_links.contains(host) || !renamed_hosts.contains(host)) {
      history.nodes.push_back({host, state.last_tested, state.last_turn});
    }
  }
  for (const auto& [name, tested] : switches) {
    history.switches.push_back({name, tested});
  }
  sort_longest_untested_first(history.nodes, &PartAge::last_tested);
  sort_longest_untested_first(history.switches, &PartAge::last_tested);
  result.node_count = history.nodes.size();
  result.rail_count = rails.size();
}

std::set<RunIndex> FleetParts::last_tests() const {
  std::set<RunIndex> runs;
  for (const auto& [host, state] : nodes_) {
    if (state.last_tested) {
      runs.insert(*state.last_tested);
    }
  }
  return runs;
}

std::vector<std::string> nodes_to_test_next(const History& history, std::size_t count,
                                            const std::optional<std::vector<std::string>>& among) {
  std::vector<PartAge> nodes = history.nodes;
  if (among) {
    std::unordered_map<std::string_view, std::optional<RunIndex>> turns;  // a scheduler leaves out the domain
    for (const PartAge& node : history.nodes) {
      for (const std::string_view name :
           {std::string_view(node.name), std::string_view(node.name).substr(0, node.name.find('.'))}) {
        turns[name] = std::max(turns[name], node.last_turn);
      }
    }
    nodes.clear();
    for (const std::string& host : std::set(among->begin(), among->end())) {
      nodes.push_back({.name = host, .last_turn = turns.contains(host) ? turns[host] : std::nullopt});
    }
  }
  sort_longest_untested_first(nodes, &PartAge::last_turn);
  std::vector<std::string> hosts(std::min(count, nodes.size()));
  std::ranges::transform(nodes.begin(), nodes.begin() + std::ssize(hosts), hosts.begin(), &PartAge::name);
  std::ranges::sort(hosts, natural_less);
  return hosts;
}

}  // namespace fabric_probe
