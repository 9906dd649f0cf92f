// Rates that compare only with their own kind: in loopback, and in both directions at once.

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnosis/symptoms/gpu_cables.hpp"
#include "diagnosis/symptoms/spread.hpp"
#include "diagnosis/symptoms/symptoms.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

double gbps_of(const Inquiry& inquiry, const Sample& sample) {
  return inquiry.flow(sample.flow).measured.throughput->rate.value;
}

/// Compares each chosen flow with its peers. So few samples give no measure of noise, so one coarse tolerance applies.
template <typename Test>
Symptom compare_with_peers(const Inquiry& inquiry, double least_shortfall, const Test& is_chosen) {
  const double least = harm_of_shortfall(least_shortfall);
  Symptom symptom{.scatter = least / inquiry.limits.confirm_sigmas,
                  .links = {least, least},
                  .gpus = {least, least},
                  .route_tolerance = least};
  using EndKind = std::tuple<std::string_view, std::optional<Gbps>, std::string_view, std::optional<Distance>>;
  const auto kind_of = [&](const FlowEndpoint& end) {
    const PortInventory& port = inquiry.record.port_of(end.link);
    const GpuInventory* gpu = end.gpu ? &inquiry.record.node_of(end.link).gpus[*end.gpu] : nullptr;
    return gpu != nullptr ? EndKind(port.model, port.rate, gpu->model, gpu->distance)
                          : EndKind(port.model, port.rate, "", std::nullopt);
  };
  std::map<std::pair<EndKind, EndKind>, std::vector<SampleIndex>> peers;
  for (FlowIndex index = 0; index < inquiry.record.flows.size(); ++index) {
    const FlowSample& flow = inquiry.flow(index);
    const auto sample = has_rate(flow) && is_chosen(flow) ? inquiry.sample_of(index) : std::nullopt;
    if (sample && sample->contention != Contention::observed) {
      peers[{kind_of(flow.plan.sender), kind_of(flow.plan.receiver)}].push_back(
          static_cast<SampleIndex>(symptom.samples.size()));
      symptom.samples.push_back(*sample);
    }
  }
  for (const auto& [kinds, samples] : peers) {
    std::vector<double> rates;
    for (const SampleIndex index : samples) {
      if (!symptom.samples[index].isolated || rates.empty()) {
        rates.push_back(gbps_of(inquiry, symptom.samples[index]));
      }
    }
    const double typical = typical_of_the_good(std::move(rates), least_shortfall);
    for (const SampleIndex index : samples) {
      symptom.samples[index].harm = static_cast<float>(std::log(typical / gbps_of(inquiry, symptom.samples[index])));
    }
  }
  return symptom;
}

}  // namespace

Symptom loopback_symptom(const Inquiry& inquiry) {
  const RunRecord& record = inquiry.record;
  const bool is_virtual = std::ranges::any_of(record.nodes, &NodeInventory::virtual_machine);
  Symptom symptom =
      compare_with_peers(inquiry, is_virtual ? inquiry.limits.vm_path_slow_share : inquiry.limits.path_slow_share,
                         [](const FlowSample& flow) {
                           return flow.plan.sender.link == flow.plan.receiver.link && !is_gpu_trial(flow.plan);
                         });
  // A GPU beside its adapter must also reach a share of what host memory does.
  std::map<LinkIndex, double> host_rates;
  for (Sample& sample : symptom.samples) {
    const FlowPlan& plan = inquiry.flow(sample.flow).plan;
    double& host_rate = host_rates[plan.sender.link];
    if (const auto gpu = plan.sender.gpu ? plan.sender.gpu : plan.receiver.gpu; !gpu) {
      host_rate = std::max(host_rate, gbps_of(inquiry, sample));
    } else if (host_rate > 0 && !is_virtual && record.node_of(plan.sender.link).gpus[*gpu].distance <= Distance::pxb) {
      const double harm = std::log(host_rate * inquiry.limits.gpu_to_host_share / gbps_of(inquiry, sample));
      sample.harm = std::max(sample.harm, static_cast<float>(harm));
    }
  }
  return symptom;
}

Symptom duplex_symptom(const Inquiry& inquiry) {
  std::vector<bool> is_harmed(inquiry.record.links.size());
  for (const Blame& blame : inquiry.blames) {
    for (const LinkIndex link : blame.links()) {
      is_harmed[link] = is_harmed[link] || blame.finding.severity != Severity::note;
    }
  }
  // Both directions at once vary more than one, so the coarsest tolerance applies. These flows are not retested, so
  // only those that are not known to cross an uplink count.
  return compare_with_peers(inquiry, inquiry.limits.vm_path_slow_share, [&](const FlowSample& flow) {
    const LinkIndex from = flow.plan.sender.link;
    const LinkIndex to = flow.plan.receiver.link;
    return flow.plan.purpose == FlowPurpose::duplex && !is_harmed[from] && !is_harmed[to] &&
           !inquiry.layout.on_different_leaves(from, to);
  });
}

}  // namespace fabric_probe
