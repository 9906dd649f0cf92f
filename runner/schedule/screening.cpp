#include "runner/schedule/screening.hpp"

#include <algorithm>
#include <cmath>

#include "diagnosis/inquiry.hpp"
#include "diagnosis/symptoms/spread.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// 1.2 million packets. A link's three flows from host memory then count seven errors at a loss of 2e-6.
constexpr double screening_gigabits = 40;
/// Setting a round up takes about as long, so shorter flows would save little.
constexpr Seconds shortest_screening{0.1};
/// Fewer cannot show how noisy short flows are.
constexpr std::size_t fewest_screened_links = 16;
/// A link that is slow by the threshold must be over three sigmas low in each flow.
constexpr double most_scatter_of_threshold = 0.3;

}  // namespace

Seconds screening_duration(const RunRecord& record, const Layout& layout) {
  const ProbeSettings& settings = record.header.settings;
  std::vector<double> rates_gbps;
  bool is_noisy = false;  // software devices and virtual machines stall
  for (const std::vector<LinkIndex>& rail : layout.rails) {
    for (const LinkIndex link : rail) {
      is_noisy = is_noisy || record.port_of(link).software || record.node_of(link).virtual_machine;
      rates_gbps.push_back(record.port_of(link).rate.value_or(Gbps{}).value);
    }
  }
  const double usual_gbps = rates_gbps.size() < fewest_screened_links ? 0 : median(std::move(rates_gbps));
  if (settings.profile != Profile::prejob || settings.fixed_duration || !settings.only_links.empty() || is_noisy ||
      usual_gbps == 0) {
    return settings.flow_duration;
  }
  return std::min(settings.flow_duration, std::max(shortest_screening, Seconds{screening_gigabits / usual_gbps}));
}

bool is_too_noisy_to_screen(const RunRecord& record) {
  ScatterMeter meter(record.links.size());
  for (const FlowSample& flow : record.flows) {
    if (has_rate(flow) && is_comparable(flow) && !flow.plan.uses_gpu()) {
      meter.add({{flow.plan.sender.link, flow.plan.receiver.link}}, std::log(flow.measured.throughput->rate.value));
    }
  }
  return meter.scatter() > most_scatter_of_threshold * harm_of_shortfall(record.header.thresholds.slow_share);
}

void DeadLinks::note(const FlowSample& flow) {
  const LinkIndex from = flow.plan.sender.link;
  const LinkIndex to = flow.plan.receiver.link;
  links_.resize(std::max<std::size_t>({links_.size(), from + std::size_t{1}, to + std::size_t{1}}));
  const bool is_silent = flow.failure && flow.failure->cause == FailureCause::no_answer;
  for (const auto& [own, partner] : {std::pair(from, to), std::pair(to, from)}) {
    Meetings& meetings = links_[own];
    meetings.has_worked = meetings.has_worked || (from != to && flow.measured.throughput);
    if (is_silent && !meetings.has_worked) {
      // An address that does not resolve has failed both ways at once.
      meetings.silences[partner] += flow.failure->stage == FlowStage::addressing ? 2 : 1;
    }
  }
}

bool DeadLinks::is_dead(LinkIndex link, LinkIndex partner) const {
  if (link >= links_.size() || links_[link].has_worked) {
    return false;
  }
  const std::map<LinkIndex, int>& silences = links_[link].silences;
  const auto works_with_others = [&](const auto& entry) { return links_[entry.first].has_worked; };
  return (silences.contains(partner) && silences.at(partner) >= 2) ||
         std::ranges::count_if(silences, works_with_others) >= 2;
}

bool DeadLinks::rule_out(const FlowPlan& plan) const {
  const bool is_scheduled = plan.purpose == FlowPurpose::survey || plan.purpose == FlowPurpose::size_sweep ||
                            plan.purpose == FlowPurpose::duplex;
  return is_scheduled &&
         (is_dead(plan.sender.link, plan.receiver.link) || is_dead(plan.receiver.link, plan.sender.link));
}

}  // namespace fabric_probe
