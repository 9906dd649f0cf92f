#include "record/part_lookup.hpp"

#include <algorithm>

namespace fabric_probe {

std::string_view switch_of(const LinkResult& link) {
  if (!link.switch_port) {
    return {};
  }
  const std::string_view place = *link.switch_port;
  return place.substr(0, place.rfind(':'));
}

const SwitchLinkResult* switch_link_with_id(const RunResult& result, std::string_view id) {
  const auto found =
      std::ranges::find_if(result.switch_links, [&](const SwitchLinkResult& judged) { return judged.link.id == id; });
  return found == result.switch_links.end() ? nullptr : &*found;
}

bool enters_by_any(const Trace& trace, std::span<const SwitchLinkEnd> ends) {
  return trace.outcome == TraceOutcome::traced && std::ranges::any_of(trace.hops, [&](const RouteHop& hop) {
           return hop.answered() && std::ranges::any_of(ends, [&](const SwitchLinkEnd& end) {
                    const std::string& port = end.place.port_name;
                    return hop.address == end.address &&
                           (hop.port_name.empty() || port.empty() || hop.port_name == port);
                  });
         });
}

const PortDossier* dossier_of_host(const RunRecord& record, std::string_view host) {
  for (const TakenSnapshot& taken : record.snapshots) {
    if (record.nodes[taken.node].host != host) {
      continue;
    }
    for (const PortSnapshot& port : taken.snapshot.ports) {
      if (port.dossier) {
        return port.dossier.get();
      }
    }
  }
  return nullptr;
}

}  // namespace fabric_probe
