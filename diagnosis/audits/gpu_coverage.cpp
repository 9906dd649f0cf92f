// The GPUs that no flow uses, and the cables that cannot be filled without them.

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "diagnosis/layout.hpp"
#include "record/ceiling.hpp"

namespace fabric_probe {
namespace {

/// Empty where the schedule has flows for it, or --link left it out.
std::string_view why_gpu_has_no_flow(const AuditView& view, const Layout& layout, NodeIndex node,
                                     const GpuInventory& gpu) {
  if (gpu.access == GpuAccess::not_driven) {
    return gpu.access_reason.empty() ? std::string_view("the GPU was not driven") : gpu.access_reason;
  }
  if (gpu.access == GpuAccess::unavailable) {
    return "GPUDirect is unavailable";
  }
  std::string_view reason = "a GPU's nearest adapter is not among the rails";
  for (const LinkIndex link : view.nodes[node].links) {
    if (!gpu.is_served_by(view.record.links[link].port)) {
      continue;
    }
    switch (layout.eligibility[link]) {
      case ProbeEligibility::probed:
      case ProbeEligibility::not_asked:
        return {};
      case ProbeEligibility::inactive:
        reason = "the nearest port is not active";
        break;
      case ProbeEligibility::no_rc:
        reason = "the nearest port has no RC transport";
        break;
      case ProbeEligibility::busy:
        reason = "the nearest port is busy";
        break;
    }
  }
  return reason;
}

void report_gpus_without_flows(const AuditView& view, const Layout& layout, Audit& audit) {
  const bool is_demanded = view.record.header.settings.memory == MemoryChoice::gpu;
  GapFold all_gpus("GPU memory", is_demanded);
  GapFold some_gpus("GPU memory of", is_demanded);
  std::vector<std::string_view> reasons;
  for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
    const std::vector<GpuInventory>& gpus = view.record.nodes[node].gpus;
    if (is_demanded && view.nodes[node].discovered && gpus.empty()) {
      all_gpus.add("no GPU was found", node);
    }
    reasons.clear();
    for (const GpuInventory& gpu : gpus) {
      reasons.push_back(why_gpu_has_no_flow(view, layout, node, gpu));
    }
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
      if (reasons[gpu].empty()) {
        continue;
      }
      if (std::ranges::count(reasons, reasons[gpu]) == std::ssize(reasons)) {
        all_gpus.add(reasons[gpu], node);
      } else {
        some_gpus.add(reasons[gpu], node, to_text(gpus[gpu].pci));
      }
    }
  }
  all_gpus.report(view, audit);
  some_gpus.report(view, audit);
}

/// --expect-gbps cannot be said to have passed on a cable that no flow could fill.
void report_unfilled_cables(const AuditView& view, const Layout& layout, Audit& audit) {
  const RunRecord& record = view.record;
  GapFold unfilled("the full rate of");
  GapFold unproven("--expect-gbps on", true);
  for (const LinkIndex link : view.up_links) {
    const NodeInventory& node = record.node_of(link);
    if (layout.eligibility[link] != ProbeEligibility::probed || layout.cable_gpu[link] ||
        layout.rails[record.links[link].rail].size() < 2 || !needs_gpu_to_fill_cable(node, record.links[link].port)) {
      continue;
    }
    const PortInventory& port = record.port_of(link);
    (record.header.thresholds.expected_rate_of(port.model) > host_ceiling(node, port) ? unproven : unfilled)
        .add("only a flow between two GPUs can fill the cable, and none ran; its figures are from host memory",
             record.links[link].node, port_label(port));
  }
  unfilled.report(view, audit);
  unproven.report(view, audit);
}

}  // namespace

void audit_gpu_coverage(const AuditView& view, const Layout& layout, Audit& audit) {
  report_gpus_without_flows(view, layout, audit);
  report_unfilled_cables(view, layout, audit);
}

}  // namespace fabric_probe
