#include "diagnosis/baselines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "diagnosis/capacity/leaf_loads.hpp"
#include "record/counter_table.hpp"
#include "support/input.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The approved values of one figure.
template <typename Value>
class ApprovedValues {
 public:
  void add(const std::optional<Value>& value) {
    if (value) {
      values_.push_back(*value / Value{1});
    }
  }

  std::optional<Value> median() const {
    return values_.empty() ? std::nullopt : std::optional(Value{fabric_probe::median(values_)});
  }

 private:
  std::vector<double> values_;
};

template <typename Number>
std::string setting_text(const std::optional<Number>& value) {
  return value ? std::to_string(*value) : "automatic";
}

/// Only those that change a link's figures. Empty where there is none.
std::string settings_difference(const ProbeSettings& there, const ProbeSettings& here) {
  std::vector<std::string> differences;
  const auto compare = [&](std::string_view flag, const std::string& before, const std::string& now) {
    if (before != now) {
      differences.push_back(fmt::format("{} was {}, and is {} here", flag, before, now));
    }
  };
  compare("--size", setting_text(there.message_bytes), setting_text(here.message_bytes));
  compare("--qps", std::to_string(there.queue_pairs), std::to_string(here.queue_pairs));
  compare("--depth", setting_text(there.queue_depth), setting_text(here.queue_depth));
  compare("--duration", fmt::format("{:g} s", there.flow_duration.count()),
          fmt::format("{:g} s", here.flow_duration.count()));
  return fmt::format("{}", fmt::join(differences, "; "));
}

using PortName = std::tuple<std::string_view, std::string_view, int>;  // host, device, port

/// Finds a port by its GUID; by name where one side has no GUID, or several ports share it, as cloned VMs do.
class BaselineIndex {
 public:
  explicit BaselineIndex(const Baseline& baseline) : baseline_(baseline) {
    by_guid_.reserve(baseline.links.size());
    for (const BaselineLink& link : baseline.links) {
      if (const auto [entry, is_new] = by_guid_.try_emplace(link.guid, &link); !is_new) {
        entry->second = nullptr;
      }
    }
  }

  const BaselineLink* find(const std::string& host, const PortInventory& port) {
    if (const auto found = by_guid_.find(port.guid); port.guid != 0 && found != by_guid_.end() && found->second) {
      return found->second;
    }
    if (by_name_.empty()) {
      for (const BaselineLink& link : baseline_.links) {
        by_name_.emplace(PortName{link.host, link.device, link.port}, &link);
      }
    }
    const auto named = by_name_.find(PortName{host, port.device, port.number});
    if (named == by_name_.end()) {
      return nullptr;
    }
    const std::uint64_t approved_guid = named->second->guid;
    return approved_guid == 0 || port.guid == 0 || approved_guid == port.guid ? named->second : nullptr;
  }

 private:
  const Baseline& baseline_;
  std::unordered_map<std::uint64_t, const BaselineLink*> by_guid_;  // null where several share it
  std::map<PortName, const BaselineLink*> by_name_;                 // filled on first need
};

using ModelAndRate = std::pair<std::string_view, double>;

ModelAndRate model_and_rate(const std::string& model, const std::optional<Gbps>& rate) {
  return {model, rate.value_or(Gbps{}).value};
}

std::map<ModelAndRate, LinkExpectation> expectations_by_model(const Baseline& baseline) {
  struct Figures {
    ApprovedValues<Gbps> host;
    ApprovedValues<Gbps> gpu;
    ApprovedValues<Micros> latency;
  };
  std::map<ModelAndRate, Figures> approved;
  for (const BaselineLink& link : baseline.links) {
    Figures& figures = approved[model_and_rate(link.model, link.rate)];
    figures.host.add(link.tx);
    figures.host.add(link.rx);
    figures.latency.add(link.latency_p50);
    for (const BaselineGpu& gpu : link.gpus) {
      figures.gpu.add(gpu.tx);
      figures.gpu.add(gpu.rx);
    }
  }
  std::map<ModelAndRate, LinkExpectation> expectations;
  for (auto& [key, figures] : approved) {
    expectations[key] = {nullptr, figures.host.median(), figures.gpu.median(), figures.latency.median()};
  }
  return expectations;
}

void require_approvable(std::span<const JudgedRun> runs, bool force) {
  if (runs.empty()) {
    throw InputError("baseline", "name at least one run to approve");
  }
  const JudgedRun& first = runs.front();
  for (const JudgedRun& run : runs) {
    const RunHeader& header = run.record.header;
    if (header.source != first.record.header.source) {
      throw InputError(run.name, fmt::format("it is {}, and {} is {}; one baseline cannot hold both",
                                             name_of(header.source), first.name, name_of(first.record.header.source)));
    }
    if (const auto difference = settings_difference(first.record.header.settings, header.settings);
        !difference.empty()) {
      throw InputError(run.name, fmt::format("its probe settings are not those of {}: {}", first.name, difference));
    }
    if (run.result.verdict != Verdict::healthy && !force) {
      throw InputError(run.name,
                       fmt::format("its verdict is {}, not healthy; --healthy-links approves the links that are "
                                   "ok, and --force all as they are",
                                   name_of(run.result.verdict)));
    }
  }
}

/// One link in one run.
struct LinkSighting {
  const JudgedRun* run;
  LinkIndex link;

  const PortInventory& port() const { return run->record.port_of(link); }
  const NodeInventory& node() const { return run->record.node_of(link); }
  const LinkResult& result() const { return run->result.links.at(link); }
};

/// Each port's sightings, newest first. A port whose place a newer run shows taken by another is left out.
std::vector<std::vector<LinkSighting>> sightings_by_port(std::span<const JudgedRun> runs) {
  std::vector<const JudgedRun*> newest_first;
  for (const JudgedRun& run : runs) {
    newest_first.push_back(&run);
  }
  std::ranges::stable_sort(newest_first, std::greater{},
                           [](const JudgedRun* run) { return run->record.header.started; });

  std::vector<std::vector<LinkSighting>> ports;
  std::unordered_map<std::uint64_t, std::size_t> by_guid;
  std::map<PortName, std::size_t> by_name;
  for (const JudgedRun* run : newest_first) {
    std::unordered_map<std::uint64_t, int> guid_uses;
    for (LinkIndex link = 0; link < run->record.links.size(); ++link) {
      ++guid_uses[run->record.port_of(link).guid];
    }
    for (LinkIndex link = 0; link < run->record.links.size(); ++link) {
      const LinkSighting seen{run, link};
      const PortInventory& port = seen.port();
      if (port.state != PortState::active && run->record.header.source != Source::imported) {
        continue;
      }
      const bool has_identity = port.guid != 0 && guid_uses[port.guid] == 1;
      if (const auto known = by_guid.find(port.guid); has_identity && known != by_guid.end()) {
        ports[known->second].push_back(seen);
        continue;
      }
      const auto [place, is_free] = by_name.try_emplace({seen.node().host, port.device, port.number}, ports.size());
      if (is_free) {
        if (has_identity) {
          by_guid.emplace(port.guid, ports.size());
        }
        ports.push_back({seen});
      } else if (ports[place->second].front().port().guid == port.guid) {
        ports[place->second].push_back(seen);
      }
    }
  }
  return ports;
}

BaselineGpu approve_gpu(const GpuInventory& gpu, std::span<const LinkSighting> sightings) {
  ApprovedValues<Gbps> tx;
  ApprovedValues<Gbps> rx;
  for (const LinkSighting& seen : sightings) {
    for (const GpuResult& result : seen.result().gpus) {
      if (result.pci == gpu.pci) {
        tx.add(result.tx);
        rx.add(result.rx);
      }
    }
  }
  return {gpu.pci, gpu.model, tx.median(), rx.median()};
}

BaselineLink approve_link(std::span<const LinkSighting> sightings) {
  const LinkSighting& newest = sightings.front();
  const PortInventory& port = newest.port();
  ApprovedValues<Gbps> tx;
  ApprovedValues<Gbps> rx;
  ApprovedValues<Micros> latency;
  for (const LinkSighting& seen : sightings) {
    if (seen.port().rate == port.rate) {  // figures taken at another rate describe another link
      const LinkResult& result = seen.result();
      tx.add(result.tx);
      rx.add(result.rx);
      latency.add(result.latency ? std::optional(result.latency->p50) : std::nullopt);
    }
  }
  BaselineLink link{.guid = port.guid,
                    .host = newest.node().host,
                    .device = port.device,
                    .port = port.number,
                    .pci = port.pci,
                    .model = port.model,
                    .firmware = port.firmware,
                    .driver_version = port.driver_version,
                    .kernel = newest.node().kernel,
                    .rate = port.rate,
                    .tx = tx.median(),
                    .rx = rx.median(),
                    .latency_p50 = latency.median()};
  for (const GpuInventory& gpu : newest.node().gpus) {
    if (gpu.port == newest.run->record.links[newest.link].port) {
      link.gpus.push_back(approve_gpu(gpu, sightings));
    }
  }
  return link;
}

}  // namespace

std::optional<std::string> baseline_mismatch(const RunHeader& header) {
  if (!header.baseline) {
    return std::nullopt;
  }
  if (header.baseline->source != header.source) {
    return fmt::format("the baseline is {}, and this run is {}", name_of(header.baseline->source),
                       name_of(header.source));
  }
  const std::string difference = settings_difference(header.baseline->settings, header.settings);
  if (difference.empty() || header.source == Source::imported) {  // another tool's figures owe nothing to ours
    return std::nullopt;
  }
  return "the baseline was taken with other probe settings: " + difference;
}

std::vector<LinkExpectation> match_baseline(const RunRecord& record, const Baseline& baseline) {
  BaselineIndex index(baseline);
  const auto by_model = expectations_by_model(baseline);
  std::vector<LinkExpectation> expectations(record.links.size());
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    const PortInventory& port = record.port_of(link);
    if (const auto peer = by_model.find(model_and_rate(port.model, port.rate)); peer != by_model.end()) {
      expectations[link] = peer->second;
    }
    expectations[link].own = index.find(record.node_of(link).host, port);
  }
  return expectations;
}

std::vector<Gap> unmet_expectations(const RunRecord& record, std::span<const LinkExpectation> expectations) {
  constexpr std::size_t most_links_listed = 64;
  std::vector<Gap> gaps;
  std::vector<std::string> unapproved;
  for (LinkIndex link = 0; link < expectations.size(); ++link) {
    if (expectations[link].own == nullptr && record.port_of(link).state == PortState::active) {
      unapproved.push_back(record.link_id(link));
    }
  }
  if (!unapproved.empty()) {
    gaps.push_back({"the baseline of " + count_of(unapproved.size(), "link"),
                    fmt::format("it lacks {}. They are held to its adapters of their model, if any; 'fabric-probe "
                                "baseline --add' approves them",
                                list_some(unapproved, most_links_listed))});
  }
  const Thresholds& limits = record.header.thresholds;
  std::set<std::string> unexpected;
  for (LinkIndex link = 0; !limits.expected_model_rates.empty() && link < record.links.size(); ++link) {
    if (std::ranges::count(limits.expected_model_rates, record.port_of(link).model, &ModelRate::model) == 0) {
      unexpected.insert(record.port_of(link).model);
    }
  }
  if (!unexpected.empty() && !limits.expected_rate) {
    gaps.push_back(
        {"the expected rate of adapter model " + list_some(std::vector(unexpected.begin(), unexpected.end())),
         "--expect-gbps names only other models"});
  }
  return gaps;
}

Baseline approve_runs(std::span<const JudgedRun> runs, bool force, UtcTime now) {
  return approve_links(runs, force ? Approving::everything : Approving::healthy_runs, now).baseline;
}

Approval approve_links(std::span<const JudgedRun> runs, Approving which, UtcTime now) {
  require_approvable(runs, which != Approving::healthy_runs);
  const RunHeader& header = runs.front().record.header;
  Approval approval;
  Baseline& baseline = approval.baseline;
  baseline = {
      .source = header.source, .approved = now, .runs = static_cast<int>(runs.size()), .settings = header.settings};
  for (auto& sightings : sightings_by_port(runs)) {
    const auto status_of = [](const LinkSighting& seen) { return seen.result().status; };
    const auto latest_test =
        std::ranges::find_if(sightings, [&](const auto& seen) { return status_of(seen) != LinkStatus::untested; });
    const LinkStatus status = latest_test == sightings.end() ? LinkStatus::untested : status_of(*latest_test);
    const std::string id = sightings.front().run->record.link_id(sightings.front().link);
    if (which == Approving::healthy_links) {
      if (status != LinkStatus::ok) {
        approval.left_out.push_back(id);
        continue;
      }
      std::erase_if(sightings, [&](const LinkSighting& seen) { return status_of(seen) != LinkStatus::ok; });
    } else if (std::ranges::max(sightings, {}, status_of).result().status > LinkStatus::untested) {
      approval.blamed.push_back(id);
    } else if (status == LinkStatus::untested) {
      approval.untested.push_back(id);
    }
    baseline.links.push_back(approve_link(sightings));
  }
  if (baseline.links.empty()) {
    throw InputError(runs.front().name, fmt::format("no link was {}, so there is nothing to approve",
                                                    approval.left_out.empty() ? "up" : "ok"));
  }
  ApprovedValues<double> loaded_share;
  for (const JudgedRun& run : runs) {
    loaded_share.add(run.result.loaded_share);
  }
  baseline.loaded_share = loaded_share.median();
  const auto doubts_uplinks = [](const JudgedRun& run) {
    return std::ranges::any_of(run.result.findings, [](const Finding& finding) {
      return finding.severity != Severity::note && finding.hosts.empty();
    });
  };
  if (which != Approving::healthy_links || std::ranges::none_of(runs, doubts_uplinks)) {
    approve_uplink_rates(runs, baseline);
  }
  return approval;
}

void keep_other_links(Baseline& approved, const Baseline& earlier, std::string_view file) {
  if (const auto mismatch =
          baseline_mismatch({.source = approved.source, .settings = approved.settings, .baseline = earlier})) {
    throw InputError(file, "cannot be added to: " + *mismatch);
  }
  std::map<std::tuple<std::string, std::string, int>, std::size_t> by_name;
  std::unordered_map<std::uint64_t, int> guid_uses;  // cloned machines share theirs
  for (std::size_t at = 0; at < approved.links.size(); ++at) {
    const BaselineLink& link = approved.links[at];
    by_name[{link.host, link.device, link.port}] = at;
    ++guid_uses[link.guid];
  }
  std::unordered_map<std::uint64_t, int> earlier_uses;
  std::ranges::for_each(earlier.links, [&](const BaselineLink& link) { ++earlier_uses[link.guid]; });
  for (const BaselineLink& link : earlier.links) {
    const auto named = by_name.find({link.host, link.device, link.port});
    const bool has_moved = link.guid != 0 && guid_uses[link.guid] == 1 && earlier_uses[link.guid] == 1;
    if (named == by_name.end() && !has_moved) {
      approved.links.push_back(link);
    } else if (named != by_name.end()) {
      BaselineLink& heir = approved.links[named->second];
      heir = heir.guid == link.guid && !heir.tx && !heir.rx ? link : heir;
    }
  }
  approved.runs += earlier.runs;
  // A few added nodes do not load the fabric as the many did.
  if (earlier.loaded_share && (!approved.loaded_share || 2 * by_name.size() < approved.links.size())) {
    approved.loaded_share = earlier.loaded_share;
  }
}

std::vector<PortHistory> port_history_after(const RunRecord& record) {
  const UtcTime started = record.header.started;
  const UtcTime ended =
      started + std::chrono::round<std::chrono::milliseconds>(record.end ? record.end->elapsed : Seconds{0});
  std::vector<PortHistory> history;
  std::set<std::pair<std::uint64_t, std::string_view>> seen;
  std::unordered_set<std::uint64_t> seen_guids;
  for (const Moment moment : {Moment::end, Moment::start}) {
    for (const TakenSnapshot& taken : record.snapshots) {
      if (taken.moment != moment) {
        continue;
      }
      const NodeInventory& node = record.nodes.at(taken.node);
      for (const PortSnapshot& port : taken.snapshot.ports) {
        const std::uint64_t guid = port.port < node.ports.size() ? node.ports[port.port].guid : 0;
        const auto link_downs = link_down_count(port.counters);
        if (guid != 0 && link_downs && seen.emplace(guid, node.boot_id).second) {
          seen_guids.insert(guid);
          history.push_back({guid, node.boot_id, *link_downs, moment == Moment::end ? ended : started});
        }
      }
    }
  }
  for (const PortHistory& earlier : record.header.earlier_ports) {
    if (!seen_guids.contains(earlier.guid) && started - earlier.seen <= port_history_lifetime) {
      history.push_back(earlier);
    }
  }
  return history;
}

}  // namespace fabric_probe
