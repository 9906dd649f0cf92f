#include "diagnosis/switches/switches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "diagnosis/switches/cable_findings.hpp"
#include "record/switch_identity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

SweepPair pair_of(const SwitchSweep* before, const SwitchSweep& after, const FabricMap& plan) {
  const auto is_of_infiniband = [](const SwitchLink& link) { return link.one_end.place.port.has_value(); };
  const auto mapped_ports = static_cast<std::uint64_t>(2 * std::ranges::count_if(plan.switch_links, is_of_infiniband));
  return {before, &after, after.ports_checked >= mapped_ports + plan.cables.size()};
}

/// A plan of the whole site may list hosts that are on other fabrics.
bool is_worth_listing(const JudgedCable& judged) {
  return !judged.cable.is_of_a_host() || judged.port() != nullptr || judged.was_read;
}

Verdict verdict_on_switches(const RunResult& result) {
  const Severity worst = result.findings.empty() ? Severity::note : result.findings.front().severity;
  if (worst == Severity::fault) {
    return Verdict::fault;
  }
  if (std::ranges::any_of(result.not_covered, &Gap::expected)) {
    return Verdict::incomplete;
  }
  return worst == Severity::suspect ? Verdict::suspect : Verdict::healthy;
}

/// Whether a bad cable would show in flows as `seen`.
bool may_show_as(FindingCode cause, const Finding& seen) {
  const FindingCode effect = seen.code;
  if (effect == FindingCode::congested) {  // a leaf's uplinks carry less than they should
    return seen.scope == Scope::network_switch && (cause == FindingCode::down || cause == FindingCode::low_rate);
  }
  const bool is_slowness = effect == FindingCode::slow || effect == FindingCode::high_latency;
  const bool is_loss = effect == FindingCode::lossy || effect == FindingCode::unreachable;
  if (cause == FindingCode::low_rate) {
    return is_slowness;
  }
  return (cause == FindingCode::lossy || cause == FindingCode::flapping || cause == FindingCode::weak_signal) &&
         (is_slowness || is_loss);
}

/// Joins the findings of one pair of sweeps to those of a run.
class RunSweeps {
 public:
  explicit RunSweeps(Inquiry& inquiry) : inquiry_(inquiry), record_(inquiry.record), plan_(plan_of_run(record_)) {
    for (LinkIndex link = 0; link < record_.links.size(); ++link) {
      link_with_id_.emplace(record_.link_id(link), link);
      if (const auto& far_end = record_.links[link].switch_port) {
        leaves_.insert(far_end->switch_name);
      }
    }
  }

  void weigh(const SwitchSweep* before, const SwitchSweep& after, std::vector<SwitchLinkResult>& statuses) {
    const SweepPair sweeps = pair_of(before, after, plan_);
    std::vector<SweptCable> cables = join_swept_ports(before, after, plan_);
    std::erase_if(cables, [&](const SweptCable& cable) { return !concerns_the_job(cable, after); });
    const JudgedCables all = judge_cables(std::move(cables), sweeps, inquiry_.limits);
    for (CableFinding& found : describe_cable_faults(all, sweeps)) {
      if (found.finding.scope == Scope::link) {
        add_to_host(std::move(found.finding));
      } else {
        add_between_switches(std::move(found));
      }
    }
    std::ranges::move(gaps_in_sweeps(all, sweeps), std::back_inserter(inquiry_.gaps));
    std::vector<SwitchLinkResult> read;
    for (const JudgedCable& judged : all.cables) {
      if (!judged.cable.is_of_a_host()) {
        read.push_back({judged.cable.as_switch_link(), judged.status()});
      }
    }
    merge_switch_link_statuses(std::move(read), statuses);
  }

 private:
  /// The run's own sweeps hold every port that is down on a spine, though it may lead to other jobs' leaves.
  bool concerns_the_job(const SweptCable& cable, const SwitchSweep& after) const {
    if (cable.is_of_a_host()) {
      return link_with_id_.contains(cable.id);
    }
    const auto was_seen = [](const SweptEnd& end) { return end.after != nullptr || end.before != nullptr; };
    return !after.file.empty() || std::ranges::all_of(cable.ends, was_seen) ||
           std::ranges::any_of(cable.ends, [&](const SweptEnd& end) { return was_seen(end) && is_on_a_leaf(end); }) ||
           (!cable.is_planned && std::ranges::any_of(cable.ends, was_seen));
  }

  bool is_on_a_leaf(const SweptEnd& end) const { return leaves_.contains(end.where.place.switch_name); }

  /// The host's own readings and flows usually tell of it already.
  void add_to_host(Finding finding) {
    const LinkIndex link = link_with_id_.at(finding.links.front());
    const auto known = std::ranges::find_if(inquiry_.blames, [&](const Blame& blame) {
      return may_be_the_cable(blame.finding) && std::ranges::count(blame.links(), link) > 0 &&
             blame.finding.scope != Scope::path && blame.finding.severity != Severity::note;
    });
    if (known == inquiry_.blames.end()) {
      inquiry_.blames.push_back({std::move(finding), {link}});
    } else if (known->links().size() == 1) {
      known->finding.evidence.insert(known->finding.evidence.end(), finding.evidence.begin(), finding.evidence.end());
    }
  }

  /// A cable of a leaf carries only that leaf's flows. One higher up may carry any that leave their leaf.
  bool may_cross(const Blame& effect, const SweptCable& cable) const {
    const Finding& finding = effect.finding;
    if (finding.scope == Scope::switch_link || std::ranges::count(finding.candidates, cable.id) > 0) {
      return finding.part == cable.id || finding.scope != Scope::switch_link;
    }
    const auto is_at = [&](const std::string& name) {
      return std::ranges::any_of(cable.ends, [&](const SweptEnd& end) { return end.where.place.switch_name == name; });
    };
    if (finding.scope == Scope::network_switch && finding.part) {
      return is_at(*finding.part);
    }
    const bool is_vague =
        finding.scope == Scope::path || (finding.scope >= Scope::network_switch && finding.severity != Severity::fault);
    const auto is_under_it = [&](LinkIndex link) {
      return !record_.links[link].switch_port || is_at(record_.links[link].switch_port->switch_name);
    };
    return is_vague && (std::ranges::none_of(cable.ends, [&](const SweptEnd& end) { return is_on_a_leaf(end); }) ||
                        effect.links().empty() || std::ranges::any_of(effect.links(), is_under_it));
  }

  void add_between_switches(CableFinding found) {
    Blame cause{std::move(found.finding)};
    const auto is_explained = [&](const Blame& effect) {
      const bool is_the_same = effect.finding.code == cause.finding.code && effect.finding.part == cause.finding.part &&
                               effect.finding.scope == cause.finding.scope && cause.finding.part;
      const auto is_crossed = [&](const JudgedCable* judged) { return may_cross(effect, judged->cable); };
      return cause.finding.severity != Severity::note &&
             (is_the_same ||
              (may_show_as(cause.finding.code, effect.finding) && std::ranges::any_of(found.cables, is_crossed)));
    };
    std::vector<Blame> kept;
    for (Blame& effect : inquiry_.blames) {
      if (!is_explained(effect)) {
        kept.push_back(std::move(effect));
        continue;
      }
      cause.finding.severity = std::max(cause.finding.severity, effect.finding.severity);
      cause.finding.evidence.push_back(fmt::format("This explains what else was seen: {}.", effect.finding.summary));
      cause.affected.insert(cause.affected.end(), effect.links().begin(), effect.links().end());
    }
    std::ranges::sort(cause.affected);
    cause.affected.erase(std::unique(cause.affected.begin(), cause.affected.end()), cause.affected.end());
    kept.push_back(std::move(cause));
    inquiry_.blames = std::move(kept);
  }

  Inquiry& inquiry_;
  const RunRecord& record_;
  FabricMap plan_;
  std::unordered_map<std::string, LinkIndex> link_with_id_;
  std::set<std::string> leaves_;
};

}  // namespace

RunResult judge_switches(const SwitchSweep* before, const SwitchSweep& after, const FabricMap& plan,
                         const Thresholds& limits) {
  const SweepPair sweeps = pair_of(before, after, plan);
  const JudgedCables all = judge_cables(join_swept_ports(before, after, plan), sweeps, limits);
  RunResult result{.subject = Subject::switches,
                   .source = after.file.empty() ? Source::measured : Source::imported,
                   .not_covered = gaps_in_sweeps(all, sweeps),
                   .coverage = Coverage{}};
  std::set<std::string_view> switches;
  std::vector<std::string> unseen;
  for (const JudgedCable& judged : all.cables) {
    const SweptCable& cable = judged.cable;
    for (const SweptEnd& end : cable.ends) {
      if (end.kind == NodeKind::network_switch && is_worth_listing(judged)) {
        switches.insert(end.where.place.switch_name);
      }
    }
    if (!cable.is_of_a_host()) {
      result.switch_links.push_back({cable.as_switch_link(), judged.status()});
      result.coverage->switch_links_tested += judged.status() == LinkStatus::untested ? 0 : 1;
    } else if (is_worth_listing(judged)) {
      const bool is_placed = cable.ends[0].kind == NodeKind::network_switch;
      result.links.push_back({.id = cable.id,
                              .host = cable.host,
                              .switch_port = is_placed ? std::optional(to_text(cable.ends[0].where)) : std::nullopt,
                              .port_rate = judged.port() != nullptr ? judged.port()->rate : std::nullopt,
                              .status = judged.status()});
    }
    if (!cable.is_of_a_host() && judged.port() == nullptr && !judged.was_read) {
      unseen.push_back(cable.id);
    }
  }
  std::ranges::sort(result.links, natural_less, &LinkResult::id);
  result.node_count = switches.size();
  result.coverage->switch_links_known = result.switch_links.size();
  if (!unseen.empty() && !after.nodes.empty()) {
    result.not_covered.push_back({list_some(unseen, 2), "the reading has neither end under the map's name for it"});
  }
  for (CableFinding& found : describe_cable_faults(all, sweeps)) {
    result.findings.push_back(std::move(found.finding));
  }
  std::ranges::stable_sort(result.findings, std::greater{},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.scope); });
  // The command has no other job, so a switch that it could not read leaves it incomplete.
  const auto is_unread = [](const SweptNode& node) { return !node.unread_reason.empty(); };
  const bool left_some_out = !after.omissions.empty() || std::ranges::any_of(after.nodes, is_unread) ||
                             (before != nullptr && std::ranges::any_of(before->nodes, is_unread));
  const bool judged_nothing =
      !after.unlisted_counts && result.findings.empty() && std::ranges::none_of(all.cables, &JudgedCable::was_read);
  if ((left_some_out || judged_nothing) && !result.not_covered.empty()) {
    result.not_covered.front().expected = true;
  }
  result.verdict = verdict_on_switches(result);
  return result;
}

std::vector<SwitchLinkResult> weigh_switch_sweeps(Inquiry& inquiry) {
  std::vector<SwitchLinkResult> statuses;
  if (inquiry.record.switch_sweeps.empty()) {
    return statuses;
  }
  RunSweeps run(inquiry);
  const SwitchSweep* before = nullptr;
  for (const auto& sweep : inquiry.record.switch_sweeps) {
    const bool is_next_reading =
        before != nullptr && sweep->moment == Moment::end && before->file.empty() == sweep->file.empty();
    if (before != nullptr && !is_next_reading) {
      run.weigh(nullptr, *std::exchange(before, nullptr), statuses);  // the run ended before its second sweep
    }
    if (sweep->moment == Moment::end) {
      run.weigh(std::exchange(before, nullptr), *sweep, statuses);
    } else {
      before = sweep.get();
    }
  }
  if (before != nullptr) {
    run.weigh(nullptr, *before, statuses);
  }
  return statuses;
}

void merge_switch_link_statuses(std::vector<SwitchLinkResult> read, std::vector<SwitchLinkResult>& known) {
  std::unordered_map<std::string, std::size_t> index_of;
  for (std::size_t index = 0; index < known.size() && !read.empty(); ++index) {
    index_of.emplace(known[index].link.id, index);
  }
  for (SwitchLinkResult& cable : read) {
    const auto [entry, is_new] = index_of.try_emplace(cable.link.id, known.size());
    if (is_new) {
      known.push_back(std::move(cable));
    } else if (LinkStatus& status = known[entry->second].status; cable.status != LinkStatus::untested) {
      status = status == LinkStatus::untested ? cable.status : std::max(status, cable.status);
    }
  }
}

}  // namespace fabric_probe
