#include "diagnosis/ticket_parts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/part_lookup.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

bool lacks_devices_on_one_host(const Finding& finding) {
  return finding.code == FindingCode::missing_device && finding.hosts.size() == 1;
}

std::string missing_device_id(const Finding& finding) {
  return finding.part ? finding.hosts.front() + ":" + *finding.part : finding.hosts.front();
}

std::vector<const Finding*> findings_naming_part(const RunResult& result, std::string_view name) {
  std::vector<const Finding*> naming;
  for (const Finding& finding : result.findings) {
    if (finding.part == name || std::ranges::count(finding.candidates, name) > 0) {
      naming.push_back(&finding);
    }
  }
  return naming;
}

bool has_switch_named(const RunResult& result, std::string_view name) {
  return std::ranges::any_of(result.links, [&](const LinkResult& link) { return switch_of(link) == name; }) ||
         std::ranges::any_of(result.switch_links,
                             [&](const SwitchLinkResult& judged) { return ends_on(judged.link, name); });
}

bool justifies_returning_the_part(const Finding* finding) {
  return finding->severity == Severity::fault && finding->cause_class == CauseClass::hardware &&
         finding->candidates.empty();
}

std::string why_no_part_return(const Finding& finding) {
  const std::string_view code = name_of(finding.code);
  if (finding.cause_class != CauseClass::hardware && finding.cause_class != CauseClass::unknown) {
    return fmt::format("The finding ({}) is of class {}; new hardware would not cure it.", code,
                       name_of(finding.cause_class));
  }
  if (!finding.candidates.empty()) {
    return fmt::format("The cause ({}) lies in one of {}, and the run cannot tell which.", code,
                       list_some(finding.candidates));
  }
  return finding.severity == Severity::fault
             ? fmt::format("The fault ({}) is confirmed, but nothing shows that hardware causes it.", code)
             : fmt::format("The finding ({}) is a {}, and not a confirmed fault.", code, name_of(finding.severity));
}

std::string why_no_return_of_unblamed(const TicketPart& part) {
  if (part.cable == nullptr) {
    return "No finding names this switch. A fault in one of its cables has a ticket of its own.";
  }
  switch (part.cable->status) {
    case LinkStatus::ok:
      return "The switch link is healthy: it was tested, and no finding names it.";
    case LinkStatus::untested:
      return "The switch link was not tested, so the run says nothing about it.";
    default:
      return "The switch link suffers from a wider fault, and no finding names it.";
  }
}

}  // namespace

std::vector<TicketPart> parts_named(const RunResult& result, std::string_view name) {
  if (name.empty()) {
    return {};
  }
  TicketPart part{.id = std::string(name),
                  .cable = switch_link_with_id(result, name),
                  .findings = findings_naming_part(result, name)};
  const auto named_with_scope = [&](Scope scope) {
    return std::ranges::any_of(
        part.findings, [&](const Finding* finding) { return finding->scope == scope && finding->part == name; });
  };
  if (part.cable != nullptr || named_with_scope(Scope::switch_link)) {
    return {part};
  }
  if (named_with_scope(Scope::network_switch) || has_switch_named(result, name)) {
    part.kind = RepairKind::network_switch;
    return {part};
  }
  std::vector<TicketPart> devices;
  for (const Finding& finding : result.findings) {
    if (lacks_devices_on_one_host(finding) &&
        (finding.part == name || finding.hosts.front() == name || missing_device_id(finding) == name)) {
      devices.push_back({.kind = RepairKind::missing_device,
                         .id = missing_device_id(finding),
                         .host = finding.hosts.front(),
                         .findings = {&finding}});
    }
  }
  return devices;
}

std::vector<std::string> blamed_parts(const RunResult& result) {
  std::vector<std::string> ids;
  for (const Finding& finding : result.findings) {
    const bool in_the_fabric = finding.scope == Scope::switch_link || finding.scope == Scope::network_switch;
    if (lacks_devices_on_one_host(finding)) {
      ids.push_back(missing_device_id(finding));
    } else if (in_the_fabric && finding.part && finding.severity != Severity::note) {
      ids.push_back(*finding.part);
    }
  }
  return ids;
}

ReturnDecision decide_part_return(const RunResult& result, const TicketPart& part) {
  std::vector<const Finding*> grounds = part.findings;
  std::ranges::stable_partition(grounds, justifies_returning_the_part);
  if (grounds.empty()) {
    return {.why = why_no_return_of_unblamed(part)};
  }
  if (!justifies_returning_the_part(grounds.front())) {
    return {.why = why_no_part_return(*grounds.front()), .grounds = grounds};
  }
  const bool measured = result.source == Source::measured;
  return {.recommended = measured,
          .hardware_fault_confirmed = true,
          .why = measured
                     ? fmt::format("A hardware fault ({}) is confirmed. Return only the part that this trial picks.",
                                   name_of(grounds.front()->code))
                     : fmt::format("The run is {}. On measured hardware, its finding would justify one.",
                                   name_of(result.source)),
          .grounds = grounds};
}

}  // namespace fabric_probe
