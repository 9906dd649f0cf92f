#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// All flows between the same two memories of one adapter.
struct Loop {
  FlowPlan plan;
  Gbps best;
  std::size_t retests = 0;
  std::vector<FlowIndex> flows;

  const FlowEndpoint& gpu_end() const { return plan.sender.gpu ? plan.sender : plan.receiver; }
};

std::vector<Loop> collect_loops(const Inquiry& inquiry) {
  std::map<std::tuple<std::optional<GpuIndex>, std::optional<GpuIndex>, LinkIndex>, Loop> by_ends;  // host memory first
  for (const LinkIndex link : inquiry.probed) {
    if (inquiry.rail_of(link).size() > 1 || inquiry.explained[link]) {
      continue;
    }
    for (const FlowIndex index : inquiry.flows_of[link]) {
      if (const FlowSample& flow = inquiry.flow(index);
          flow.plan.sender.link == flow.plan.receiver.link && has_rate(flow)) {
        Loop& loop = by_ends[{flow.plan.sender.gpu, flow.plan.receiver.gpu, link}];
        loop.plan = flow.plan;
        loop.best = std::max(loop.best, flow.measured.throughput->rate);
        loop.retests += is_retest(flow) ? 1 : 0;
        loop.flows.push_back(index);
      }
    }
  }
  std::vector<Loop> loops;
  loops.reserve(by_ends.size());
  for (auto& [ends, loop] : by_ends) {
    loops.push_back(std::move(loop));
  }
  return loops;
}

bool are_like_loops(const RunRecord& record, const Loop& a, const Loop& b) {
  const auto key = [&](const Loop& loop) {
    const LinkIndex link = loop.plan.sender.link;
    const GpuInventory* gpu = loop.plan.uses_gpu() ? &record.node_of(link).gpus[*loop.gpu_end().gpu] : nullptr;
    return std::tuple(record.port_of(link).model, record.port_of(link).rate, loop.plan.sender.gpu.has_value(),
                      gpu != nullptr ? gpu->model : "", gpu != nullptr ? gpu->distance : Distance::pix);
  };
  return a.plan.uses_gpu() == b.plan.uses_gpu() && key(a) == key(b);
}

/// What its like reach; and for a GPU beside its adapter, at least a share of what host memory does.
Gbps expected_loop_rate(const Inquiry& inquiry, const Loop& loop, const std::vector<Loop>& loops) {
  const LinkIndex link = loop.plan.sender.link;
  const NodeInventory& node = inquiry.record.node_of(link);
  std::vector<double> like;
  Gbps from_host;
  for (const Loop& other : loops) {
    if (are_like_loops(inquiry.record, loop, other)) {
      like.push_back(other.best.value);
    }
    if (other.plan.sender.link == link && !other.plan.uses_gpu() && loop.plan.uses_gpu() && !node.virtual_machine &&
        node.gpus[*loop.gpu_end().gpu].distance <= Distance::pxb) {
      from_host = other.best * inquiry.limits.gpu_to_host_share;
    }
  }
  return std::max(Gbps{typical_of_the_good(std::move(like), inquiry.limits.path_slow_share)}, from_host);
}

}  // namespace

std::vector<Blame> judge_loopback(Inquiry& inquiry) {
  const std::vector<Loop> loops = collect_loops(inquiry);
  std::vector<Blame> gpu_blames;
  for (const Loop& loop : loops) {
    const LinkIndex link = loop.plan.sender.link;
    const Gbps expected = expected_loop_rate(inquiry, loop, loops);
    const double deficit = 1 - loop.best / expected;
    // A handful of samples gives no measure of noise, so the coarser tolerance applies.
    const bool virtual_machine = inquiry.record.node_of(link).virtual_machine;
    if (inquiry.explained[link] ||
        deficit < (virtual_machine ? inquiry.limits.vm_path_slow_share : inquiry.limits.path_slow_share)) {
      continue;
    }
    if (loop.retests < 2) {
      inquiry.repeat_alone(loop.plan);
    }
    const Severity severity = loop.retests < 2 ? Severity::suspect : Severity::fault;
    Blame blame = blame_group({Scope::link, std::nullopt, {link}}, FindingCode::slow, CauseClass::hardware, severity);
    if (loop.plan.uses_gpu()) {
      blame = blame_slow_gpu(inquiry, loop.gpu_end(), loop.plan.sender.gpu ? Direction::tx : Direction::rx, deficit,
                             severity);
    } else {
      blame.finding.summary = fmt::format("The adapter or PCIe slot of {} is {} slow in loopback",
                                          inquiry.record.link_id(link), percent(deficit));
      blame.finding.next_step =
          "The cable was not tested and is not the cause. Check the slot with lspci -vv and reseat the card.";
      inquiry.explained[link] = true;
    }
    blame.finding.evidence.insert(blame.finding.evidence.begin(), fmt::format("{} in loopback, where {} is expected",
                                                                              to_text(loop.best), to_text(expected)));
    add_flow_evidence(inquiry, loop.flows, blame.finding);
    (loop.plan.uses_gpu() ? gpu_blames : inquiry.blames).push_back(std::move(blame));
  }
  return gpu_blames;
}

}  // namespace fabric_probe
