#include "diagnosis/history/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "diagnosis/history/trends.hpp"
#include "record/physical.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::array versioned_components{"firmware", "driver", "kernel", "gpu-driver"};
// A link keeps between half of this many samples and all of them.
constexpr std::size_t most_samples_of_a_link = 1000;

std::optional<Gbps> median_link_rate(const RunSummary& run) {
  std::vector<double> rates;
  for (const LinkSummary& link : run.links) {
    if (link.tx) {
      rates.push_back(link.tx->value);
    }
  }
  return rates.empty() ? std::nullopt : std::optional(Gbps{median(std::move(rates))});
}

}  // namespace

/// By GUID; by name where there is none, or several ports share it, as cloned virtual machines do.
std::vector<std::size_t> RunLedger::identify_links(const RunSummary& run) {
  std::unordered_map<std::uint64_t, int> guid_counts;  // filled on first need: most runs bring no new name
  std::vector<LinkHistory>& links = history_.links;
  std::vector<std::size_t> identities;
  identities.reserve(run.links.size());
  for (const LinkSummary& seen : run.links) {
    const auto named = by_id_.find(seen.id);
    if (named != by_id_.end() && links[named->second].guid == seen.guid && links[named->second].id == seen.id) {
      identities.push_back(named->second);
      continue;
    }
    if (guid_counts.empty()) {
      std::ranges::for_each(run.links, [&](const LinkSummary& link) { ++guid_counts[link.guid]; });
    }
    const bool has_identity = seen.guid != 0 && guid_counts[seen.guid] == 1;
    const std::size_t identity =
        has_identity ? by_guid_.try_emplace(seen.guid, links.size()).first->second : links.size();
    if (identity == links.size()) {
      links.push_back({.guid = seen.guid, .id = seen.id});
    }
    if (LinkHistory& link = links[identity]; link.id != seen.id) {
      // Where an adapter has moved to a known place or another leaf, a fault stays with the cable that it left.
      if (named == by_id_.end() && link.switch_name == seen.switch_name) {
        faults_.rename(link.id, seen.id, run.host_of(seen));
      }
      if (std::ranges::count(link.former_ids, link.id) == 0) {
        link.former_ids.push_back(link.id);
      }
      link.id = seen.id;
    }
    by_id_[seen.id] = identity;
    identities.push_back(identity);
  }
  versions_.resize(links.size());
  in_episode_.resize(links.size());
  cable_serials_.resize(links.size());
  forgotten_.resize(links.size());
  return identities;
}

void RunLedger::note_versions(std::size_t link, const NodeSummary& node, const LinkSummary& port) {
  if (const Versions* known = versions_[link]; known != nullptr && (*known)[0] == port.firmware &&
                                               (*known)[1] == port.driver_version && (*known)[2] == node.kernel &&
                                               (*known)[3] == node.gpu_driver_version) {
    return;
  }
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

void RunLedger::note_figures(std::size_t identity, const LinkSummary& figures) {
  LinkHistory& link = history_.links[identity];
  if (!figures.cable_serial.empty() &&
      std::exchange(cable_serials_[identity], figures.cable_serial) != figures.cable_serial) {
    link.light_dbm.clear();  // another cable has a level of its own
  }
  const auto gbps = [](std::optional<Gbps> rate) { return rate ? std::optional(rate->value) : std::nullopt; };
  const auto light = figures.dimmest_lane_mw ? std::optional(to_dbm(*figures.dimmest_lane_mw)) : std::nullopt;
  const bool is_full = link.sampled_in.size() == most_samples_of_a_link;
  const auto drop_older_half = [](auto& series) {
    series.erase(series.begin(),
                 series.begin() + std::min<std::ptrdiff_t>(std::ssize(series), most_samples_of_a_link / 2));
  };
  if (is_full) {
    drop_older_half(link.sampled_in);
  }
  for (const auto& [series, value] :
       {std::pair(&link.tx, gbps(figures.tx)), std::pair(&link.rx, gbps(figures.rx)),
        std::pair(&link.gpu_tx, gbps(figures.gpu_tx)), std::pair(&link.gpu_rx, gbps(figures.gpu_rx)),
        std::pair(&link.retries_per_s, figures.retries_per_s), std::pair(&link.light_dbm, light)}) {
    if (is_full) {
      drop_older_half(*series);
    }
    if (value) {
      series->resize(link.sampled_in.size(), std::numeric_limits<float>::quiet_NaN());
      series->push_back(static_cast<float>(*value));
    }
  }
  link.sampled_in.push_back(this_run());
}

std::vector<std::string> RunLedger::keys_of(const Finding& finding) const {
  std::vector<std::string> keys;
  const std::string_view code = name_of(finding.code);
  for (const std::string& id : finding.links) {
    const auto known = by_id_.find(id);
    keys.push_back(fmt::format("{} link {}", code, known != by_id_.end() ? std::to_string(known->second) : id));
  }
  for (std::size_t at = 0; finding.links.empty() && at < finding.hosts.size(); ++at) {
    keys.push_back(fmt::format("{} host {}", code, finding.hosts[at]));
  }
  if (keys.empty()) {
    keys.push_back(fmt::format("{} {} {}", code, name_of(finding.scope), finding.part.value_or("")));
  }
  return keys;
}

/// Notes are left out: collisions come and go on any healthy fabric.
std::vector<RunLedger::PlacedFinding> RunLedger::place_findings(const RunResult& result) const {
  std::vector<PlacedFinding> findings;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::note) {
      continue;
    }
    PlacedFinding& placed = findings.emplace_back(PlacedFinding{.finding = finding, .keys = keys_of(finding)});
    for (const std::string& id : finding.links) {
      if (const auto known = by_id_.find(id); known != by_id_.end()) {
        placed.links.push_back(known->second);
      }
    }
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
  std::unordered_set<std::string_view> still_faulty;  // a run that could not show the fault ends no spell
  for (const OpenFault& open : faults_.open()) {
    still_faulty.insert(open.fault.finding.links.begin(), open.fault.finding.links.end());
  }
  for (std::size_t identity = 0; identity < history_.links.size(); ++identity) {
    const LinkHistory& link = history_.links[identity];
    if (in_episode_[identity] && link.last_tested == this_run() && link.last_status == LinkStatus::ok &&
        link.blamed_in.back() != this_run() && !still_faulty.contains(link.id)) {
      in_episode_[identity] = false;
    }
  }
}

bool RunLedger::tested_again(const PlacedFinding& placed, const RunResult& result) const {
  const Finding& finding = placed.finding;
  const auto tested_now = [&](const LinkHistory& link) { return link.last_tested == this_run(); };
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

/// The keys of the faults that were open before this run and still are.
std::set<std::string> RunLedger::open_fault_keys() const {
  std::set<std::string> keys;
  for (const OpenFault& open : faults_.open()) {
    if (open.fault.first_seen < this_run()) {
      std::ranges::move(keys_of(open.fault.finding), std::inserter(keys, keys.end()));
    }
  }
  return keys;
}

void RunLedger::compare_findings(const std::vector<PlacedFinding>& findings, const RunResult& result) {
  const auto keys_in = [](const std::vector<PlacedFinding>& list) {
    std::set<std::string> keys;
    for (const PlacedFinding& placed : list) {
      keys.insert(placed.keys.begin(), placed.keys.end());
    }
    return keys;
  };
  const std::set<std::string> open = open_fault_keys();
  const std::set<std::string> before = keys_in(last_findings_);
  const std::set<std::string> now = keys_in(findings);
  std::vector<FindingChange>& changes = history_.since_last_run;
  changes.clear();
  for (const PlacedFinding& placed : findings) {
    if (!std::ranges::all_of(placed.keys,
                             [&](const auto& key) { return before.contains(key) || open.contains(key); })) {
      changes.push_back({FindingNews::fresh, placed.finding});
    }
  }
  const std::vector<FleetFault>& cleared = faults_.cleared();
  for (auto fault = cleared.rbegin(); fault != cleared.rend() && fault->cleared_by == this_run(); ++fault) {
    changes.push_back({FindingNews::cleared, fault->finding});
  }
  for (const PlacedFinding& placed : last_findings_) {
    if (std::ranges::any_of(placed.keys, [&](const std::string& key) { return now.contains(key); })) {
      continue;
    }
    if (placed.finding.severity != Severity::fault) {
      changes.push_back({tested_again(placed, result) ? FindingNews::cleared : FindingNews::unchecked, placed.finding});
    } else if (std::ranges::any_of(placed.keys, [&](const std::string& key) { return open.contains(key); })) {
      changes.push_back({FindingNews::unchecked, placed.finding});
    }
  }
}

void RunLedger::add(std::string name, const RunSummary& run, bool feeds_trends) {
  const std::vector<std::size_t> identities = identify_links(run);
  for (std::size_t row = 0; row < run.links.size(); ++row) {
    const LinkSummary& seen = run.links[row];
    LinkHistory& link = history_.links[identities[row]];
    link.host = run.host_of(seen);
    link.rail = seen.rail;
    if (!seen.switch_name.empty()) {  // not every user's run has the map
      link.switch_name = seen.switch_name;
    }
    link.last_run = this_run();
    ++link.run_count;
    forgotten_[identities[row]] = false;
    if (seen.status != LinkStatus::untested) {
      link.last_status = seen.status;
      link.last_tested = this_run();
    }
    if (feeds_trends && (seen.tx || seen.rx)) {
      note_figures(identities[row], seen);
    }
    note_versions(identities[row], run.nodes[seen.node], seen);
  }
  parts_.add(run, this_run(), identities);
  faults_.add(run, this_run());
  std::vector<PlacedFinding> findings = place_findings(run.result);
  note_blame(findings);
  if (!empty()) {
    compare_findings(findings, run.result);
  }
  const ProbeSettings& settings = run.heading.settings;
  history_.runs.push_back({std::move(name), run.heading.started, run.result.verdict, run.links.size(), findings.size(),
                           feeds_trends ? median_link_rate(run) : std::nullopt, settings.profile,
                           !settings.only_links.empty()});
  last_findings_ = std::move(findings);
  history_.result = run.result;
  history_.result.source = run.heading.source;
  history_.result.started = run.heading.started;
}

void RunLedger::forget(const std::vector<std::string>& names) {
  const std::set<std::string> struck(names.begin(), names.end());
  faults_.forget(struck);
  parts_.forget(struck);
  for (std::size_t identity = 0; identity < history_.links.size(); ++identity) {
    LinkHistory& link = history_.links[identity];
    if (struck.contains(link.id) || struck.contains(link.host)) {
      link = {.guid = link.guid, .id = link.id, .host = link.host, .rail = link.rail, .last_run = link.last_run};
      in_episode_[identity] = false;
      forgotten_[identity] = true;
    }
  }
}

/// They take the place of the last run's own faults, and set the status of the links that bear witness to them.
void RunLedger::report_open_faults() {
  RunResult& result = history_.result;
  std::erase_if(result.findings, [](const Finding& finding) { return finding.severity == Severity::fault; });
  std::unordered_map<std::string_view, LinkStatus> statuses;
  for (const OpenFault& open : faults_.open()) {
    history_.open_faults.push_back(open.fault);
    for (const FaultWitness& witness : open.witnesses) {
      statuses[witness.fault.link] = std::max(statuses[witness.fault.link], witness.status);
    }
    for (const std::string& id : open.switch_links) {
      statuses[id] = open.fault.finding.part != id                  ? LinkStatus::suspect
                     : open.fault.finding.code == FindingCode::down ? LinkStatus::down
                                                                    : LinkStatus::degraded;
    }
  }
  std::ranges::stable_sort(history_.open_faults, {}, &FleetFault::first_seen);
  for (const FleetFault& fault : history_.open_faults) {
    Finding& finding = result.findings.emplace_back(fault.finding);
    const PastRun& last = history_.runs[fault.last_seen];
    finding.evidence.insert(
        finding.evidence.begin(),
        fmt::format("Open since {}. Seen in {}, last in {}.{}", to_text(history_.runs[fault.first_seen].started),
                    count_of(fault.sightings, "run"), last.name,
                    fault.why_open.empty() ? "" : " A later test did not clear it. " + fault.why_open));
  }
  // A bad status that no finding stands behind any more only says that the part is due for a test.
  const RunIndex last_run = this_run() - 1;
  const auto settle = [&](const std::string& id, LinkStatus& status, bool is_current) {
    const auto open = statuses.find(id);
    const LinkStatus own = is_current || status == LinkStatus::ok ? status : LinkStatus::untested;
    status = open == statuses.end() ? own : std::max(own, open->second);
  };
  const bool has_suspects = std::ranges::count(result.findings, Severity::suspect, &Finding::severity) > 0;
  const bool last_run_stands =
      has_suspects || std::ranges::count(history_.open_faults, last_run, &FleetFault::last_seen) > 0;
  for (LinkResult& row : result.links) {
    LinkHistory& link = history_.links[by_id_.at(row.id)];
    settle(row.id, row.status, last_run_stands && link.last_tested == last_run);
    link.has_open_fault = statuses.contains(row.id) && statuses[row.id] > LinkStatus::untested;
  }
  for (std::size_t at = 0; at < result.switch_links.size(); ++at) {
    SwitchLinkResult& row = result.switch_links[at];
    settle(row.link.id, row.status, last_run_stands && history_.switch_links[at].last_tested == last_run);
  }
  if (!history_.open_faults.empty()) {
    result.verdict = Verdict::fault;
  } else if (result.verdict == Verdict::fault) {  // and a person has since struck it
    result.verdict = has_suspects ? Verdict::suspect : Verdict::healthy;
  }
  history_.cleared_faults.assign(faults_.cleared().rbegin(), faults_.cleared().rend());
}

History RunLedger::judge(const Thresholds& thresholds, UtcTime now) && {
  history_.now = now;
  for (std::size_t identity = 0; identity < history_.links.size(); ++identity) {
    history_.links[identity].replaced = by_id_.at(history_.links[identity].id) != identity || forgotten_[identity];
  }
  parts_.describe(history_);
  report_open_faults();
  judge_trends(history_, changed_links_, thresholds);
  return std::move(history_);
}

}  // namespace fabric_probe
