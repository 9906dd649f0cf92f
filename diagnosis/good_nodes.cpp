#include <algorithm>
#include <set>
#include <unordered_set>

#include "diagnosis/decisions.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

using HostSet = std::set<std::string, decltype(&natural_less)>;

bool is_plugged_into(const LinkResult& link, const std::string& switch_name) {
  return link.switch_port && !switch_name.empty() &&
         (*link.switch_port == switch_name || link.switch_port->starts_with(switch_name + ":"));
}

/// The hosts that it names, or may lie in, and those behind a switch that it names.
HostSet hosts_touched_by(const Finding& finding, const RunResult& result) {
  HostSet hosts(finding.hosts.begin(), finding.hosts.end(), natural_less);
  std::unordered_set<std::string> places(finding.links.begin(), finding.links.end());
  places.insert(finding.candidates.begin(), finding.candidates.end());
  std::vector<std::string> switches(finding.candidates.begin(), finding.candidates.end());
  if (finding.part && finding.hosts.empty()) {
    switches.push_back(*finding.part);
  }
  for (const SwitchLinkEnd& end : finding.ends) {
    switches.push_back(end.place.switch_name);
  }
  for (const SwitchLinkResult& cable : result.switch_links) {
    if (places.contains(cable.link.id)) {
      switches.insert(switches.end(), {cable.link.one_end.place.switch_name, cable.link.other_end.place.switch_name});
    }
  }
  for (const LinkResult& link : result.links) {
    if (places.contains(link.id) || places.contains(link.host) ||
        std::ranges::any_of(switches, [&](const std::string& name) { return is_plugged_into(link, name); })) {
      hosts.insert(link.host);
    }
  }
  return hosts;
}

}  // namespace

void sort_out_nodes(const RunResult& result, SchedulingDecision& decision) {
  HostSet tested(natural_less);
  HostSet doubtful(natural_less);  // with a link that suffers, or that is active and was not tested
  HostSet suffering(natural_less);
  const bool fell_short = result.subject == Subject::history || std::ranges::any_of(result.not_covered, &Gap::expected);
  for (const LinkResult& link : result.links) {
    if (link.status == LinkStatus::ok ||
        (link.status == LinkStatus::untested && link.loopback && result.node_count == 1)) {
      tested.insert(link.host);
    } else if (link.status != LinkStatus::untested) {
      doubtful.insert(link.host);
      suffering.insert(link.host);
    } else if (link.interest == Interest::left_out || (fell_short && (link.port_rate || link.tx || link.rx))) {
      doubtful.insert(link.host);
    }
  }
  HostSet named(natural_less);
  bool is_everywhere = false;
  bool nowhere_is_safe = false;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::note) {
      continue;
    }
    HostSet hosts = hosts_touched_by(finding, result);
    const bool is_wide = finding.scope == Scope::rail || finding.scope == Scope::fabric;
    is_everywhere |= is_wide && hosts.empty();
    // A confirmed fault that no node can be steered clear of may lie on any job's routes.
    nowhere_is_safe |= finding.severity == Severity::fault && hosts.empty() &&
                       std::ranges::count(result.links, LinkStatus::affected, &LinkResult::status) == 0;
    named.merge(hosts);
  }
  if (!is_everywhere) {
    named.merge(suffering);
  }
  decision.to_avoid.assign(named.begin(), named.end());
  std::ranges::copy_if(tested, std::back_inserter(decision.good), [&](const std::string& host) {
    return !nowhere_is_safe && !doubtful.contains(host) && !named.contains(host);
  });
}

}  // namespace fabric_probe
