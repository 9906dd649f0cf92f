#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "diagnosis/flows/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// One round trip is shared by two links and the switches between, so a link's own latency is its best.
struct BestLatency {
  std::optional<Micros> under_load;
  std::optional<Micros> alone;
  std::size_t retests = 0;

  Micros best() const { return std::min(under_load.value_or(Micros::max()), alone.value_or(Micros::max())); }
};

class LatencySearch {
 public:
  explicit LatencySearch(Inquiry& inquiry)
      : inquiry_(inquiry), best_(inquiry.record.links.size()), usual_(best_.size()), high_(best_.size()) {
    for (const FlowSample& flow : inquiry.record.flows) {
      if (!counts(flow)) {
        continue;
      }
      for (const FlowRole role : both_roles) {
        BestLatency& link = best_[end_of(flow.plan, role).link];
        std::optional<Micros>& best = is_retest(flow) ? link.alone : link.under_load;
        best = std::min(best.value_or(Micros::max()), flow.measured.latency->p50);
        link.retests += is_retest(flow) ? 1 : 0;
      }
    }
  }

  void run() {
    std::vector<LinkIndex> judged = inquiry_.probed;
    std::erase_if(judged, [&](LinkIndex link) { return !best_[link].under_load; });
    find_usual_latencies(judged);
    ratio_ = std::max(inquiry_.limits.latency_ratio, std::pow(usual_scatter(judged), 3));
    std::vector<LinkIndex> high;
    for (const LinkIndex link : judged) {
      if (is_high(link, *best_[link].under_load)) {
        high_[link] = true;
        high.push_back(link);
      }
    }
    judge_lone_pairs(high);
    const bool imported = inquiry_.record.header.source == Source::imported;
    for (const LinkGroup& group : group_by_place(inquiry_.record, high, judged)) {
      if (group.scope != Scope::link && !imported && judge(group)) {
        continue;
      }
      for (const LinkIndex link : group.links) {
        judge({Scope::link, std::nullopt, {link}});
      }
    }
  }

 private:
  bool counts(const FlowSample& flow) const {
    return flow.measured.latency && is_comparable(flow) && !flow.plan.uses_gpu() && !inquiry_.is_explained(flow.plan);
  }

  /// The lower quartile of like links, or the baseline's figure where that is lower.
  void find_usual_latencies(const std::vector<LinkIndex>& judged) {
    std::map<std::pair<std::string_view, LinkLayer>, std::vector<LinkIndex>> likes;
    for (const LinkIndex link : judged) {
      const PortInventory& port = inquiry_.record.port_of(link);
      likes[{port.model, port.link_layer}].push_back(link);
    }
    for (const auto& [like, links] : likes) {
      std::vector<double> values;
      values.reserve(links.size());
      for (const LinkIndex link : links) {
        values.push_back(best_[link].under_load->count());
      }
      const Micros peers{quantile(std::move(values), 0.25)};
      for (const LinkIndex link : links) {
        usual_[link] = peers;
        if (inquiry_.baseline != nullptr) {
          const LinkExpectation& expected = inquiry_.expectations[link];
          const auto own = expected.own != nullptr ? expected.own->latency_p50 : std::nullopt;
          usual_[link] = own ? std::max(*own, expected.model_latency_p50.value_or(*own))
                             : expected.model_latency_p50.value_or(peers);
        }
      }
    }
  }

  /// A link's middle latency over its best: near 1 on quiet hardware, and far above where CPUs are busy.
  double usual_scatter(const std::vector<LinkIndex>& judged) const {
    std::vector<double> ratios{1};
    for (const LinkIndex link : spread_sample(judged, 256)) {
      std::vector<Micros> own;
      for (const FlowIndex index : inquiry_.flows_of[link]) {
        if (const FlowSample& flow = inquiry_.flow(index);
            counts(flow) && !is_retest(flow) &&
            !inquiry_.layout.on_different_leaves(link, partner_in(flow.plan, link))) {
          own.push_back(flow.measured.latency->p50);
        }
      }
      std::ranges::sort(own);
      ratios.push_back(!own.empty() && own.front() > Micros{0} ? own[(own.size() - 1) / 2] / own.front() : 1);
    }
    return median(std::move(ratios));
  }

  bool is_high(LinkIndex link, Micros latency) const {
    return latency > usual_[link] * ratio_ && latency > usual_[link] + Micros{inquiry_.limits.latency_excess_us};
  }

  std::set<LinkIndex> partners_met(LinkIndex link, bool high_ones_too) const {
    std::set<LinkIndex> partners;
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      if (const FlowSample& flow = inquiry_.flow(index);
          counts(flow) && (high_ones_too || !high_[partner_in(flow.plan, link)])) {
        partners.insert(partner_in(flow.plan, link));
      }
    }
    return partners;
  }

  /// Takes the links that have only each other as partners: either may be the late one.
  void judge_lone_pairs(std::vector<LinkIndex>& high) {
    Blame blame{{.code = FindingCode::high_latency,
                 .scope = Scope::path,
                 .cause_class = CauseClass::unknown,
                 .severity = Severity::fault,
                 .direction = Direction::both}};
    for (const LinkIndex link : high) {
      const auto rail = inquiry_.rail_of(link);
      if (rail.size() != 2 || link != rail[0] || !is_high(link, best_[link].best())) {
        continue;
      }
      if (best_[link].retests < 2) {
        inquiry_.retest_with_partners({link}, FlowRole::sender, 2, [](LinkIndex /*other*/) { return true; });
        inquiry_.uncleared[rail[0]] = inquiry_.uncleared[rail[1]] = true;
        continue;
      }
      blame.culprits.insert(blame.culprits.end(), rail.begin(), rail.end());
      blame.finding.evidence.push_back(fmt::format("{}: {:.1f} us at best, alone too, where {:.1f} us is usual",
                                                   name_links(inquiry_.record, rail), best_[link].best().count(),
                                                   usual_[link].count()));
    }
    std::erase_if(high, [&](LinkIndex link) { return inquiry_.rail_of(link).size() == 2; });
    if (!blame.culprits.empty()) {
      blame.finding.summary = "Latency is high between " + name_links(inquiry_.record, blame.culprits);
      blame.finding.next_step = "Run again with a third node, which will name the link.";
      inquiry_.blames.push_back(std::move(blame));
    }
  }

  /// False where some of the group's links passed and others did not, so that it is no one cause.
  bool judge(const LinkGroup& group) {
    std::size_t passed = 0;
    std::size_t failed_retests = 0;
    for (const LinkIndex link : group.links) {
      const bool passes = !is_high(link, best_[link].best());
      passed += passes ? 1 : 0;
      failed_retests += passes ? 0 : best_[link].retests;
    }
    if (passed > 0) {
      return failed_retests == 0 && group.wider_than_a_host();
    }
    const bool among_themselves = group.scope >= Scope::rail;
    if (failed_retests < 2) {
      const auto sample = spread_sample(group.links, 3);
      for (const LinkIndex link : sample) {
        inquiry_.retest_with_partners({link}, FlowRole::sender, sample.size() == 1 ? 2 : 1,
                                      [&](LinkIndex other) { return among_themselves || !high_[other]; });
      }
    }
    // Without a retest, only the whole survey is enough to speak of.
    const std::size_t partners_needed = failed_retests >= 2 ? 2 : survey_partners;
    if (std::ranges::any_of(spread_sample(group.links, 3), [&](LinkIndex link) {
          return partners_met(link, group.wider_than_a_host()).size() >= partners_needed;
        })) {
      report(group, failed_retests >= 2 ? Severity::fault : Severity::suspect);
    }
    return true;
  }

  void report(const LinkGroup& group, Severity severity) {
    std::vector<double> values;
    values.reserve(group.links.size());
    for (const LinkIndex link : group.links) {
      values.push_back(best_[link].best().count());
    }
    const LinkIndex first = group.links.front();
    Blame blame = blame_group(group, FindingCode::high_latency, CauseClass::hardware, severity);
    Finding& finding = blame.finding;
    finding.direction = Direction::both;
    finding.summary = fmt::format("{} has a latency of {:.1f} us at best, where {:.1f} us is usual",
                                  name_group(inquiry_.record, group), median(values), usual_[first].count());
    std::vector<FlowIndex> flows;
    std::ranges::copy_if(inquiry_.flows_of[first], std::back_inserter(flows),
                         [&](FlowIndex index) { return counts(inquiry_.flow(index)); });
    for (const FlowIndex index : std::span(flows).last(std::min<std::size_t>(flows.size(), 5))) {
      const FlowSample& flow = inquiry_.flow(index);
      finding.evidence.push_back(fmt::format("{}{}: median {:.1f} us", is_retest(flow) ? "retest " : "",
                                             name_flow(inquiry_.record, flow.plan),
                                             flow.measured.latency->p50.count()));
    }
    finding.evidence.emplace_back("A round trip does not show which direction is late.");
    add_alternatives(inquiry_, group, finding);
    finding.next_step = "Rule out CPU power saving and PCIe ASPM on the host. " + hardware_next_step(inquiry_, group);
    inquiry_.blames.push_back(std::move(blame));
  }

  Inquiry& inquiry_;
  std::vector<BestLatency> best_;  // all by link
  std::vector<Micros> usual_;
  std::vector<bool> high_;
  double ratio_ = 1;  // over the usual latency, from which one is high
};

}  // namespace

void judge_latency(Inquiry& inquiry) {
  LatencySearch(inquiry).run();
}

}  // namespace fabric_probe
