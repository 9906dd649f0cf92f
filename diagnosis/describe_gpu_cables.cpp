#include "diagnosis/describe_gpu_cables.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fabric_probe {

bool describe_gpu_cable(const Inquiry& inquiry, const FlowCause& found, Finding& finding) {
  if (found.symptom != SymptomKind::rate || finding.scope > Scope::gpu_path || !is_one_end(found.cause.part.kind)) {
    return false;
  }
  const FlowEndpoint end = inquiry.graph.endpoint(found.cause.part.set);
  const auto gpu = inquiry.layout.cable_gpu[end.link];
  if (!gpu || (end.gpu && found.trials.empty())) {
    return false;
  }
  const std::string gpu_address = to_text(inquiry.record.node_of(end.link).gpus[*gpu].pci);
  if (std::ranges::none_of(found.flows, [&](FlowIndex index) { return inquiry.flow(index).plan.uses_gpu(); })) {
    finding.evidence.push_back(fmt::format("That is from host memory. Flows from GPU {} show no fault.", gpu_address));
    finding.next_step =
        "The cable is not the cause. Check the adapter's PCIe path to the CPU with lspci -vv, and the node's memory "
        "bandwidth.";
    return true;
  }
  finding.evidence.push_back(
      fmt::format("That is from the memory of GPU {}, since host memory cannot fill this cable.", gpu_address));
  if (found.trials.empty()) {
    finding.evidence.emplace_back("No loopback flow has told the cable from the path between adapter and GPU.");
    return false;
  }
  const auto rate_of_trial = [&](FlowIndex index) { return to_text(inquiry.flow(index).measured.throughput->rate); };
  finding.evidence.push_back(fmt::format("In loopback, which crosses no cable, the GPU reaches {} against {} on {}.",
                                         rate_of_trial(found.trials.front()), rate_of_trial(found.trials.back()),
                                         inquiry.record.link_id(inquiry.flow(found.trials.back()).plan.sender.link)));
  if (end.gpu) {
    finding.next_step =
        "The cable is not the cause. Check the PCIe links between GPU and adapter with lspci -vv, and their ACS "
        "settings with rdma-core's `rdma_topo check`.";
  }
  return end.gpu.has_value();
}

}  // namespace fabric_probe
