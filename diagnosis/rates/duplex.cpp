#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/wording.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct DuplexRuns {
  std::map<LinkIndex, Gbps> slower_way;  // by partner
  std::vector<FlowIndex> flows;

  Gbps best() const {
    return std::ranges::max_element(slower_way, {}, [](const auto& entry) { return entry.second; })->second;
  }
};

}  // namespace

void judge_duplex(Inquiry& inquiry) {
  const RunRecord& record = inquiry.record;
  std::vector<bool> in_a_finding(record.links.size());
  for (const Blame& blame : inquiry.blames) {
    for (const LinkIndex link : blame.links()) {
      in_a_finding[link] = in_a_finding[link] || blame.finding.severity != Severity::note;
    }
  }
  std::map<LinkIndex, DuplexRuns> runs;
  for (FlowIndex index = 0; index < record.flows.size(); ++index) {
    const FlowSample& flow = record.flows[index];
    const LinkIndex from = flow.plan.sender.link;
    const LinkIndex to = flow.plan.receiver.link;
    // These flows are not retested alone, so only those that cannot have collided count.
    if (flow.plan.purpose != FlowPurpose::duplex || !has_rate(flow) || in_a_finding[from] || in_a_finding[to] ||
        record.port_of(from).rate != record.port_of(to).rate ||
        (inquiry.layout.leaf[from] ? !inquiry.layout.same_leaf(from, to) : shows_congestion(flow))) {
      continue;
    }
    for (const LinkIndex link : {from, to}) {
      Gbps& rate =
          runs[link].slower_way.try_emplace(partner_in(flow.plan, link), flow.measured.throughput->rate).first->second;
      rate = std::min(rate, flow.measured.throughput->rate);
      runs[link].flows.push_back(index);
    }
  }
  const auto like_of = [&](LinkIndex link) { return std::pair(record.port_of(link).model, record.port_of(link).rate); };
  std::map<decltype(like_of(0)), std::vector<double>> rates;
  for (const auto& [link, own] : runs) {
    rates[like_of(link)].push_back(own.best().value);
  }
  std::map<decltype(like_of(0)), Gbps> typical;
  for (const auto& [like, values] : rates) {
    typical[like] = {median(values)};
  }
  // Both directions at once vary more than one, so the coarsest tolerance applies.
  const auto is_slow = [&](LinkIndex link) {
    return runs.at(link).best() < typical.at(like_of(link)) * (1 - inquiry.limits.vm_path_slow_share);
  };
  for (const auto& [link, own] : runs) {
    if (!is_slow(link) ||
        std::ranges::count_if(own.slower_way, [&](const auto& entry) { return !is_slow(entry.first); }) < 2) {
      continue;
    }
    Blame blame =
        blame_group({Scope::link, std::nullopt, {link}}, FindingCode::slow, CauseClass::hardware, Severity::suspect);
    blame.finding.direction = Direction::both;
    blame.finding.summary = fmt::format("{} is slow only while it sends and receives at once", record.link_id(link));
    blame.finding.evidence.push_back(
        fmt::format("{} against {} for like links", to_text(own.best()), to_text(typical.at(like_of(link)))));
    add_flow_evidence(inquiry, own.flows, blame.finding);
    blame.finding.next_step =
        "The two directions of a cable are independent, so check the adapter's PCIe slot and its settings.";
    inquiry.blames.push_back(std::move(blame));
  }
}

}  // namespace fabric_probe
