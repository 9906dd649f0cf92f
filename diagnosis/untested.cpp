#include "diagnosis/untested.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/phrases.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct Excuse {
  std::string what;  // before the list of links
  std::string why;
  bool expected = true;

  friend auto operator<=>(const Excuse&, const Excuse&) = default;
};

std::string why_flows_gave_no_rate(const Inquiry& inquiry, LinkIndex link, bool gpu) {
  bool ran = false;
  for (const FlowIndex index : inquiry.flows_of[link]) {
    const FlowSample& flow = inquiry.flow(index);
    if (flow.plan.uses_gpu() != gpu) {
      continue;
    }
    ran = true;
    if (flow.failure &&
        (flow.failure->cause == FailureCause::other || flow.failure->cause == FailureCause::protection ||
         flow.failure->cause == FailureCause::rejected)) {
      return "flows failed: " + flow.failure->detail;
    }
  }
  const auto& end = inquiry.record.end;
  if (!end || end->ending != Ending::completed) {
    return "the run ended first";
  }
  return ran ? "no flow with a healthy partner finished in each direction" : "no partner was left to run a flow with";
}

std::optional<Excuse> excuse_for_link(const Inquiry& inquiry, LinkIndex link, const LinkResult& row) {
  switch (inquiry.layout.eligibility[link]) {
    case ProbeEligibility::busy:
      return Excuse{"", "busy: other traffic is using the port, so it was left alone"};
    case ProbeEligibility::not_asked:
      return Excuse{"", "not named by --link", false};
    case ProbeEligibility::inactive:
    case ProbeEligibility::no_rc:  // the audits say why; only a link that was asked for by name is missed
      return inquiry.layout.asked_for[link] ? std::optional(Excuse{"", "the port is not up, or has no RC transport"})
                                            : std::nullopt;
    case ProbeEligibility::probed:
      break;
  }
  if (!inquiry.is_reachable(link)) {
    return Excuse{"", "the node was lost"};
  }
  if (row.loopback) {
    return Excuse{"the cable of ",
                  "no other node has a usable port on the rail; loopback tested only the adapter and its PCIe path",
                  false};
  }
  if (inquiry.record.header.source == Source::imported) {
    return Excuse{"", "the table has no result for it with a healthy partner", false};
  }
  if (inquiry.uncleared[link]) {
    return Excuse{"", "it measured bad, and too few retests followed to say why"};
  }
  return Excuse{"", why_flows_gave_no_rate(inquiry, link, false)};
}

bool gpu_went_unmeasured(const Inquiry& inquiry, LinkIndex link, const LinkResult& row) {
  const std::vector<GpuInventory>& gpus = inquiry.record.node_of(link).gpus;
  return std::ranges::any_of(row.gpus, [&](const GpuResult& result) {
    return (!result.tx || !result.rx) && inquiry.record.header.settings.memory != MemoryChoice::host &&
           std::ranges::find(gpus, result.pci, &GpuInventory::pci)->usable();
  });
}

std::optional<Gap> early_ending(const Inquiry& inquiry) {
  const auto& end = inquiry.record.end;
  if (!end) {
    return Gap{"the rest of the run", "its journal stops short: the first rank died, or is still running", true};
  }
  if (end->ending == Ending::interrupted) {
    return Gap{"the rest of the run", "it was stopped by a signal", true};
  }
  if (end->ending == Ending::out_of_time) {
    return Gap{"the rest of the run",
               fmt::format("the deadline of {:g} s left no time for it; raise --deadline",
                           inquiry.record.header.settings.deadline.count()),
               true};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Gap> explain_untested(const Inquiry& inquiry, std::span<const LinkResult> rows) {
  std::vector<Gap> gaps;
  if (auto gap = early_ending(inquiry)) {
    gaps.push_back(std::move(*gap));
  }
  std::map<Excuse, std::vector<LinkIndex>> links_by_excuse;
  for (LinkIndex link = 0; link < rows.size(); ++link) {
    const LinkResult& row = rows[link];
    if (row.status == LinkStatus::untested) {
      if (const auto excuse = excuse_for_link(inquiry, link, row)) {
        links_by_excuse[*excuse].push_back(link);
      }
    } else if (row.status == LinkStatus::ok && inquiry.is_reachable(link) && gpu_went_unmeasured(inquiry, link, row)) {
      links_by_excuse[{"GPU memory on ", why_flows_gave_no_rate(inquiry, link, true)}].push_back(link);
    }
  }
  for (const auto& [excuse, links] : links_by_excuse) {
    gaps.push_back({excuse.what + name_links(inquiry.record, links), excuse.why, excuse.expected});
  }
  const bool nothing_probed = std::ranges::all_of(
      rows, [](const LinkResult& row) { return row.status == LinkStatus::untested && !row.loopback; });
  if (nothing_probed && std::ranges::none_of(gaps, &Gap::expected)) {
    gaps.push_back(
        {"everything", rows.empty() ? "no RDMA port was found to probe" : "no RDMA port is up and usable", true});
  }
  return gaps;
}

Coverage coverage_of(const Inquiry& inquiry) {
  std::vector<std::pair<LinkIndex, LinkIndex>> pairs;
  for (const FlowSample& flow : inquiry.record.flows) {
    if (crosses_the_fabric(flow) && (!flow.failure || flow.failure->stage > FlowStage::resources)) {
      pairs.emplace_back(std::minmax(flow.plan.sender.link, flow.plan.receiver.link));
    }
  }
  std::ranges::sort(pairs);
  Coverage coverage{.pairs_tested =
                        static_cast<std::uint64_t>(std::unique(pairs.begin(), pairs.end()) - pairs.begin())};
  std::map<int, std::uint64_t> links_by_rail;
  for (const Link& link : inquiry.record.links) {
    coverage.pairs_possible += links_by_rail[link.rail]++;
  }
  return coverage;
}

}  // namespace fabric_probe
