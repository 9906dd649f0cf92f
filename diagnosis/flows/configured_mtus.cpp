#include <fmt/core.h>

#include <map>

#include "diagnosis/flows/stages.hpp"
#include "diagnosis/wording.hpp"

namespace fabric_probe {

void judge_configured_mtus(Inquiry& inquiry) {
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
      if (inquiry.record.port_of(link).mtu_bytes.value_or(usual) < usual && !inquiry.explained[link]) {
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
  inquiry.explain(small);
}

}  // namespace fabric_probe
