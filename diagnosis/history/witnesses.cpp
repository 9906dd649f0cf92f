#include "diagnosis/history/witnesses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

// One link that recovers could have been repaired by itself.
constexpr std::size_t witnesses_of_a_plain_fault = 2;

FaultWitness link_witness(const SummaryView& view, const LinkSummary& link, const Finding& finding) {
  return {view.run.host_of(link), link.switch_name, link.status, view.fault_on(link, finding)};
}

/// The links that suffered; where none did, those that were tested.
std::vector<FaultWitness> witnesses_among(const std::vector<const LinkSummary*>& links, const SummaryView& view,
                                          const Finding& finding) {
  const bool some_suffered =
      std::ranges::any_of(links, [](const LinkSummary* link) { return link->status > LinkStatus::untested; });
  std::vector<FaultWitness> witnesses;
  for (const LinkSummary* link : links) {
    if (some_suffered ? link->status > LinkStatus::untested : link->status == LinkStatus::ok) {
      witnesses.push_back(link_witness(view, *link, finding));
    }
  }
  return witnesses;
}

std::vector<FaultWitness> witnesses_in_hosts(const SummaryView& view, const Finding& finding) {
  std::vector<FaultWitness> witnesses;
  const bool lacks_device = finding.code == FindingCode::missing_device;
  for (const std::string& id : finding.links) {
    if (const LinkSummary* link = view.link(id); link != nullptr && !lacks_device) {
      witnesses.push_back(link_witness(view, *link, finding));
    }
  }
  if (!witnesses.empty()) {
    return witnesses;
  }
  for (const std::string& host : finding.hosts) {
    auto own = lacks_device ? std::vector<FaultWitness>{} : witnesses_among(view.links_of(host), view, finding);
    if (own.empty()) {
      const NodeSummary* node = view.node(host);
      own.push_back({.host = host,
                     .fault = {.seen = view.run.heading.started, .code = finding.code, .scope = finding.scope},
                     .device_count = node != nullptr ? node->device_count : 0});
    }
    std::ranges::move(own, std::back_inserter(witnesses));
  }
  return witnesses;
}

std::vector<FaultWitness> witnesses_of_wide_fault(const SummaryView& view, const Finding& finding) {
  std::vector<const LinkSummary*> of_part;
  std::vector<const LinkSummary*> unblamed;
  for (const LinkSummary& link : view.run.links) {
    if (finding.part && (*finding.part == link.switch_name || *finding.part == fmt::format("rail {}", link.rail))) {
      of_part.push_back(&link);
    } else if (link.status <= LinkStatus::affected || finding.code == FindingCode::down) {
      unblamed.push_back(&link);
    }
  }
  std::vector<FaultWitness> witnesses = witnesses_among(of_part.empty() ? unblamed : of_part, view, finding);
  if (finding.scope != Scope::path && std::ranges::any_of(witnesses, is_plain_witness)) {
    std::erase_if(witnesses, std::not_fn(is_plain_witness));
  }
  return witnesses;
}

Testimony testimony_of_host(const FaultWitness& witness, const SummaryView& view) {
  const auto& links = view.links_of(witness.host);
  if (std::ranges::none_of(links, [](const LinkSummary* link) { return link->status != LinkStatus::untested; })) {
    return {};
  }
  if (witness.fault.code == FindingCode::missing_device) {
    const bool is_back = view.node(witness.host)->device_count > witness.device_count;
    return {is_back ? WitnessOutcome::passed : WitnessOutcome::unproven,
            witness.host + " has no more adapters and GPUs than it had."};
  }
  const bool passed = view.run.completed && std::ranges::all_of(links, [](const LinkSummary* link) {
                        return link->status <= LinkStatus::untested;
                      });
  return {passed ? WitnessOutcome::passed : WitnessOutcome::unproven,
          fmt::format("The links of {} did not all pass.", witness.host)};
}

/// --link aims many flows at the cable, and any one flow shows that it is no longer dead.
bool is_weaker_test_of_cable(const OpenFault& open, const ProbeSettings& settings, const std::string& id) {
  const FindingCode code = open.fault.finding.code;
  return settings.profile < open.profile && std::ranges::count(settings.only_links, id) == 0 &&
         code != FindingCode::down && code != FindingCode::unreachable;
}

/// Only the other links of a leaf show which rail it serves.
bool may_hide_miscabling(const FaultWitness& witness, const LinkSummary& link, const RunSummary& run) {
  constexpr std::ptrdiff_t links_that_outvote_one = 4;
  const bool has_moved =
      !link.switch_name.empty() && !witness.switch_name.empty() && link.switch_name != witness.switch_name;
  return witness.fault.code == FindingCode::miscabled && !has_moved &&
         std::ranges::count(run.links, link.switch_name, &LinkSummary::switch_name) < links_that_outvote_one;
}

}  // namespace

bool is_plain_witness(const FaultWitness& witness) {
  return witness.status > LinkStatus::untested && shows_in_any_test(witness.fault);
}

const std::string& place_of_witness(const FaultWitness& witness) {
  return witness.fault.link.empty() ? witness.host : witness.fault.link;
}

OpenFault open_fault_for(const SummaryView& view, const Finding& finding, RunIndex index) {
  OpenFault open{.fault = {.finding = finding, .first_seen = index, .last_seen = index},
                 .profile = view.run.heading.settings.profile};
  for (const SwitchLinkSummary& cable : view.run.switch_links) {
    if (finding.part == cable.id || std::ranges::count(finding.candidates, cable.id) > 0) {
      open.switch_links.push_back(cable.id);
    }
  }
  if (open.switch_links.empty() && finding.scope == Scope::switch_link && finding.part) {
    open.switch_links.push_back(*finding.part);
  }
  if (finding.links.empty() && finding.hosts.empty() && !open.switch_links.empty()) {
    open.clearance = Clearance::switch_links;
    return open;
  }
  open.switch_links.clear();
  open.witnesses = witnesses_in_hosts(view, finding);
  if (open.witnesses.empty()) {
    open.clearance = Clearance::some_witnesses;
    open.witnesses = witnesses_of_wide_fault(view, finding);
  } else if (finding.scope == Scope::path) {
    open.clearance = Clearance::all_at_once;
  }
  return open;
}

Testimony testimony_of(const FaultWitness& witness, const SummaryView& view) {
  if (witness.fault.link.empty()) {
    return testimony_of_host(witness, view);
  }
  const LinkSummary* link = view.link(witness.fault.link);
  if (link == nullptr || link->status == LinkStatus::untested) {
    return {};
  }
  auto why = view.why_unproven(*link, witness.fault);
  if (!why && may_hide_miscabling(witness, *link, view.run)) {
    why = "The run had too few links of its leaf to show which rail it is cabled to.";
  }
  return {why ? WitnessOutcome::unproven : WitnessOutcome::passed, std::move(why).value_or("")};
}

bool passes_as_a_whole(OpenFault& open, const SummaryView& view) {
  const std::vector<FaultWitness>& witnesses = open.witnesses;
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::string why;
  for (const FaultWitness& witness : witnesses) {
    Testimony testimony = testimony_of(witness, view);
    passed += testimony.outcome == WitnessOutcome::passed ? 1 : 0;
    if (testimony.outcome == WitnessOutcome::unproven && failed++ == 0) {
      why = fmt::format("{}: {}", place_of_witness(witness), testimony.why);
    }
  }
  const Finding& finding = open.fault.finding;
  const bool is_plain = finding.scope != Scope::path && std::ranges::all_of(witnesses, is_plain_witness);
  const std::size_t needed = open.clearance == Clearance::all_at_once ? witnesses.size()
                             : is_plain ? std::min(witnesses_of_a_plain_fault, witnesses.size())
                                        : witnesses.size() / 2 + 1;
  const bool suspected = std::ranges::any_of(view.run.result.findings, [&](const Finding& other) {
    return other.severity != Severity::note && other.scope == finding.scope && other.part == finding.part &&
           other.links == finding.links;
  });
  if (witnesses.empty()) {  // nothing was tested then, so any healthy run says more
    return view.run.result.verdict == Verdict::healthy && view.run.heading.settings.only_links.empty();
  }
  if (passed + failed > 0) {
    open.fault.why_open = suspected    ? "The same part has a finding again."
                          : failed > 0 ? why
                                       : fmt::format("{} of the {} that it harmed passed, and {} must in one run.",
                                                     passed, count_of(witnesses.size(), "link"), needed);
  }
  return passed >= needed && passed > failed && !suspected;
}

bool test_switch_links(OpenFault& open, const RunSummary& run) {
  const std::size_t before = open.switch_links.size();
  for (const SwitchLinkSummary& cable : run.switch_links) {
    if (cable.status == LinkStatus::untested || std::ranges::count(open.switch_links, cable.id) == 0) {
      continue;
    }
    if (cable.status != LinkStatus::ok) {
      open.fault.why_open = fmt::format("The status of {} is {}.", cable.id, name_of(cable.status));
    } else if (!run.completed) {
      open.fault.why_open = "The run was cut short.";
    } else if (is_weaker_test_of_cable(open, run.heading.settings, cable.id)) {
      open.fault.why_open = fmt::format("The fault was found by a longer test; check with --link {}, or --profile {}.",
                                        shell_words({cable.id}), name_of(open.profile));
    } else {
      std::erase(open.switch_links, cable.id);
    }
  }
  return open.switch_links.size() < before;
}

}  // namespace fabric_probe
