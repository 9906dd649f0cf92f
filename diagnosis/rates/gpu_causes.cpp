#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

const GpuInventory& gpu_of(const RunRecord& record, const FlowEndpoint& end) {
  return record.node_of(end.link).gpus[*end.gpu];
}

std::optional<Gbps> copy_rate(const GpuInventory& gpu, Direction direction) {
  if (direction == Direction::both && gpu.copy_to_gpu && gpu.copy_from_gpu) {
    return (*gpu.copy_to_gpu + *gpu.copy_from_gpu) * 0.5;
  }
  return direction == Direction::tx ? gpu.copy_from_gpu : gpu.copy_to_gpu;
}

std::optional<Gbps> typical_copy_rate(const RunRecord& record, const GpuInventory& like, Direction direction) {
  constexpr std::size_t enough = 1024;
  std::vector<double> rates;
  for (std::size_t node = 0; node < record.nodes.size() && rates.size() < enough; ++node) {
    for (const GpuInventory& gpu : record.nodes[node].gpus) {
      if (const auto rate = copy_rate(gpu, direction); rate && &gpu != &like && gpu.model == like.model) {
        rates.push_back(rate->value);
      }
    }
  }
  return rates.empty() ? std::nullopt : std::optional(Gbps{median(std::move(rates))});
}

/// Whether the flow failed in a way that the GPU memory at this end of it can explain.
bool failed_in_gpu_memory(const FlowSample& flow, FlowRole role) {
  if (!flow.failure || !end_of(flow.plan, role).gpu) {
    return false;
  }
  switch (flow.failure->cause) {
    case FailureCause::gpu_memory:
    case FailureCause::protection:
      return flow.failure->seen_at == role;
    case FailureCause::rejected:
      return role == FlowRole::receiver;
    default:
      return flow.failure->cause == FailureCause::no_answer;
  }
}

/// A GPU that fails every flow in one role.
struct FailingGpu {
  FlowEndpoint end;
  FlowRole role = FlowRole::sender;
  std::vector<FlowIndex> flows;
  bool proven = false;  // it failed alone, with host memory at the other end
};

std::optional<FailingGpu> failures_of(const Inquiry& inquiry, const FlowEndpoint& end, FlowRole role) {
  FailingGpu failing{end, role};
  for (const FlowIndex index : inquiry.flows_of[end.link]) {
    const FlowSample& flow = inquiry.flow(index);
    if (end_of(flow.plan, role) != end || inquiry.is_explained(flow.plan)) {
      continue;
    }
    if (!flow.failure) {
      return std::nullopt;
    }
    if (failed_in_gpu_memory(flow, role)) {
      failing.flows.push_back(index);
      failing.proven = failing.proven || (is_retest(flow) && !end_of(flow.plan, opposite(role)).gpu);
    }
  }
  return failing.flows.empty() ? std::nullopt : std::optional(failing);
}

std::map<LinkIndex, FailingGpu> failing_gpus_by_link(const Inquiry& inquiry) {
  std::map<LinkIndex, FailingGpu> failing;
  for (const FlowSample& flow : inquiry.record.flows) {
    for (const FlowRole role : both_roles) {
      const FlowEndpoint& end = end_of(flow.plan, role);
      if (failed_in_gpu_memory(flow, role) && !failing.contains(end.link)) {
        if (auto failures = failures_of(inquiry, end, role)) {
          failing.emplace(end.link, std::move(*failures));
        }
      }
    }
  }
  return failing;
}

void retest_with_host_memory(Inquiry& inquiry, const FailingGpu& gpu) {
  if (!inquiry.retest_with_partners(gpu.end, gpu.role, 1, [](LinkIndex /*other*/) { return true; })) {
    inquiry.retest_with(gpu.end, gpu.role, gpu.end.link);
  }
}

void mention_acs(const Inquiry& inquiry, Blame& blame) {
  const LinkIndex link = blame.links().front();
  const NodeInventory& node = inquiry.record.node_of(link);
  if (!node.virtual_machine && std::ranges::any_of(usable_gpus(inquiry.record, link), [&](GpuIndex gpu) {
        return node.gpus[gpu].acs == AcsState::unreadable;
      })) {
    blame.finding.evidence.emplace_back("ACS unreadable: run as root to see whether a bridge redirects this traffic");
  }
}

}  // namespace

std::vector<Blame> find_failing_gpus(Inquiry& inquiry) {
  const auto failing = failing_gpus_by_link(inquiry);
  if (failing.empty()) {
    return {};
  }
  std::vector<LinkIndex> links;
  links.reserve(failing.size());
  for (const auto& [link, gpu] : failing) {
    links.push_back(link);
  }
  std::vector<LinkIndex> judged = inquiry.probed;
  std::erase_if(judged,
                [&](LinkIndex link) { return inquiry.explained[link] || usable_gpus(inquiry.record, link).empty(); });
  std::vector<Blame> blames;
  for (const LinkGroup& group : group_by_place(inquiry.record, links, judged)) {
    const bool proven = std::ranges::any_of(group.links, [&](LinkIndex link) { return failing.at(link).proven; });
    for (const LinkIndex link : proven ? std::vector<LinkIndex>{} : spread_sample(group.links, 2)) {
      retest_with_host_memory(inquiry, failing.at(link));
    }
    const FailingGpu& first = failing.at(group.links.front());
    Blame blame = blame_group(group, FindingCode::gpudirect_unavailable, CauseClass::unknown,
                              proven ? Severity::fault : Severity::suspect);
    Finding& finding = blame.finding;
    finding.summary =
        fmt::format("RDMA to GPU memory fails on {}, while host memory works", name_group(inquiry.record, group));
    if (group.scope == Scope::link) {
      finding.scope = Scope::gpu_path;
      finding.part = to_text(gpu_of(inquiry.record, first.end).pci);
    }
    add_flow_evidence(inquiry, first.flows, finding);
    finding.next_step =
        "No cable is at fault. Check ACS on the bridges between GPU and adapter, the IOMMU mode, and the "
        "kernel log for Xid and DMAR lines.";
    blames.push_back(std::move(blame));
  }
  inquiry.explain(links);
  return blames;
}

Blame blame_slow_gpu(const Inquiry& inquiry, const FlowEndpoint& end, Direction direction, double deficit,
                     Severity severity) {
  const GpuInventory& gpu = gpu_of(inquiry.record, end);
  Blame blame =
      blame_group({Scope::gpu_path, to_text(gpu.pci), {end.link}}, FindingCode::slow, CauseClass::hardware, severity);
  Finding& finding = blame.finding;
  finding.direction = direction;
  finding.summary = fmt::format("The path between GPU {} and {} is {} slow", to_text(gpu.pci),
                                inquiry.record.link_id(end.link), percent(deficit));
  finding.evidence.emplace_back("Host memory is fine on this link, which clears the adapter's slot.");
  finding.next_step =
      "The cable is not the cause. Check the PCIe switch between GPU and adapter, and its ACS settings.";
  const auto own = copy_rate(gpu, direction);
  const auto typical = own ? typical_copy_rate(inquiry.record, gpu, direction) : std::nullopt;
  if (!typical) {
    finding.evidence.emplace_back(
        "With no CUDA copy rate to compare, the GPU's slot and the path between them cannot be told apart.");
    return blame;
  }
  const bool copy_is_slow = 1 - *own / *typical >= std::max(deficit / 2, inquiry.limits.gpu_slow_share);
  finding.evidence.push_back(fmt::format(
      "A CUDA copy with host memory reaches {} against {} on like GPUs, which {}.", to_text(*own), to_text(*typical),
      copy_is_slow ? "points at the GPU's slot" : "clears the GPU's slot and leaves the path between them"));
  if (copy_is_slow) {
    finding.next_step =
        "The cable is not the cause. Check the GPU's own PCIe link (nvidia-smi -q, lspci -vv) and reseat it.";
  }
  return blame;
}

void file_gpu_blames(Inquiry& inquiry, std::vector<Blame> blames) {
  std::set<LinkIndex> troubled;
  for (const Blame& blame : blames) {
    troubled.insert(blame.links().begin(), blame.links().end());
  }
  // A cause that covers many links explains nothing if most of them are fine.
  std::map<LinkIndex, std::size_t> cause_of;
  for (std::size_t at = 0; at < inquiry.blames.size(); ++at) {
    const Blame& cause = inquiry.blames[at];
    const FindingCode code = cause.finding.code;
    const auto covered = std::ranges::count_if(cause.links(), [&](LinkIndex link) { return troubled.contains(link); });
    if ((code == FindingCode::acs_redirect ||
         (code == FindingCode::pcie_downgraded && cause.finding.severity != Severity::note)) &&
        static_cast<std::size_t>(covered) * 2 >= cause.links().size()) {
      for (const LinkIndex link : cause.links()) {
        cause_of.emplace(link, at);
      }
    }
  }
  join_directions(blames);
  for (Blame& blame : blames) {
    if (!std::ranges::all_of(blame.links(), [&](LinkIndex link) { return cause_of.contains(link); })) {
      mention_acs(inquiry, blame);
      inquiry.blames.push_back(std::move(blame));
      continue;
    }
    std::set<std::size_t> causes;
    for (const LinkIndex link : blame.links()) {
      causes.insert(cause_of.at(link));
    }
    for (const std::size_t at : causes) {
      Finding& cause = inquiry.blames[at].finding;
      cause.severity = std::max(cause.severity, blame.finding.severity);
      cause.evidence.insert(cause.evidence.end(), {blame.finding.summary, blame.finding.evidence.front()});
    }
  }
}

}  // namespace fabric_probe
