#include <algorithm>
#include <span>
#include <tuple>

#include "reports/html/record_data.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_flows_on_a_page = 450'000;  // holds a pre-job run of 131,072 links

struct PairedFlow {
  LinkIndex sender;
  LinkIndex receiver;
  const FlowSample* flow;
};

/// A flow that was cut short from outside says nothing about its pair.
bool belongs_in_matrix(const FlowSample& flow) {
  const FlowPurpose purpose = flow.plan.purpose;
  const bool cut_short = flow.failure && (flow.failure->cause == FailureCause::peer_lost ||
                                          flow.failure->cause == FailureCause::interrupted);
  return !flow.plan.uses_gpu() && !cut_short &&
         (purpose == FlowPurpose::survey || purpose == FlowPurpose::retest || purpose == FlowPurpose::soak);
}

/// The best rate and latency, since one good flow clears a pair; retries pooled; a failure only if none got through.
void put_pair_figures(PageData& data, std::span<const PairedFlow> flows) {
  std::optional<Gbps> rate;
  std::optional<double> latency_us;
  double retries = 0;
  Seconds counted{0};
  std::string_view failure;
  for (const PairedFlow& paired : flows) {
    const FlowSample& flow = *paired.flow;
    if (flow.failure) {
      failure = name_of(flow.failure->cause);
    } else if (flow.measured.throughput) {
      rate = std::max(rate.value_or(Gbps{}), flow.measured.throughput->rate);
    }
    if (const auto& latency = flow.measured.latency) {
      latency_us = std::min(latency_us.value_or(latency->p50.count()), latency->p50.count());
    }
    if (const auto count = flow.sender_counters ? retry_count(*flow.sender_counters) : std::nullopt) {
      retries += static_cast<double>(*count);
      counted += flow.measured.active;
    }
  }
  data.json().count(flows.front().receiver);
  rate || failure.empty() ? data.rate(rate) : data.text(failure);
  data.figure(counted.count() > 0 ? std::optional(retries / counted.count()) : std::nullopt);
  data.figure(latency_us);
}

}  // namespace

void put_page_pairs(PageData& data, const RunResult& result, const RunRecord& record) {
  std::vector<PairedFlow> flows;
  for (const FlowSample& flow : record.flows) {
    if (belongs_in_matrix(flow)) {
      flows.push_back({flow.plan.sender.link, flow.plan.receiver.link, &flow});
    }
  }
  data.json().key("flows_left_out").count(flows.size() - std::min(flows.size(), most_flows_on_a_page));
  if (flows.size() > most_flows_on_a_page) {
    std::ranges::stable_partition(flows, [&](const PairedFlow& paired) {
      return paired.flow->plan.purpose == FlowPurpose::retest ||
             std::max(result.links[paired.sender].status, result.links[paired.receiver].status) >= LinkStatus::suspect;
    });
    flows.resize(most_flows_on_a_page);
  }
  std::ranges::sort(flows, [](const PairedFlow& a, const PairedFlow& b) {
    return std::tie(a.sender, a.receiver, a.flow) < std::tie(b.sender, b.receiver, b.flow);
  });
  auto next = flows.begin();
  LinkIndex sender = 0;
  data.key("pairs").list(record.links, [&](const Link&) {
    data.row([&] {
      while (next != flows.end() && next->sender == sender) {
        const auto end = std::find_if(next, flows.end(), [&](const PairedFlow& paired) {
          return paired.sender != sender || paired.receiver != next->receiver;
        });
        put_pair_figures(data, {next, end});
        next = end;
      }
    });
    ++sender;
  });
}

}  // namespace fabric_probe
