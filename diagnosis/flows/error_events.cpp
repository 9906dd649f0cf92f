#include "diagnosis/flows/error_events.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace fabric_probe {
namespace {

constexpr std::size_t error_retests_at_once = 2;
constexpr std::size_t most_error_retests = 8;
constexpr std::size_t most_retested_traces = 32;
/// A flow that should have had this many errors and had none is not luck: the chance is e^-12.
constexpr double telling_absence = 12;

struct Tally {
  ErrorTrace trace;
  ErrorCount retested;
  std::size_t retests = 0;
  std::uint64_t beyond_worst_partner = 0;  // errors left without the partner that had the most
  std::uint64_t clean_partner_chances = 0;
  std::size_t clean_partners = 0;
};

class ErrorTracer {
 public:
  ErrorTracer(Inquiry& inquiry, const ErrorRule& rule)
      : inquiry_(inquiry), rule_(rule), held_(inquiry.record.links.size() * 2), erring_(held_.size()) {}

  std::vector<ErrorTrace> run() {
    std::vector<FlowIndex> erring_flows;
    for (FlowIndex index = 0; index < inquiry_.record.flows.size(); ++index) {
      const ErrorCount count = count_of(index);
      if (count.errors > 0 && count.rate() >= rule_.least_rate) {
        erring_flows.push_back(index);
      }
    }
    for (const auto& [link, role] : likeliest_first(erring_flows)) {
      judge_link(link, role);
    }
    std::set<std::pair<LinkIndex, LinkIndex>> pairs;
    for (const FlowIndex index : erring_flows) {
      const FlowPlan& plan = inquiry_.flow(index).plan;
      if (!is_held(plan, FlowRole::sender) && !is_held(plan, FlowRole::receiver) &&
          pairs.emplace(plan.sender.link, plan.receiver.link).second) {
        judge_pair(plan);
      }
    }
    inquiry_.explain(responsible_);
    return std::move(traces_);
  }

 private:
  static std::size_t slot(LinkIndex link, FlowRole role) { return link * std::size_t{2} + static_cast<int>(role); }
  bool is_held(const FlowPlan& plan, FlowRole role) const { return held_[slot(end_of(plan, role).link, role)]; }

  ErrorCount count_of(FlowIndex index) const {
    const FlowSample& flow = inquiry_.flow(index);
    return crosses_the_fabric(flow) && !inquiry_.is_explained(flow.plan) ? rule_.count(flow) : ErrorCount{};
  }

  /// Pools a link's flows in one role, with one partner or with all that are not themselves held responsible.
  Tally tally(LinkIndex link, FlowRole role, std::optional<LinkIndex> only_partner = std::nullopt) const {
    Tally sum{.trace = {.congested = true}};
    std::map<LinkIndex, ErrorCount> by_partner;
    for (const FlowIndex index : inquiry_.flows_of[link]) {
      const FlowSample& flow = inquiry_.flow(index);
      const LinkIndex partner = partner_in(flow.plan, link);
      if (end_of(flow.plan, role).link != link || is_held(flow.plan, opposite(role)) ||
          partner != only_partner.value_or(partner)) {
        continue;
      }
      const ErrorCount count = count_of(index);
      sum.retests += is_retest(flow) ? 1 : 0;
      if (count.chances == 0) {
        continue;
      }
      by_partner[partner] += count;
      sum.trace.total += count;
      if (is_retest(flow)) {
        sum.retested += count;
      }
      if (count.errors > 0) {
        sum.trace.plan = sum.trace.flows.empty() ? flow.plan : sum.trace.plan;
        sum.trace.flows.push_back(index);
        sum.trace.congested = sum.trace.congested && shows_congestion(flow) && !is_retest(flow);
      }
    }
    std::uint64_t worst = 0;
    for (const auto& [partner, count] : by_partner) {
      worst = std::max(worst, count.errors);
      ++(count.errors > 0 ? sum.trace.partners : sum.clean_partners);
      sum.clean_partner_chances += count.errors == 0 ? count.chances : 0;
    }
    sum.beyond_worst_partner = sum.trace.total.errors - worst;
    return sum;
  }

  std::vector<std::pair<LinkIndex, FlowRole>> likeliest_first(const std::vector<FlowIndex>& erring_flows) {
    using Rank = std::tuple<bool, std::size_t, std::uint64_t, std::uint64_t>;
    std::vector<std::tuple<Rank, LinkIndex, FlowRole>> ranked;
    for (const FlowIndex index : erring_flows) {
      for (const FlowRole role : both_roles) {
        const LinkIndex link = end_of(inquiry_.flow(index).plan, role).link;
        if (!erring_[slot(link, role)]) {
          erring_[slot(link, role)] = true;
          const Tally sum = tally(link, role);
          ranked.emplace_back(
              Rank{!sum.trace.congested, sum.trace.partners, sum.beyond_worst_partner, sum.trace.total.errors}, link,
              role);
        }
      }
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return std::get<Rank>(entry); });
    std::vector<std::pair<LinkIndex, FlowRole>> sides;
    sides.reserve(ranked.size());
    for (const auto& [rank, link, role] : ranked) {
      sides.emplace_back(link, role);
    }
    return sides;
  }

  bool repeats_alone(const Tally& sum) const {
    return static_cast<double>(sum.trace.total.errors) >= rule_.least_errors &&
           static_cast<double>(sum.retested.errors) >= rule_.least_errors / 3 &&
           sum.retested.rate() >= rule_.least_rate;
  }

  bool is_clean_alone(const Tally& sum) const {
    return sum.retests >= error_retests_at_once && (sum.retested.errors == 0 || sum.retested.rate() < rule_.least_rate);
  }

  /// Few errors a flow mean a slow link or a low rate: longer flows decide sooner than more of them.
  double retest_duration_factor(const Tally& sum) const {
    const double errors_per_flow =
        static_cast<double>(sum.trace.total.errors) / static_cast<double>(sum.trace.flows.size());
    return errors_per_flow < 2 * rule_.least_errors && rule_.least_rate > 0 ? 2 : 1;
  }

  bool may_retest(const Tally& sum) {
    return sum.retests < most_error_retests && retested_traces_++ < most_retested_traces;
  }

  void judge_link(LinkIndex link, FlowRole role) {
    Tally sum = tally(link, role);
    ErrorTrace& trace = sum.trace;
    const double rate = trace.total.rate();
    // Errors that spare most partners belong to a path. Ones that spare only a few may be the link's, come and gone.
    const bool spares_partners = rate * static_cast<double>(sum.clean_partner_chances) >= telling_absence &&
                                 (trace.partners < 2 || sum.clean_partners > trace.partners);
    if (trace.total.errors == 0 || rate < rule_.least_rate || spares_partners) {
      return;
    }
    trace.role = role;
    if (repeats_alone(sum) && static_cast<double>(sum.beyond_worst_partner) >= rule_.least_errors / 3) {
      trace.outcome = ErrorOutcome::confirmed;
    } else if (is_clean_alone(sum)) {
      trace.outcome = ErrorOutcome::gone_alone;
    } else if (!retest_link(link, role, sum) && trace.partners < 2) {
      return;
    }
    if (trace.partners < 2) {
      // The errors are with one partner so far, so they are as likely to be that partner's.
      if (trace.outcome == ErrorOutcome::unconfirmed) {
        responsible_.push_back(link);
      }
      return;
    }
    held_[slot(link, role)] = true;
    if (trace.outcome != ErrorOutcome::gone_alone && !trace.congested) {
      responsible_.push_back(link);
    }
    traces_.push_back(std::move(trace));
  }

  bool retest_link(LinkIndex link, FlowRole role, const Tally& sum) {
    const LinkIndex first_partner = partner_in(sum.trace.plan, link);
    const auto is_good = [&](LinkIndex other) {
      return !held_[slot(other, opposite(role))] && (sum.trace.partners > 1 || other != first_partner);
    };
    return may_retest(sum) && inquiry_.retest_with_partners(end_of(sum.trace.plan, role), role, error_retests_at_once,
                                                            is_good, retest_duration_factor(sum));
  }

  void judge_pair(const FlowPlan& plan) {
    Tally sum = tally(plan.sender.link, FlowRole::sender, plan.receiver.link);
    // A link that loses just too little to be blamed shows it with all partners, and one of them will look worst.
    for (const FlowRole role : both_roles) {
      const ErrorCount all = tally(end_of(plan, role).link, role).trace.total;
      const ErrorCount others{all.errors - sum.trace.total.errors, all.chances - sum.trace.total.chances};
      if (rule_.least_rate > 0 && others.rate() > sum.trace.total.rate() / 10) {
        return;
      }
    }
    const auto is_open = [&](LinkIndex link) { return std::ranges::count(responsible_, link) > 0; };
    if (repeats_alone(sum)) {
      sum.trace.outcome = ErrorOutcome::confirmed;
    } else if (is_clean_alone(sum)) {
      sum.trace.outcome = ErrorOutcome::gone_alone;
    } else if (!is_open(plan.sender.link) && !is_open(plan.receiver.link) && may_retest(sum)) {
      for (std::size_t asked = 0; asked < error_retests_at_once; ++asked) {
        inquiry_.repeat_alone(sum.trace.plan, retest_duration_factor(sum));
      }
    }
    traces_.push_back(std::move(sum.trace));
  }

  Inquiry& inquiry_;
  const ErrorRule& rule_;
  std::vector<bool> held_;    // by slot: its errors are accounted for
  std::vector<bool> erring_;  // by slot
  std::vector<LinkIndex> responsible_;
  std::vector<ErrorTrace> traces_;
  std::size_t retested_traces_ = 0;
};

}  // namespace

std::vector<ErrorTrace> trace_errors(Inquiry& inquiry, const ErrorRule& rule) {
  return ErrorTracer(inquiry, rule).run();
}

}  // namespace fabric_probe
