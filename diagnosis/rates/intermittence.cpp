#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_watched_links = 4;
constexpr std::size_t most_watching_retests = 12;
/// A link that is bad half the time passes this many flows in a row once in 64.
constexpr std::size_t steady_flows = 6;

/// One link's flows with good partners, leaving out those that a collision may have slowed.
struct Steadiness {
  std::vector<FlowIndex> bad_flows;
  std::vector<double> bad_shares;
  std::set<LinkIndex> bad_partners;
  std::set<LinkIndex> quiet_bad_partners;  // in host memory, alone or on its own leaf
  std::set<LinkIndex> near_bad_partners;   // the same, on its own leaf
  std::set<FlowRole> bad_roles;
  bool flips = false;  // the same partner and direction gave a good result and a quiet bad one
  std::size_t nominations = 0;
  std::size_t flows = 0;
  std::size_t good_retests = 0;
  std::size_t retests = 0;
};

class IntermittenceSearch {
 public:
  IntermittenceSearch(Inquiry& inquiry, const RateTable& table, const SlowSearch& search)
      : inquiry_(inquiry), table_(table), search_(search), bad_count_(inquiry.record.links.size()) {}

  void run() {
    for (const Observation& seen : table_.observations) {
      if (tells(seen)) {
        ++telling_flows_;
        count_if_bad(seen);
      }
    }
    for (const LinkIndex link : inquiry_.probed) {
      find_bad_gpu_flows(link);
    }
    std::vector<LinkIndex> links = inquiry_.probed;
    std::erase_if(links, [&](LinkIndex link) { return bad_count_[link] < 2; });
    std::ranges::stable_sort(links, std::greater{}, [&](LinkIndex link) { return bad_count_[link]; });
    for (const LinkIndex link : links) {
      if (is_good(link)) {
        judge(link);
      }
    }
  }

 private:
  bool is_good(LinkIndex link) const {
    return !inquiry_.explained[link] && std::ranges::all_of(both_roles, [&](FlowRole role) {
      return table_.state[side_of(link, role)] == SideState::good;
    });
  }

  bool may_have_collided(const FlowSample& flow) const {
    return !is_retest(flow) && (inquiry_.layout.on_different_leaves(flow.plan.sender.link, flow.plan.receiver.link) ||
                                shows_congestion(flow));
  }

  bool tells(const Observation& seen) const {
    return is_good(seen.sender / 2) && is_good(seen.receiver / 2) && !may_have_collided(inquiry_.flow(seen.flow));
  }

  bool is_bad(const Observation& seen) const {
    const double deficit = 1 - table_.share_of_expected(seen);
    return deficit >= inquiry_.limits.path_slow_share && deficit >= search_.flow_tolerance(seen.sender / 2);
  }

  void count_if_bad(const Observation& seen) {
    if (is_bad(seen)) {
      ++bad_flows_;
      ++bad_count_[seen.sender / 2];
      ++bad_count_[seen.receiver / 2];
    }
  }

  Gbps best_rate_of(const FlowEndpoint& end) const {
    Gbps best;
    for (const FlowIndex index : inquiry_.flows_of[end.link]) {
      if (const FlowSample& flow = inquiry_.flow(index);
          has_rate(flow) && (flow.plan.sender == end || flow.plan.receiver == end)) {
        best = std::max(best, flow.measured.throughput->rate);
      }
    }
    return best;
  }

  /// GPU flows cross the same cable. One is bad where both of its ends have done much better.
  void find_bad_gpu_flows(LinkIndex link) {
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      const FlowSample& flow = inquiry_.flow(index);
      const FlowPlan& plan = flow.plan;
      if (plan.sender.link != link || !plan.uses_gpu() || !has_rate(flow) || !is_comparable(flow)) {
        continue;
      }
      const Gbps limit = flow.measured.throughput->rate * (1 / (1 - std::min(search_.flow_tolerance(link), 0.99)));
      if (limit < table_.expected[side_of(link, FlowRole::sender)] && is_good(link) && is_good(plan.receiver.link) &&
          !may_have_collided(flow) && limit < best_rate_of(plan.sender) && limit < best_rate_of(plan.receiver)) {
        bad_gpu_flows_.insert(index);
        ++bad_count_[link];
        ++bad_count_[plan.receiver.link];
      }
    }
  }

  Steadiness steadiness_of(LinkIndex link) const {
    Steadiness sum;
    for (const FlowRole role : both_roles) {
      std::set<LinkIndex> good_with;
      std::set<LinkIndex> bad_with;
      for (const std::uint32_t index : table_.observations_of(side_of(link, role))) {
        const Observation& seen = table_.observations[index];
        const LinkIndex partner = seen.partner_of(side_of(link, role)) / 2;
        const bool near = inquiry_.layout.same_leaf(link, partner);
        sum.retests += seen.alone ? 1 : 0;
        sum.flows += tells(seen) ? 1 : 0;
        if (!is_bad(seen)) {
          good_with.insert(partner);
          sum.good_retests += seen.alone ? 1 : 0;
        } else if (tells(seen)) {
          sum.bad_flows.push_back(seen.flow);
          sum.bad_shares.push_back(table_.share_of_expected(seen));
          sum.bad_partners.insert(partner);
          sum.bad_roles.insert(role);
          // A bad way between two leaves also fails alone, every time; that is for the search of paths.
          sum.nominations += inquiry_.layout.on_different_leaves(link, partner) ? 0 : 1;
          if (seen.alone || near) {
            bad_with.insert(partner);
          }
          if (near) {
            sum.near_bad_partners.insert(partner);
          }
        }
      }
      sum.quiet_bad_partners.insert(bad_with.begin(), bad_with.end());
      sum.flips =
          sum.flips || std::ranges::any_of(bad_with, [&](LinkIndex partner) { return good_with.contains(partner); });
    }
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      if (const FlowPlan& plan = inquiry_.flow(index).plan;
          bad_gpu_flows_.contains(index) && is_good(partner_in(plan, link))) {
        sum.bad_flows.push_back(index);
        sum.bad_partners.insert(partner_in(plan, link));
        ++sum.nominations;
      }
    }
    return sum;
  }

  /// Where bad samples are common all over the fabric, a few on one link mean nothing.
  bool stands_out(const Steadiness& sum) const {
    constexpr double by_chance = 1e-4;
    const auto own = static_cast<double>(sum.bad_shares.size());
    const double others = std::max(static_cast<double>(telling_flows_) - static_cast<double>(sum.flows), 1.0);
    const double expected = (static_cast<double>(bad_flows_) - own) / others * static_cast<double>(sum.flows);
    return std::pow(expected, own) / std::tgamma(own + 1) < by_chance;
  }

  void judge(LinkIndex link) {
    const Steadiness sum = steadiness_of(link);
    if (sum.quiet_bad_partners.size() >= 2 && sum.bad_flows.size() >= 3 &&
        (sum.flips || sum.near_bad_partners.size() >= 2) && stands_out(sum)) {
      report(link, sum);
      return;
    }
    const bool seems_steady =
        sum.quiet_bad_partners.size() < 2 && sum.good_retests >= (sum.flips ? most_watching_retests : steady_flows);
    const bool bad_only_under_load = sum.bad_partners.size() >= 2 && sum.quiet_bad_partners.empty() &&
                                     sum.bad_flows.size() == sum.bad_shares.size() && sum.good_retests >= 2;
    if ((sum.nominations < 2 && !sum.flips) || seems_steady || bad_only_under_load ||
        sum.retests >= most_watching_retests || watched_links_++ >= most_watched_links) {
      return;
    }
    // Another bad result with the one partner that it is known to be bad with would not tell the two apart.
    const auto is_fresh = [&](LinkIndex other) {
      return is_good(other) && (sum.quiet_bad_partners.size() != 1 || !sum.quiet_bad_partners.contains(other));
    };
    const auto is_near = [&](LinkIndex other) { return is_fresh(other) && inquiry_.layout.same_leaf(link, other); };
    for (const FlowRole role : both_roles) {
      if (!inquiry_.retest_with_partners({link}, role, 1, is_near)) {
        inquiry_.retest_with_partners({link}, role, 1, is_fresh);
      }
    }
  }

  void report(LinkIndex link, const Steadiness& sum) {
    const LinkGroup place{Scope::link, std::nullopt, {link}};
    Blame blame = blame_group(place, FindingCode::slow, CauseClass::hardware, Severity::suspect);
    Finding& finding = blame.finding;
    finding.direction = sum.bad_roles.size() > 1 ? Direction::both : direction_of(*sum.bad_roles.begin());
    finding.summary = fmt::format("{} is at times {} slow {}", inquiry_.record.link_id(link),
                                  percent(1 - median(sum.bad_shares)), when_going(*finding.direction));
    finding.evidence.push_back(
        fmt::format("{} of its {} flows from host memory were slow, with {}; the rest ran at full rate",
                    sum.bad_shares.size(), sum.flows, count_of(sum.bad_partners.size(), "partner")));
    add_flow_evidence(inquiry_, sum.bad_flows, finding);
    finding.next_step = fmt::format("Watch it with `--profile soak --link {}`, and rule out other load on the host. {}",
                                    inquiry_.record.link_id(link), hardware_next_step(inquiry_, place));
    inquiry_.blames.push_back(std::move(blame));
    inquiry_.explained[link] = true;
    bad_flows_ -= sum.bad_shares.size();
  }

  Inquiry& inquiry_;
  const RateTable& table_;
  const SlowSearch& search_;
  std::vector<std::uint32_t> bad_count_;  // by link
  std::set<FlowIndex> bad_gpu_flows_;
  std::size_t telling_flows_ = 0;
  std::size_t bad_flows_ = 0;
  std::size_t watched_links_ = 0;
};

}  // namespace

void judge_intermittence(Inquiry& inquiry, const RateTable& table, const SlowSearch& search) {
  IntermittenceSearch(inquiry, table, search).run();
}

}  // namespace fabric_probe
