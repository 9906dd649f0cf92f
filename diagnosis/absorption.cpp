#include "diagnosis/absorption.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace fabric_probe {
namespace {

enum class Absorbs {
  all_flows,     // of its links, once it is a fault
  own_rates,     // all flows of a host's links; a wider one is judged by its flows too
  gpu_findings,  // on the same links
  effect_on_same_routes
};

struct Absorption {
  FindingCode cause;
  Absorbs what;
  std::optional<SymptomKind> effect;
};

constexpr auto absorptions = std::to_array<Absorption>({
    {FindingCode::down, Absorbs::all_flows},
    {FindingCode::flapping, Absorbs::all_flows},
    {FindingCode::miscabled, Absorbs::all_flows},
    {FindingCode::pause_storm, Absorbs::own_rates},
    {FindingCode::low_rate, Absorbs::own_rates},
    {FindingCode::pcie_downgraded, Absorbs::own_rates},
    {FindingCode::pcie_downgraded, Absorbs::gpu_findings},
    {FindingCode::acs_redirect, Absorbs::gpu_findings},
    // Resends slow a flow, lost acknowledgements slow the opposite one, and enough of either ends it.
    {FindingCode::lossy, Absorbs::effect_on_same_routes, SymptomKind::rate},
    {FindingCode::lossy, Absorbs::effect_on_same_routes, SymptomKind::latency},
    {FindingCode::lossy, Absorbs::effect_on_same_routes, SymptomKind::silence},
    {FindingCode::lossy, Absorbs::effect_on_same_routes, SymptomKind::duplex_rate},
    {FindingCode::slow, Absorbs::effect_on_same_routes, SymptomKind::duplex_rate},
    {FindingCode::slow, Absorbs::effect_on_same_routes, SymptomKind::latency},
});

bool absorbs(FindingCode cause, Absorbs what, std::optional<SymptomKind> effect = std::nullopt) {
  return std::ranges::any_of(absorptions, [&](const Absorption& row) {
    return row.cause == cause && row.what == what && row.effect == effect;
  });
}

/// The same for the two directions of a cable.
Part either_way(const Wiring& wiring, const Part& part) {
  const bool is_a_cable = part.kind == PartKind::hop && wiring.hops()[part.hop].is_one_cable();
  return is_a_cable ? Part{.kind = PartKind::hop, .set = wiring.hops()[part.hop].ways.front().cable} : part;
}

bool is_on_one_hop(const Cause& cause) {
  return cause.part.kind == PartKind::hop && cause.placement == Placement::exact &&
         cause.certainty == Certainty::confirmed;
}

/// Two accounts of one symptom between the switches. A named hop takes in the flows that are not known to avoid it, and
/// a hop that could not be named yields to a wider stretch that holds its flows.
bool is_vaguer_account_of(const Inquiry& inquiry, const FlowCause& vague, const FlowCause& other) {
  if (&vague == &other || vague.symptom != other.symptom || !is_stretch(vague.cause.part.kind) ||
      !is_stretch(other.cause.part.kind) || is_on_one_hop(vague.cause) ||
      vague.cause.certainty > other.cause.certainty) {
    return false;
  }
  const bool both_ways = !vague.has_direction;
  const auto may_cross_it = [&](FlowIndex index) {
    const FlowPlan& plan = inquiry.flow(index).plan;
    if (other.cause.part.kind != PartKind::hop) {
      return vague.cause.part.kind == PartKind::hop &&
             inquiry.graph.crosses({{plan.sender.link, plan.receiver.link}}, other.cause.part, other.cause.direction);
    }
    return is_on_one_hop(other.cause) && inquiry.graph.rail_of(plan.sender.link) == other.cause.part.set &&
           (!inquiry.wiring.knows_all_hops(index, both_ways) ||
            std::ranges::count(inquiry.wiring.hops_of_flow(index, both_ways), other.cause.part.hop) > 0);
  };
  return std::ranges::all_of(vague.flows, may_cross_it);
}

bool is_effect_of(const Inquiry& inquiry, const FlowCause& effect, const FlowCause& earlier) {
  if (effect.cause.blames_a_host() || earlier.cause.blames_a_host() || !earlier.cause.is_reported() ||
      !absorbs(code_of(earlier.symptom), Absorbs::effect_on_same_routes, effect.symptom)) {
    return false;
  }
  if (is_on_one_hop(effect.cause) && is_on_one_hop(earlier.cause)) {
    return either_way(inquiry.wiring, effect.cause.part) == either_way(inquiry.wiring, earlier.cause.part);
  }
  // A bad stretch is known only by a few of its routes, so it may lie under any flow of its rail.
  const PartGraph& graph = inquiry.graph;
  const SetIndex rail = graph.rail_of(inquiry.flow(earlier.flows.front()).plan.sender.link);
  const Part& own = earlier.cause.part;
  const bool has_own_extent = own.kind == PartKind::spines || (!earlier.cause.ends.empty() && !is_in_a_host(own.kind));
  const Part part = has_own_extent ? own : Part{PartKind::rail, rail};
  const auto crossing = std::ranges::count_if(effect.flows, [&](FlowIndex index) {
    const FlowPlan& plan = inquiry.flow(index).plan;
    return graph.crosses({{plan.sender.link, plan.receiver.link}}, part, Direction::both);
  });
  return crossing * 2 > std::ssize(effect.flows) &&
         (effect.cause.ends.empty() || is_in_a_host(effect.cause.part.kind) || effect.cause.part == earlier.cause.part);
}

void join_directions(const Wiring& wiring, std::vector<FlowCause>& causes) {
  std::map<std::tuple<SymptomKind, Part, Placement>, std::size_t> places;
  std::vector<FlowCause> joined;
  for (FlowCause& found : causes) {
    const auto [place, is_new] =
        places.try_emplace({found.symptom, either_way(wiring, found.cause.part), found.cause.placement}, joined.size());
    if (is_new) {
      joined.push_back(std::move(found));
      continue;
    }
    FlowCause& kept = joined[place->second];
    kept.cause.direction = kept.cause.direction == found.cause.direction && kept.cause.part == found.cause.part
                               ? kept.cause.direction
                               : Direction::both;
    kept.cause.certainty = std::max(kept.cause.certainty, found.cause.certainty);
    kept.cause.bad_retests += found.cause.bad_retests;
    kept.flows.insert(kept.flows.end(), found.flows.begin(), found.flows.end());
  }
  causes = std::move(joined);
}

void absorb_gpu_findings(std::vector<Blame>& blames) {
  std::set<LinkIndex> troubled;
  for (const Blame& blame : blames) {
    if (blame.is_measured_in_gpus) {
      troubled.insert(blame.links().begin(), blame.links().end());
    }
  }
  std::map<LinkIndex, Finding*> cause_of;
  for (Blame& cause : blames) {
    const auto covered = std::ranges::count_if(cause.links(), [&](LinkIndex link) { return troubled.contains(link); });
    // A cause that covers many links explains nothing if most of them are fine. ACS is a note until it is seen to harm.
    const bool is_harmless =
        cause.finding.code == FindingCode::pcie_downgraded && cause.finding.severity == Severity::note;
    if (absorbs(cause.finding.code, Absorbs::gpu_findings) && !is_harmless &&
        covered * 2 >= std::ssize(cause.links())) {
      for (const LinkIndex link : cause.links()) {
        cause_of.emplace(link, &cause.finding);
      }
    }
  }
  const auto is_absorbed = [&](const Blame& blame) {
    return blame.is_measured_in_gpus && !blame.links().empty() &&
           std::ranges::all_of(blame.links(), [&](LinkIndex link) { return cause_of.contains(link); });
  };
  for (const Blame& effect : blames) {
    std::set<Finding*> causes;
    for (const LinkIndex link : is_absorbed(effect) ? std::span(effect.links()) : std::span<const LinkIndex>()) {
      causes.insert(cause_of.at(link));
    }
    for (Finding* cause : causes) {
      cause->severity = std::max(cause->severity, effect.finding.severity);
      cause->evidence.insert(cause->evidence.end(), {effect.finding.summary, effect.finding.evidence.front()});
    }
  }
  std::erase_if(blames, is_absorbed);
}

/// Where exactly the nodes that differ in software are slow, that difference is the likelier cause.
void tie_drift_to_slowness(std::vector<Blame>& blames) {
  const auto is_slow_host = [](const Finding& finding) {
    return finding.code == FindingCode::slow && finding.scope <= Scope::node;
  };
  std::set<std::string> slow_hosts;
  for (const Blame& slow : blames) {
    if (is_slow_host(slow.finding)) {
      slow_hosts.insert(slow.finding.hosts.begin(), slow.finding.hosts.end());
    }
  }
  for (Blame& blame : blames) {
    Finding& drift = blame.finding;
    if (drift.code != FindingCode::drift || slow_hosts.empty() ||
        std::set(drift.hosts.begin(), drift.hosts.end()) != slow_hosts) {
      continue;
    }
    drift.evidence.emplace_back("Exactly these nodes are slow.");
    for (Blame& slow : blames) {
      if (is_slow_host(slow.finding)) {
        slow.finding.cause_class = CauseClass::software;
        slow.finding.evidence.push_back("Exactly the slow nodes show drift: " + drift.summary);
        slow.finding.next_step.insert(
            0, "First bring the drifted versions in line with the other nodes, and probe again. ");
      }
    }
  }
}

}  // namespace

bool accounts_for_flows(const Finding& finding) {
  const bool is_of_links = finding.scope < Scope::network_switch || finding.code == FindingCode::pcie_downgraded;
  return (absorbs(finding.code, Absorbs::all_flows) && finding.severity == Severity::fault) ||
         (absorbs(finding.code, Absorbs::own_rates) && finding.severity != Severity::note &&
          finding.scope != Scope::gpu_path && is_of_links);
}

void absorb_effects(const Inquiry& inquiry, std::vector<FlowCause>& causes) {
  join_directions(inquiry.wiring, causes);
  std::vector<FlowCause> kept;
  for (const FlowCause& found : causes) {
    const auto takes_it_in = [&](const FlowCause& other) { return is_vaguer_account_of(inquiry, found, other); };
    if (std::ranges::none_of(kept, [&](const FlowCause& earlier) { return is_effect_of(inquiry, found, earlier); }) &&
        (inquiry.wiring.hops().empty() || std::ranges::none_of(causes, takes_it_in))) {
      kept.push_back(found);
    }
  }
  causes = std::move(kept);
}

void absorb_findings(std::vector<Blame>& blames) {
  absorb_gpu_findings(blames);
  tie_drift_to_slowness(blames);
}

}  // namespace fabric_probe
