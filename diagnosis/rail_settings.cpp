#include "diagnosis/rail_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/describe.hpp"
#include "diagnosis/phrases.hpp"
#include "record/addressing.hpp"

namespace fabric_probe {
namespace {

bool share_a_partition(const RunRecord& record, LinkIndex first, LinkIndex second) {
  return shared_pkey(record.port_of(first), record.port_of(second)).has_value();
}

/// A port that shares a partition with more than half of the rail.
std::optional<LinkIndex> member_of_usual_partition(const RunRecord& record, std::span<const LinkIndex> rail) {
  constexpr std::size_t most_tried = 8;
  for (std::size_t at = 0; at < rail.size() && rail.size() > 2; at += 1 + rail.size() / most_tried) {
    const auto sharing =
        std::ranges::count_if(rail, [&](LinkIndex link) { return share_a_partition(record, link, rail[at]); });
    if (sharing * 2 > std::ssize(rail)) {
      return rail[at];
    }
  }
  return std::nullopt;
}

/// Ports on a wrong key may reach each other, so the tables decide where most of a rail agrees.
void judge_partitions(Inquiry& inquiry) {
  const RunRecord& record = inquiry.record;
  const auto had_no_key = [](const FlowSample& flow) {
    return flow.failure && flow.failure->cause == FailureCause::no_shared_pkey;
  };
  if (std::ranges::none_of(record.flows, had_no_key)) {
    return;
  }
  std::vector<LinkIndex> apart;
  for (const std::vector<LinkIndex>& rail : inquiry.layout.rails) {
    const auto member = member_of_usual_partition(record, rail);
    std::ranges::copy_if(rail, std::back_inserter(apart), [&](LinkIndex link) {
      return member && link != *member && !inquiry.set_aside[link] && !share_a_partition(record, link, *member);
    });
  }
  for (const LinkGroup& group : group_by_place(record, apart, inquiry.probed)) {
    Blame blame = blame_group(group, FindingCode::pkey_mismatch, CauseClass::config, Severity::fault);
    Finding& finding = blame.finding;
    finding.direction = Direction::both;
    finding.summary = name_group(record, group) + " shares no usable partition with the other ports";
    finding.evidence.push_back("Ports: " + name_links(record, group.links));
    std::vector<FlowIndex> failed;
    std::ranges::copy_if(inquiry.flows_of[group.links.front()], std::back_inserter(failed),
                         [&](FlowIndex index) { return had_no_key(inquiry.flow(index)); });
    add_flow_evidence(inquiry, std::move(failed), finding);
    finding.next_step = remedy_of(SymptomKind::partition);
    inquiry.blames.push_back(std::move(blame));
  }
  inquiry.set_aside_ends(apart);
}

/// A port with a smaller MTU works, but makes every partner use small packets.
void judge_mtus(Inquiry& inquiry) {
  std::vector<LinkIndex> small;
  std::map<LinkIndex, int> usual_of;
  for (const std::vector<LinkIndex>& rail : inquiry.layout.rails) {
    std::map<int, std::size_t> ports_by_mtu;
    for (const LinkIndex link : rail) {
      ++ports_by_mtu[inquiry.record.port_of(link).mtu_bytes.value_or(0)];
    }
    if (ports_by_mtu.size() < 2 || ports_by_mtu.rbegin()->second * 2 < rail.size()) {
      continue;
    }
    const int usual = ports_by_mtu.rbegin()->first;
    for (const LinkIndex link : rail) {
      if (inquiry.record.port_of(link).mtu_bytes.value_or(usual) < usual && !inquiry.set_aside[link]) {
        small.push_back(link);
        usual_of[link] = usual;
      }
    }
  }
  for (const LinkGroup& group : group_by_place(inquiry.record, small, inquiry.probed)) {
    const LinkIndex first = group.links.front();
    Blame blame = blame_group(group, FindingCode::mtu_mismatch, CauseClass::config, Severity::suspect);
    blame.finding.summary =
        fmt::format("{} uses an RDMA MTU of {} bytes where the rest of its rail uses {}",
                    name_group(inquiry.record, group), *inquiry.record.port_of(first).mtu_bytes, usual_of[first]);
    blame.finding.evidence.push_back("Ports: " + name_links(inquiry.record, group.links));
    blame.finding.next_step = "No cable is at fault. Give the network interface the same MTU as on the other nodes.";
    inquiry.blames.push_back(std::move(blame));
  }
  inquiry.set_aside_ends(small);
}

}  // namespace

void judge_rail_settings(Inquiry& inquiry) {
  judge_partitions(inquiry);
  judge_mtus(inquiry);
}

}  // namespace fabric_probe
