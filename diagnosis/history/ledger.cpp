#include "diagnosis/history/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "diagnosis/history/trends.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

constexpr std::array versioned_components{"firmware", "driver", "kernel", "gpu-driver"};

std::optional<Gbps> median_link_rate(const RunResult& result) {
  std::vector<double> rates;
  for (const LinkResult& link : result.links) {
    if (link.tx) {
      rates.push_back(link.tx->value);
    }
  }
  return rates.empty() ? std::nullopt : std::optional(Gbps{median(std::move(rates))});
}

}  // namespace

/// By GUID; by name where there is none, or several ports share it, as cloned virtual machines do.
std::vector<std::size_t> RunLedger::identify_links(const RunRecord& record) {
  std::unordered_map<std::uint64_t, int> guid_counts;
  for (LinkIndex index = 0; index < record.links.size(); ++index) {
    ++guid_counts[record.port_of(index).guid];
  }
  std::vector<LinkHistory>& links = history_.links;
  std::vector<std::size_t> identities;
  for (LinkIndex index = 0; index < record.links.size(); ++index) {
    const std::uint64_t guid = record.port_of(index).guid;
    const std::string id = record.link_id(index);
    const auto named = by_id_.find(id);
    std::size_t identity = links.size();
    if (named != by_id_.end() && links[named->second].guid == guid && links[named->second].id == id) {
      identity = named->second;
    } else if (const auto known = by_guid_.find(guid); guid != 0 && guid_counts[guid] == 1 && known != by_guid_.end()) {
      identity = known->second;
    } else {
      links.push_back({.guid = guid, .id = id});
    }
    if (guid_counts[guid] == 1) {
      by_guid_[guid] = identity;
    }
    LinkHistory& link = links[identity];
    if (link.id != id && std::ranges::count(link.former_ids, link.id) == 0) {
      link.former_ids.push_back(link.id);
    }
    link.id = id;
    by_id_[id] = identity;
    identities.push_back(identity);
  }
  versions_.resize(links.size());
  in_episode_.resize(links.size());
  return identities;
}

void RunLedger::note_versions(std::size_t link, const NodeInventory& node, const PortInventory& port) {
  Versions now{port.firmware, port.driver_version, node.kernel, node.gpu_driver_version};
  std::vector<VersionStep> steps;
  for (std::size_t at = 0; versions_[link] != nullptr && at < now.size(); ++at) {
    const std::string& before = versions_[link]->at(at);
    if (now.at(at).empty()) {
      now.at(at) = before;  // unreadable this time, which is no change
    } else if (!before.empty() && before != now.at(at)) {
      steps.push_back({versioned_components.at(at), before, now.at(at)});
    }
  }
  if (!steps.empty()) {
    changed_links_[{this_run(), std::move(steps)}].push_back(link);
  }
  versions_[link] = &*known_versions_.insert(std::move(now)).first;
}

void RunLedger::note_figures(LinkHistory& link, const LinkResult& figures) const {
  constexpr float unmeasured = std::numeric_limits<float>::quiet_NaN();
  for (const auto& [series, rate] : {std::pair(&link.tx, figures.tx), std::pair(&link.rx, figures.rx)}) {
    series->resize(this_run(), unmeasured);
    series->push_back(rate ? static_cast<float>(rate->value) : unmeasured);
  }
  link.host = figures.host;
  link.last_status = figures.status;
  link.last_run = this_run();
  ++link.run_count;
}

/// Notes are left out: collisions come and go on any healthy fabric.
std::vector<RunLedger::PlacedFinding> RunLedger::place_findings(const RunResult& result) const {
  std::vector<PlacedFinding> findings;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::note) {
      continue;
    }
    PlacedFinding placed{finding};
    const std::string_view code = name_of(finding.code);
    for (const std::string& id : finding.links) {
      const auto known = by_id_.find(id);
      if (known != by_id_.end()) {
        placed.links.push_back(known->second);
      }
      placed.keys.push_back(
          fmt::format("{} link {}", code, known != by_id_.end() ? std::to_string(known->second) : id));
    }
    for (std::size_t at = 0; finding.links.empty() && at < finding.hosts.size(); ++at) {
      placed.keys.push_back(fmt::format("{} host {}", code, finding.hosts[at]));
    }
    if (placed.keys.empty()) {
      placed.keys.push_back(fmt::format("{} {} {}", code, name_of(finding.scope), finding.part.value_or("")));
    }
    findings.push_back(std::move(placed));
  }
  return findings;
}

void RunLedger::note_blame(const std::vector<PlacedFinding>& findings) {
  for (const PlacedFinding& placed : findings) {
    for (const std::size_t identity : placed.links) {
      LinkHistory& link = history_.links[identity];
      const bool named_alone = placed.finding.scope != Scope::path;  // either end of a path may be innocent
      if (named_alone && (link.blamed_in.empty() || link.blamed_in.back() != this_run())) {
        link.episodes += in_episode_[identity] ? 0 : 1;
        in_episode_[identity] = true;
        link.blamed_in.push_back(this_run());
        link.last_code = placed.finding.code;
      }
    }
  }
  for (std::size_t identity = 0; identity < history_.links.size(); ++identity) {
    const LinkHistory& link = history_.links[identity];
    if (in_episode_[identity] && link.last_run == this_run() && link.last_status == LinkStatus::ok &&
        link.blamed_in.back() != this_run()) {
      in_episode_[identity] = false;
    }
  }
}

bool RunLedger::tested_again(const PlacedFinding& placed, const RunResult& result) const {
  const Finding& finding = placed.finding;
  const auto tested_now = [&](const LinkHistory& link) {
    return link.last_run == this_run() && link.last_status != LinkStatus::untested;
  };
  const auto some_tested = [&](auto belongs) {
    return std::ranges::any_of(history_.links,
                               [&](const LinkHistory& link) { return tested_now(link) && belongs(link); });
  };
  if (!placed.links.empty()) {  // a port, or the one that has taken its place
    return std::ranges::all_of(placed.links, [&](std::size_t identity) {
      return tested_now(history_.links[by_id_.at(history_.links[identity].id)]);
    });
  }
  if (!finding.hosts.empty()) {
    return std::ranges::all_of(finding.hosts, [&](const std::string& host) {
      return some_tested([&](const LinkHistory& link) { return link.host == host; });
    });
  }
  if (finding.scope == Scope::network_switch && finding.part) {
    return some_tested([&](const LinkHistory& link) { return link.switch_name == *finding.part; });
  }
  return result.verdict != Verdict::incomplete;
}

void RunLedger::compare_findings(const std::vector<PlacedFinding>& findings, const RunResult& result) {
  const auto keys_of = [](const std::vector<PlacedFinding>& list) {
    std::unordered_set<std::string_view> keys;
    for (const PlacedFinding& placed : list) {
      keys.insert(placed.keys.begin(), placed.keys.end());
    }
    return keys;
  };
  const auto before = keys_of(last_findings_);
  const auto now = keys_of(findings);
  history_.since_last_run.clear();
  for (const PlacedFinding& placed : findings) {
    if (!std::ranges::all_of(placed.keys, [&](const std::string& key) { return before.contains(key); })) {
      history_.since_last_run.push_back({FindingNews::fresh, placed.finding});
    }
  }
  for (const PlacedFinding& placed : last_findings_) {
    if (std::ranges::none_of(placed.keys, [&](const std::string& key) { return now.contains(key); })) {
      history_.since_last_run.push_back(
          {tested_again(placed, result) ? FindingNews::cleared : FindingNews::unchecked, placed.finding});
    }
  }
}

void RunLedger::add(std::string name, const RunRecord& record, RunResult result) {
  const std::vector<std::size_t> identities = identify_links(record);
  for (LinkIndex index = 0; index < record.links.size(); ++index) {
    LinkHistory& link = history_.links[identities[index]];
    const Link& place = record.links[index];
    link.rail = place.rail;
    link.switch_name = place.switch_port ? place.switch_port->switch_name : "";
    note_figures(link, result.links[index]);
    note_versions(identities[index], record.node_of(index), record.port_of(index));
  }
  std::vector<PlacedFinding> findings = place_findings(result);
  note_blame(findings);
  if (!empty()) {
    compare_findings(findings, result);
  }
  history_.runs.push_back({std::move(name), record.header.started, result.verdict, result.links.size(), findings.size(),
                           median_link_rate(result)});
  last_findings_ = std::move(findings);
  history_.result = std::move(result);
}

History RunLedger::judge(const Thresholds& thresholds) && {
  for (std::size_t identity = 0; identity < history_.links.size(); ++identity) {
    history_.links[identity].replaced = by_id_.at(history_.links[identity].id) != identity;
  }
  judge_trends(history_, changed_links_, thresholds);
  return std::move(history_);
}

}  // namespace fabric_probe
