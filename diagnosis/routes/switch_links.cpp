#include "diagnosis/routes/switch_links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string name_router(const Wiring& wiring, RouterIndex router) {
  if (router == no_router || wiring.routers().label_of(router).empty()) {
    return "a switch that did not answer";
  }
  return fmt::format("{}{}", wiring.routers().name_of(router).empty() ? "the switch at " : "switch ",
                     wiring.routers().label_of(router));
}

std::string name_cable_end(const SwitchLinkEnd& end) {
  const bool has_port = end.place.port || !end.place.port_name.empty();
  return has_port || end.place.switch_name.empty() ? to_text(end)
                                                   : fmt::format("{} ({})", end.place.switch_name, end.address);
}

std::string advice_for_cable(const Inquiry& inquiry, const FlowCause& found, const Finding& finding) {
  const std::string_view check =
      found.symptom == SymptomKind::packet_size ? "Raise the MTU at both ends to that of the hosts"
      : found.symptom == SymptomKind::silence   ? "Check the state, access lists and neighbour table of both ports"
      : found.symptom == SymptomKind::loss
          ? "Read both ports' error counters and light levels, and clean or swap the cable"
          : "Check both ports' speed, and that no other job's traffic fills the cable";
  const bool is_traced =
      inquiry.record.port_of(inquiry.flow(found.flows.front()).plan.sender.link).link_layer == LinkLayer::ethernet;
  return fmt::format(
      "Disable the switch port {}, so that traffic takes the other cables. {}. Then enable it, and check "
      "with `--per-link{} --link {}`. No host is at fault, so drain none.",
      name_cable_end(finding.ends.front()), check, is_traced ? "" : " --switch-counters", shell_words({*finding.part}));
}

std::string why_cables_are_untested(const Inquiry& inquiry) {
  const RunRecord& record = inquiry.record;
  const Wiring& wiring = inquiry.wiring;
  if (std::string reason = reason_to_distrust(record); !reason.empty()) {
    return reason;
  }
  if (record.routes.empty()) {
    return !record.links.empty() && record.port_of(0).link_layer == LinkLayer::infiniband
               ? "a host cannot see which of them its flows cross; --switch-counters reads the switches"
               : "no flow was traced across them";
  }
  if (const Trace& first = record.routes.front().trace; wiring.hops().empty()) {
    return first.outcome == TraceOutcome::unavailable ? "no route could be traced: " + first.reason
                                                      : "no router between the leaves answered a trace";
  }
  return std::ranges::any_of(wiring.hops(), &SwitchHop::is_one_cable)
             ? "no good flow was known to keep to them in each direction; a nightly run of all nodes crosses more"
             : "the routers' answers do not tell one cable from another; a fabric map with their addresses would";
}

std::vector<LinkStatus> statuses_by_flows(const Inquiry& inquiry) {
  const Wiring& wiring = inquiry.wiring;
  std::vector<std::array<bool, 2>> passed(inquiry.record.switch_links.size() + wiring.unmapped_cables().size());
  for (FlowIndex index = 0; index < inquiry.measured_good.size(); ++index) {
    const bool clears = inquiry.measured_good[index] && wiring.has_one_route(index);
    for (const HopIndex crossed : clears ? wiring.hops_of_flow(index, false) : std::vector<HopIndex>()) {
      if (const SwitchHop& hop = wiring.hops()[crossed]; hop.is_one_cable()) {
        passed[hop.ways.front().cable].at(hop.ways.front().reversed ? 1 : 0) = true;
      }
    }
  }
  std::vector<LinkStatus> statuses;
  for (const auto& [one_way, other_way] : passed) {
    statuses.push_back(one_way && other_way ? LinkStatus::ok : LinkStatus::untested);
  }
  return statuses;
}

}  // namespace

std::string name_hop(const Wiring& wiring, HopIndex hop) {
  const SwitchHop& step = wiring.hops()[hop];
  if (step.is_through_a_switch()) {
    return name_router(wiring, step.from);
  }
  if (step.is_one_cable()) {
    return fmt::format("the cable from {} to {}", name_cable_end(wiring.sending_end(step.ways.front())),
                       name_cable_end(wiring.receiving_end(step.ways.front())));
  }
  if (!step.was_answered && step.ways.empty()) {  // a trace dies there whichever direction is dead
    return fmt::format("a cable between {} and {}", name_router(wiring, step.from), name_router(wiring, step.to));
  }
  return fmt::format("a cable from {} to {}{}", name_router(wiring, step.from),
                     step.port_name.empty() ? "" : fmt::format("port {} of ", step.port_name),
                     name_router(wiring, step.to));
}

std::vector<std::string> candidates_of_hop(const Wiring& wiring, HopIndex hop) {
  std::vector<std::string> ids;
  for (const CableWay way : wiring.hops()[hop].ways) {
    ids.push_back(wiring.cable(way.cable).id);
  }
  return ids.empty() ? std::vector{name_hop(wiring, hop)} : ids;
}

void place_on_hop(const Inquiry& inquiry, const FlowCause& found, Finding& finding) {
  const Wiring& wiring = inquiry.wiring;
  const SwitchHop& hop = wiring.hops()[found.cause.part.hop];
  const bool is_exact = found.cause.placement == Placement::exact;
  if (is_exact && hop.is_through_a_switch()) {
    finding.scope = Scope::network_switch;
    finding.part = wiring.routers().label_of(hop.from);
    finding.next_step =
        "Take this switch out of the routes, and check its logs, temperature and port counters. Do not "
        "drain a host.";
  } else if (is_exact && hop.is_one_cable()) {
    const CableWay way = hop.ways.front();
    finding.scope = Scope::switch_link;
    finding.part = wiring.cable(way.cable).id;
    finding.direction = found.cause.direction;
    finding.ends = {wiring.sending_end(way), wiring.receiving_end(way)};
    finding.labels = wiring.cable(way.cable).labels;
    finding.next_step = advice_for_cable(inquiry, found, finding);
  } else {
    finding.next_step =
        "The links at the ends are fine. Read the error counters and speed of the switch ports that this finding "
        "leaves open; the flow labels above repeat the route. Do not drain a host.";
  }
}

void judge_switch_links(Inquiry& inquiry, RunResult& result) {
  const std::vector<LinkStatus> statuses = statuses_by_flows(inquiry);
  std::unordered_map<std::string_view, std::size_t> by_id;
  for (CableIndex cable = 0; cable < statuses.size(); ++cable) {
    result.switch_links.push_back({inquiry.wiring.cable(cable), statuses[cable]});
    by_id.emplace(inquiry.wiring.cable(cable).id, cable);
  }
  const auto raise = [&](const std::string& id, LinkStatus status) {
    if (const auto found = by_id.find(id); found != by_id.end()) {
      result.switch_links[found->second].status = std::max(result.switch_links[found->second].status, status);
    }
  };
  for (const Blame& blame : inquiry.blames) {
    const Finding& finding = blame.finding;
    if (finding.scope == Scope::switch_link && finding.severity != Severity::note) {
      raise(*finding.part, finding.severity == Severity::suspect      ? LinkStatus::suspect
                           : finding.code == FindingCode::unreachable ? LinkStatus::down
                                                                      : LinkStatus::degraded);
    }
    for (const std::string& id : finding.candidates) {
      raise(id, LinkStatus::suspect);
    }
  }
}

void count_switch_links(Inquiry& inquiry, RunResult& result) {
  std::vector<std::string> untested;
  for (const SwitchLinkResult& cable : result.switch_links) {
    if (cable.status == LinkStatus::untested) {
      untested.push_back(cable.link.id);
    }
  }
  result.coverage->switch_links_known = result.switch_links.size();
  result.coverage->switch_links_tested = result.switch_links.size() - untested.size();
  const auto is_routed = [](const TracedRoute& route) { return route.trace.hops.size() > 1; };
  if (!untested.empty()) {
    inquiry.gaps.push_back(
        {fmt::format("{} of {} between switches", untested.size(), count_of(result.switch_links.size(), "cable")),
         why_cables_are_untested(inquiry)});
  } else if (result.switch_links.empty() && std::ranges::any_of(inquiry.record.routes, is_routed)) {
    inquiry.gaps.push_back({"single cables between switches", why_cables_are_untested(inquiry)});
  }
  for (const std::string& id : inquiry.layout.asked_switch_links) {
    const auto is_tested = [&](const SwitchLinkResult& cable) {
      return cable.link.id == id && cable.status != LinkStatus::untested;
    };
    if (std::ranges::none_of(result.switch_links, is_tested)) {
      inquiry.gaps.push_back({"the cable " + id,
                              "no flow was seen to cross it in each direction; it must be enabled, and the job needs "
                              "nodes on its leaf and on another",
                              true});
    }
  }
}

}  // namespace fabric_probe
