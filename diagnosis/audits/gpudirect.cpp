#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The first GPU of the link that passes the test.
template <typename Test>
const GpuInventory* served_gpu(const RunRecord& record, LinkIndex link, Test test) {
  for (const GpuInventory& gpu : record.node_of(link).gpus) {
    if (gpu.is_served_by(record.links[link].port) && test(gpu)) {
      return &gpu;
    }
  }
  return nullptr;
}

bool lacks_gpudirect(const GpuInventory& gpu) {
  return gpu.access == GpuAccess::unavailable;
}

bool is_redirected(const GpuInventory& gpu) {
  return gpu.acs == AcsState::redirect;
}

bool is_wrong_for_data_direct(const GpuInventory& gpu) {
  return gpu.acs == AcsState::wrong_for_data_direct;
}

std::vector<std::string> offending_bridges(const GpuInventory& gpu) {
  std::vector<std::string> bridges;
  for (const PciAddress& bridge : gpu.redirecting_bridges) {
    bridges.push_back(to_text(bridge));
  }
  return bridges;
}

void report_unavailable_gpudirect(const AuditView& view, Audit& audit) {
  const RunRecord& record = view.record;
  std::vector<LinkIndex> unavailable;
  std::vector<LinkIndex> judged;
  std::vector<bool> works_on_kind(view.kind_count);
  for (const LinkIndex link : view.up_links) {
    if (served_gpu(record, link, lacks_gpudirect) != nullptr) {
      unavailable.push_back(link);
      judged.push_back(link);
    } else if (served_gpu(record, link, std::mem_fn(&GpuInventory::usable)) != nullptr) {
      judged.push_back(link);
      works_on_kind[view.nodes[record.links[link].node].kind] = true;
    }
  }
  constexpr std::string_view next_step =
      "For dma-buf, use NVIDIA's open kernel module on Linux 5.12 or later; for peermem, load nvidia_peermem. Until "
      "then NCCL copies through host memory.";
  constexpr std::string_view data_direct_next_step =
      "Data Direct needs dma-buf: NVIDIA's open kernel module, CUDA 12.8, and the ACS settings that `rdma_topo check` "
      "asks for. NCCL does not fall back to nvidia_peermem, so a job would fail; NCCL_IB_DATA_DIRECT=0 lets it take "
      "the slower path through the CPU.";
  SymptomWording wording{
      FindingCode::gpudirect_unavailable,
      CauseClass::config,
      Severity::suspect,
      SymptomSite::gpu,
      "cannot reach their GPUs' memory, so their figures are from host memory",
      next_step,
      next_step,
      [&](LinkIndex link) {
        const GpuInventory& gpu = *served_gpu(record, link, lacks_gpudirect);
        return LinkSymptom{
            fmt::format("cannot reach the memory of GPU {}, so its figures are from host memory", to_text(gpu.pci)),
            {gpu.access_reason},
            to_text(gpu.pci)};
      }};
  // Where it has never been seen to work, the machines may simply not offer it.
  const auto should_work = [&](LinkIndex link) {
    const BaselineLink* approved = view.links[link].approved;
    return works_on_kind[view.nodes[record.links[link].node].kind] ||
           (approved != nullptr &&
            std::ranges::any_of(approved->gpus, [](const BaselineGpu& gpu) { return gpu.tx || gpu.rx; }));
  };
  for (const LinkGroup& place : symptom_places(view, unavailable, judged, wording)) {
    wording.severity = std::ranges::any_of(place.links, should_work) ? Severity::fault : Severity::suspect;
    wording.next_step = wording.wide_next_step =
        record.port_of(place.links.front()).data_direct_pci ? data_direct_next_step : next_step;
    audit.blames.push_back(blame_symptom(view, place, wording));
  }
}

void report_acs_redirect(const AuditView& view, Audit& audit) {
  const RunRecord& record = view.record;
  std::vector<LinkIndex> redirected;
  std::vector<LinkIndex> judged;
  for (const LinkIndex link : view.up_links) {
    if (record.node_of(link).virtual_machine) {  // it needs ACS, and relies on ATS in the adapter
      continue;
    }
    if (served_gpu(record, link, is_redirected) != nullptr) {
      redirected.push_back(link);
      judged.push_back(link);
    } else if (served_gpu(record, link, [](const GpuInventory& gpu) { return gpu.acs == AcsState::direct; }) !=
               nullptr) {
      judged.push_back(link);
    }
  }
  const auto describe = [&](LinkIndex link) {
    const GpuInventory& gpu = *served_gpu(record, link, is_redirected);
    const std::vector<std::string> bridges = offending_bridges(gpu);
    const std::string where = bridges.empty() ? "a bridge" : "bridge " + list_some(bridges);
    return LinkSymptom{
        fmt::format("reaches GPU {} by way of the CPU, because ACS on {} redirects it", to_text(gpu.pci), where),
        {fmt::format("ACS redirect or egress control is on at {}", where)},
        bridges.empty() ? to_text(gpu.pci) : bridges.front()};
  };
  constexpr std::string_view next_step =
      "Turn ACS off on the bridges between GPU and adapter, in the BIOS or with setpci -s BRIDGE ECAP_ACS+6.w=0, "
      "unless the node passes devices to virtual machines.";
  report_symptom(view, redirected, judged,
                 {FindingCode::acs_redirect, CauseClass::config, Severity::note, SymptomSite::gpu,
                  "reach their GPUs by way of the CPU, because of ACS redirect", next_step, next_step, describe},
                 audit);
}

void report_data_direct_acs(const AuditView& view, Audit& audit) {
  const RunRecord& record = view.record;
  std::vector<LinkIndex> wrong;
  std::ranges::copy_if(view.up_links, std::back_inserter(wrong), [&](LinkIndex link) {
    return !record.node_of(link).virtual_machine && served_gpu(record, link, is_wrong_for_data_direct) != nullptr;
  });
  const auto describe = [&](LinkIndex link) {
    const GpuInventory& gpu = *served_gpu(record, link, is_wrong_for_data_direct);
    const std::vector<std::string> bridges = offending_bridges(gpu);
    return LinkSymptom{
        fmt::format("reaches GPU {} over bridges whose ACS settings do not suit Data Direct", to_text(gpu.pci)),
        {"ACS differs from the pattern that Data Direct needs at " + list_some(bridges)},
        bridges.empty() ? to_text(gpu.pci) : bridges.front()};
  };
  constexpr std::string_view next_step =
      "Run rdma-core's `rdma_topo check`, set the bits with `rdma_topo write-grub-acs`, and reboot. Data Direct needs "
      "ACS on, so leave these bridges out of any script that clears it.";
  report_symptom(
      view, wrong, view.up_links,
      {FindingCode::acs_redirect, CauseClass::config, Severity::note, SymptomSite::gpu,
       "reach their GPUs over bridges whose ACS settings do not suit Data Direct", next_step, next_step, describe},
      audit);
}

/// Grace is meant to run with its IOMMU translating, and Data Direct relies on it.
bool needs_iommu(const NodeInventory& node) {
  return std::ranges::any_of(node.gpus, &GpuInventory::on_c2c) ||
         std::ranges::any_of(node.ports, [](const PortInventory& port) { return port.data_direct_pci.has_value(); });
}

void report_iommu(const AuditView& view, Audit& audit) {
  GapFold acs_gaps("ACS redirect between GPU and adapter");
  GapFold iommu_gaps("IOMMU mode");
  std::vector<NodeIndex> translating;
  for (NodeIndex node = 0; node < view.nodes.size(); ++node) {
    const NodeInventory& inventory = view.record.nodes[node];
    if (inventory.virtual_machine || inventory.gpus.empty()) {
      continue;
    }
    if (std::ranges::any_of(inventory.gpus,
                            [](const GpuInventory& gpu) { return gpu.port && gpu.acs == AcsState::unreadable; })) {
      acs_gaps.add("ACS unreadable: a bridge's full PCI configuration needs root", node);
    }
    if (inventory.iommu == IommuMode::unreadable) {
      iommu_gaps.add("unreadable", node);
    } else if (inventory.iommu == IommuMode::translating && !needs_iommu(inventory)) {
      translating.push_back(node);
    }
  }
  if (!translating.empty()) {
    audit.blames.push_back(
        blame_nodes(view, translating,
                    {.code = FindingCode::acs_redirect,
                     .cause_class = CauseClass::config,
                     .summary = "the IOMMU translates DMA addresses, which can slow or break GPUDirect",
                     .evidence = {"the IOMMU mode is translating, not off or pass-through"},
                     .next_step = "If GPU memory is slower than host memory, boot with iommu=pt."}));
  }
  acs_gaps.report(view, audit);
  iommu_gaps.report(view, audit);
}

}  // namespace

void audit_gpudirect(const AuditView& view, Audit& audit) {
  report_unavailable_gpudirect(view, audit);
  report_acs_redirect(view, audit);
  report_data_direct_acs(view, audit);
  report_iommu(view, audit);
}

}  // namespace fabric_probe
