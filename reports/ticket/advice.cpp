#include <fmt/core.h>

#include <algorithm>

#include "reports/ticket/ticket_case.hpp"

namespace fabric_probe {
namespace {

bool justifies_a_return(const Finding* finding) {
  return finding->severity == Severity::fault && finding->cause_class == CauseClass::hardware &&
         finding->scope == Scope::link;
}

std::string why_no_return_for(const Finding& finding) {
  const std::string_view code = name_of(finding.code);
  if (finding.cause_class == CauseClass::config || finding.cause_class == CauseClass::software) {
    return fmt::format("This is a {} fault ({}); new hardware would not cure it.",
                       finding.cause_class == CauseClass::config ? "configuration" : "software", code);
  }
  if (finding.cause_class == CauseClass::congestion) {
    return "This is congestion; new hardware for this link would not cure it.";
  }
  if (finding.severity != Severity::fault) {
    return fmt::format("The finding ({}) is suspect, and not confirmed. Run the command below with --profile soak.",
                       code);
  }
  switch (finding.scope) {
    case Scope::link:
      return fmt::format("The fault ({}) is confirmed, but nothing shows that hardware causes it.", code);
    case Scope::gpu_path:
      return "The fault lies on the host's path to a GPU, not in this link. Raise it with the server's vendor.";
    case Scope::path:
      return "The fault lies on a path between links, and neither end is shown to cause it.";
    default:
      return fmt::format("The link is a victim of a wider fault, of the whole {}.", name_of(finding.scope));
  }
}

/// The findings that do not name the link, and whose place it is part of.
std::vector<const Finding*> findings_around(const TicketCase& ticket) {
  const Link& link = ticket.record.links[ticket.request.link];
  std::vector<const Finding*> around;
  for (const Finding& finding : ticket.result.findings) {
    const bool on_its_switch = link.switch_port && finding.part == link.switch_port->switch_name;
    const bool on_its_host = finding.scope == Scope::node && std::ranges::count(finding.hosts, ticket.node.host) > 0;
    const bool on_its_rail = finding.part == fmt::format("rail {}", link.rail);
    const bool everywhere = finding.scope == Scope::fabric;
    if (finding.severity != Severity::note && (on_its_switch || on_its_host || on_its_rail || everywhere)) {
      around.push_back(&finding);
    }
  }
  return around;
}

}  // namespace

ReturnAdvice advise_on_return(const TicketCase& ticket) {
  if (const auto proof = std::ranges::find_if(ticket.findings, justifies_a_return); proof != ticket.findings.end()) {
    std::vector<const Finding*> grounds = ticket.findings;
    std::ranges::stable_partition(grounds, justifies_a_return);
    return {true,
            fmt::format("A hardware fault ({}) is confirmed in this link. The trials below show which part to return.",
                        name_of((*proof)->code)),
            grounds};
  }
  if (!ticket.findings.empty()) {
    return {false, why_no_return_for(*ticket.findings.front()), ticket.findings};
  }
  if (ticket.row.status == LinkStatus::ok) {
    return {false, "The link is healthy: it passed in both directions, and no finding names it.", {}};
  }
  const std::vector<const Finding*> around = findings_around(ticket);
  if (ticket.row.status == LinkStatus::untested) {
    return {false, "The link was not tested, so the run says nothing about it.", around};
  }
  if (!around.empty() && around.front()->cause_class == CauseClass::config) {
    return {false, why_no_return_for(*around.front()), around};
  }
  return {false, "The link is a victim of a wider fault, and is not itself to blame.", around};
}

}  // namespace fabric_probe
