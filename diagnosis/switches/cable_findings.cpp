#include "diagnosis/switches/cable_findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "record/switch_identity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t fewest_cables_of_a_switch_finding = 3;
constexpr std::size_t most_cables_quoted = 6;
constexpr std::size_t most_notes_of_one_kind = 8;

struct TroubleWords {
  FindingCode code;
  CauseClass cause_class;
  std::string_view of_several;
  std::string_view remedy;
};

constexpr std::string_view reseat = "Clean and reseat the cable at both ends; if that does not help, swap it";

/// In the order of CableTrouble.
constexpr auto trouble_words = std::to_array<TroubleWords>({
    {FindingCode::down, CauseClass::hardware, "are down",
     "Check that both ends have power, and reseat or swap the cable. If it was taken out for good, correct the map"},
    {FindingCode::down, CauseClass::config, "are disabled",
     "Enable the port once its cable is repaired. If it was taken out for good, correct the map"},
    {FindingCode::down, CauseClass::config, "have a signal and are not active",
     "Check that a subnet manager is running, and what its log says of this port"},
    {FindingCode::miscabled, CauseClass::config, "differ from the map",
     "If the map is the plan, move the cable; if it is old, take a new one"},
    {FindingCode::flapping, CauseClass::hardware, "went down or retrained", reseat},
    {FindingCode::low_rate, CauseClass::hardware, "trained at a low rate", reseat},
    {FindingCode::lossy, CauseClass::hardware, "count errors", reseat},
    {FindingCode::weak_signal, CauseClass::hardware, "have high bit error rates", reseat},
    {FindingCode::lossy, CauseClass::unknown, "discard packets",
     "Look for a stalled port or host behind it, and for a change of routes in the subnet manager's log"},
    {FindingCode::lossy, CauseClass::unknown, "have errors of unknown age",
     "Take a second reading under load, and give this one as --before"},
});

const TroubleWords& words_for(CableTrouble trouble) {
  return trouble_words.at(static_cast<std::size_t>(trouble));
}

std::string name_swept_end(const JudgedCable& judged, std::size_t end) {
  const SweptEnd& swept = judged.cable.ends.at(end);
  return swept.kind == NodeKind::adapter   ? judged.cable.id
         : swept.kind == NodeKind::unknown ? "an unknown port"
                                           : to_text(swept.where);
}

/// The end that sends the harmed traffic. Damage is counted by the receiver, and discards by the sender.
std::optional<std::size_t> sending_end_of(const CableFault& fault) {
  if (fault.seen_at[0] == fault.seen_at[1]) {
    return std::nullopt;
  }
  return fault.seen_at[0] == (fault.trouble == CableTrouble::discards) ? 0 : 1;
}

std::string predicate_of(const JudgedCable& judged) {
  const CableFault& fault = *judged.fault;
  switch (fault.trouble) {
    case CableTrouble::down:
      return judged.cable.is_planned ? "is in the map, and is down" : "has gone down";
    case CableTrouble::disabled:
      return "is disabled";
    case CableTrouble::not_active:
      return "has a signal, and no subnet manager has made it active";
    case CableTrouble::miscabled:
      return "is not where the map has it";
    case CableTrouble::flapping:
      return "went down or retrained between the readings";
    case CableTrouble::low_rate:
      return fmt::format("trained at {}{}, where {} {}", to_text(*judged.port()->rate),
                         judged.port()->lanes ? fmt::format(" ({}X)", *judged.port()->lanes) : "",
                         fault.due_rate_source, to_text(*fault.due_rate));
    case CableTrouble::damage:
      return "damages what it carries";
    case CableTrouble::error_rate:
      return "has a high bit error rate";
    case CableTrouble::discards:
      return "loses packets that its port discards";
    case CableTrouble::old_counts:
      break;
  }
  return "has counted errors, which may be old";
}

std::string summary_of(const JudgedCable& judged) {
  const auto sender = sending_end_of(*judged.fault);
  const std::size_t first = sender.value_or(judged.cable.is_of_a_host() ? 1 : 0);
  return fmt::format("the cable {} {} {} {} {}", sender ? "from" : "between", name_swept_end(judged, first),
                     sender ? "to" : "and", name_swept_end(judged, 1 - first), predicate_of(judged));
}

std::string error_rates_of(const SweptPort& port) {
  std::vector<std::string> rates;
  for (const auto& [rate, when] : {std::pair(port.raw_ber, "before FEC"), std::pair(port.effective_ber, "after FEC"),
                                   std::pair(port.symbol_ber, "after link-level resends")}) {
    constexpr double lowest_real_rate = 1e-30;  // firmware writes 15e-255 for none
    if (rate) {
      rates.push_back(fmt::format("{} {}", *rate < lowest_real_rate ? "0" : fmt::format("{:.1e}", *rate), when));
    }
  }
  return fmt::format("{}", fmt::join(rates, ", "));
}

void add_end_evidence(const JudgedCable& judged, std::size_t end, const SweepPair& sweeps, Finding& finding) {
  const PortGrowth& growth = judged.growth.at(end);
  const std::string name = name_swept_end(judged, end);
  const std::string grown = list_error_counts(growth.grown, "+");
  const std::string undated = list_error_counts(growth.undated, "");
  if (!grown.empty() || (growth.damage() && undated.empty())) {
    std::string line = fmt::format("{} counted {}", name, grown.empty() ? "no error" : grown);
    line += sweeps.interval() ? fmt::format(" in {:.1f} s", sweeps.interval()->count()) : "";
    if (const auto packets = growth.grown.received_packets) {
      line += ", and received " + count_of(*packets, "packet");
    }
    if (const auto corrected = growth.grown.corrected_blocks; corrected > 0U) {
      line += "; FEC corrected " + count_of(*corrected, "block");
    }
    if (const auto loss = judged.loss.at(end); loss > 0 && judged.fault->trouble == CableTrouble::damage) {
      line += fmt::format("; that is {:.1e} errors a packet under load", *loss);
    }
    finding.evidence.push_back(line + ".");
  }
  if (!undated.empty()) {
    finding.evidence.push_back(fmt::format("{} has counted {} since its counters were cleared.", name, undated));
  }
  if (const SweptPort* port = judged.cable.ends.at(end).after; port != nullptr && !error_rates_of(*port).empty()) {
    finding.evidence.push_back(fmt::format("{} receives with a bit error rate of {}.", name, error_rates_of(*port)));
  }
}

std::string advice_for(const JudgedCable& judged, const SwitchLinkEnd& port_to_disable) {
  const CableFault& fault = *judged.fault;
  const TroubleWords& words = words_for(fault.trouble);
  if (fault.severity == Severity::note && words.cause_class == CauseClass::hardware) {
    return fault.trouble == CableTrouble::low_rate ? "Nothing, if the cables are meant to run at this rate."
                                                   : "Read the switches again later, to see whether it goes on.";
  }
  if (judged.cable.is_of_a_host() || words.remedy != reseat) {
    return fmt::format("{}.", words.remedy);
  }
  if (judged.cable.ends[1].kind == NodeKind::unknown) {
    return fmt::format(
        "Find the far end of {}, which --fabric-map can name. If it is a switch, disable this port, so "
        "that traffic takes the other cables. {}.",
        to_text(port_to_disable), reseat);
  }
  return fmt::format(
      "Disable the switch port {}, so that traffic takes the other cables. {}. Then enable it, and read "
      "the switches again under load. No host is at fault, so drain none.",
      to_text(port_to_disable), reseat);
}

Finding finding_of(const JudgedCable& judged, const SweepPair& sweeps) {
  const SweptCable& cable = judged.cable;
  const CableFault& fault = *judged.fault;
  const auto sender = sending_end_of(fault);
  const std::size_t first = sender.value_or(0);
  Finding finding{.code = words_for(fault.trouble).code,
                  .cause_class = words_for(fault.trouble).cause_class,
                  .severity = fault.severity,
                  .direction = sender ? Direction::tx : Direction::both,
                  .labels = cable.labels,
                  .summary = summary_of(judged)};
  if (cable.is_of_a_host()) {
    finding.links = {cable.id};
    finding.hosts.assign(cable.host.empty() ? 0 : 1, cable.host);
    finding.direction = sender == 0U ? Direction::rx : finding.direction;
  } else {
    finding.scope = Scope::switch_link;
    finding.part = cable.id;
    finding.ends = {cable.ends.at(first).where, cable.ends.at(1 - first).where};
  }
  add_end_evidence(judged, 1 - first, sweeps, finding);
  add_end_evidence(judged, first, sweeps, finding);
  if (!cable.against_the_plan.empty()) {
    finding.evidence.push_back(cable.against_the_plan);
  }
  if (fault.trouble != CableTrouble::low_rate && judged.port() != nullptr && judged.port()->rate < cable.planned_rate &&
      judged.port()->rate) {
    finding.evidence.push_back(fmt::format("It also trained at only {}.", to_text(*judged.port()->rate)));
  }
  finding.evidence.push_back(sweeps.after->file.empty() ? "Read from the switches."
                                                        : fmt::format("Read from {}.", sweeps.after->file));
  finding.next_step =
      advice_for(judged, cable.ends.at(names_a_port(cable.ends.at(first).where.place) ? first : 1 - first).where);
  return finding;
}

/// `finding` has its scope and summary.
CableFinding finding_of_several(Finding finding, std::vector<const JudgedCable*> cables) {
  const TroubleWords& words = words_for(cables.front()->fault->trouble);
  finding.code = words.code;
  finding.cause_class = words.cause_class;
  for (const JudgedCable* judged : cables) {
    finding.severity = std::max(finding.severity, judged->fault->severity);
    if (finding.evidence.size() < most_cables_quoted) {
      finding.evidence.push_back("T" + summary_of(*judged).substr(1) + ".");
    }
  }
  return {std::move(finding), std::move(cables)};
}

/// Takes the cables that it accounts for out of `troubled`. The switch with the most goes first.
void blame_switches(const JudgedCables& all, std::vector<const JudgedCable*>& troubled,
                    std::vector<CableFinding>& findings) {
  std::map<std::string_view, std::size_t> cable_counts;
  for (const JudgedCable& judged : all.cables) {
    for (const SweptEnd& end : judged.cable.ends) {
      cable_counts[end.where.place.switch_name] += judged.cable.is_of_a_host() ? 0 : 1;
    }
  }
  std::map<std::string_view, std::vector<const JudgedCable*>> by_switch;
  for (const JudgedCable* judged : troubled) {
    for (const SweptEnd& end : judged->cable.ends) {
      if (!judged->cable.is_of_a_host() && end.kind == NodeKind::network_switch) {
        by_switch[end.where.place.switch_name].push_back(judged);
      }
    }
  }
  std::vector<std::pair<std::string_view, std::vector<const JudgedCable*>>> switches(by_switch.begin(),
                                                                                     by_switch.end());
  std::ranges::stable_sort(switches, std::greater{}, [](const auto& entry) { return entry.second.size(); });
  std::set<const JudgedCable*> taken;
  for (auto& [name, cables] : switches) {
    std::erase_if(cables, [&](const JudgedCable* judged) { return taken.contains(judged); });
    if (cables.size() < fewest_cables_of_a_switch_finding || cables.size() * 2 <= cable_counts[name]) {
      continue;
    }
    taken.insert(cables.begin(), cables.end());
    findings.push_back(finding_of_several(
        {.scope = Scope::network_switch,
         .part = std::string(name),
         .summary = fmt::format("{} of the {} cables between {} and other switches {}", cables.size(),
                                cable_counts[name], name, words_for(cables.front()->fault->trouble).of_several),
         .next_step = "Check this switch's power, temperature, settings and log before its cables. Drain no host."},
        cables));
  }
  std::erase_if(troubled, [&](const JudgedCable* judged) { return taken.contains(judged); });
}

Finding finding_of_damage_everywhere(const JudgedCables& all) {
  return {.code = FindingCode::lossy,
          .scope = Scope::fabric,
          .severity = Severity::suspect,
          .summary = fmt::format("{} of {} count errors, so no one cable explains them", all.damaged_ports,
                                 count_of(all.counting_ports, "port")),
          .evidence = {fmt::format("A typical port counted {:.0f} between the readings.", all.usual_damage)},
          .next_step = "Look for what the cables share: the switches' firmware, their FEC settings, or their cooling."};
}

}  // namespace

std::vector<CableFinding> describe_cable_faults(const JudgedCables& all, const SweepPair& sweeps) {
  std::map<std::pair<CableTrouble, bool>, std::vector<const JudgedCable*>> by_trouble;
  for (const JudgedCable& judged : all.cables) {
    if (judged.fault) {
      by_trouble[{judged.fault->trouble, judged.fault->severity == Severity::note}].push_back(&judged);
    }
  }
  std::vector<CableFinding> findings;
  for (auto& [kind, troubled] : by_trouble) {
    const auto [trouble, is_note] = kind;
    if (!is_note) {
      blame_switches(all, troubled, findings);
    } else if (troubled.size() > most_notes_of_one_kind) {
      std::ranges::stable_sort(troubled, std::greater{}, [](const JudgedCable* judged) {
        return std::max(PortGrowth{judged->growth[0].undated}.damage(), PortGrowth{judged->growth[1].undated}.damage());
      });
      const std::string advice = advice_for(*troubled.front(), {});
      findings.push_back(
          finding_of_several({.scope = Scope::fabric,
                              .summary = fmt::format("{} cables {}", troubled.size(), words_for(trouble).of_several),
                              .next_step = advice},
                             troubled));
      continue;
    }
    for (const JudgedCable* judged : troubled) {
      findings.push_back({finding_of(*judged, sweeps), {judged}});
    }
  }
  if (all.is_damage_everywhere) {
    findings.push_back({finding_of_damage_everywhere(all)});
  }
  return findings;
}

std::vector<Gap> gaps_in_sweeps(const JudgedCables& all, const SweepPair& sweeps) {
  std::set<std::string> omissions(sweeps.after->omissions.begin(), sweeps.after->omissions.end());
  if (sweeps.before != nullptr) {
    omissions.insert(sweeps.before->omissions.begin(), sweeps.before->omissions.end());
  }
  std::vector<Gap> gaps;
  for (const std::string& omission : omissions) {
    gaps.push_back({sweeps.after->nodes.empty() ? "switch ports" : "some switch ports", omission});
  }
  std::map<std::string, std::vector<std::string>> blind_ports;
  std::size_t undated = 0;
  for (const JudgedCable& judged : all.cables) {
    for (std::size_t end = 0; end < 2; ++end) {
      if (const PortGrowth& growth = judged.growth.at(end); !growth.blindness.empty()) {
        blind_ports[growth.blindness].push_back(name_swept_end(judged, end));
      } else if (!list_error_counts(growth.undated, "").empty()) {
        ++undated;
      }
    }
  }
  for (const auto& [why, ports] : blind_ports) {
    gaps.push_back({"errors at " + list_some(ports, 3), why});
  }
  if (undated > 0) {
    gaps.push_back({fmt::format("whether the counts of {} grow", count_of(undated, "port")),
                    sweeps.before == nullptr ? "there is one reading; give an earlier one as --before"
                                             : "the earlier reading lacks them"});
  } else if (all.counting_ports == 0 && omissions.empty() && blind_ports.empty() && !sweeps.after->unlisted_counts) {
    gaps.push_back({"error counters", "this reading has none"});
  }
  return gaps;
}

}  // namespace fabric_probe
