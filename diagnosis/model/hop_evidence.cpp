#include "diagnosis/model/hop_evidence.hpp"

#include <algorithm>

namespace fabric_probe {

HopEvidence::HopEvidence(const PartGraph& graph, const Symptom& symptom)
    : wiring_(graph.wiring()), graph_(graph), symptom_(symptom) {
  if (wiring_.hops().empty()) {
    return;
  }
  std::vector<std::pair<HopIndex, SampleIndex>> crossings;
  for (SampleIndex index = 0; index < symptom.samples.size(); ++index) {
    for (const HopIndex hop : hops_of(symptom.samples[index])) {
      crossings.emplace_back(hop, index);
    }
  }
  samples_across_ = IndexLists(wiring_.hops().size(), [&](const auto& file) {
    for (const auto& [hop, index] : crossings) {
      file(hop, index);
    }
  });
}

std::vector<HopIndex> HopEvidence::hops_of(const Sample& seen) const {
  if (seen.at_receiver || symptom_.spares_switches) {
    return {};
  }
  std::vector<HopIndex> hops = wiring_.hops_of_flow(seen.flow, !symptom_.has_direction);
  if (seen.arrived && has_one_route(seen)) {
    std::erase_if(hops, [&](HopIndex hop) { return wiring_.hops()[hop].is_one_cable() && is_sent_across(seen, hop); });
  }
  return hops;
}

bool HopEvidence::is_sent_across(const Sample& seen, HopIndex hop) const {
  return std::ranges::binary_search(wiring_.hops_of_flow(seen.flow, false), hop);
}

bool HopEvidence::crosses(const Sample& seen, HopIndex hop) const {
  return std::ranges::binary_search(hops_of(seen), hop);
}

bool HopEvidence::has_one_route(const Sample& seen) const {
  return wiring_.has_one_route(seen.flow);
}

bool HopEvidence::may_cross(const Sample& seen, HopIndex hop) const {
  const SwitchHop& step = wiring_.hops()[hop];
  const RouterIndex from = wiring_.routers().leaf_of(graph_.link_of(seen.route.ends[0]));
  const RouterIndex to = wiring_.routers().leaf_of(graph_.link_of(seen.route.ends[1]));
  const bool both_ways = !symptom_.has_direction;
  const bool passes_its_leaf =
      from == step.from || to == step.to || (both_ways && (from == step.to || to == step.from));
  return from != to && passes_its_leaf && !seen.at_receiver && !crosses(seen, hop) &&
         !wiring_.knows_all_hops(seen.flow, both_ways);
}

std::optional<HopEvidence::Control> HopEvidence::control_of(HopIndex hop, HopIndex suspect) const {
  const std::vector<HopIndex> alternatives = wiring_.alternatives_to(hop);
  if (alternatives.empty()) {
    return std::nullopt;
  }
  Control control;
  std::vector<Level> levels;
  for (const HopIndex other : alternatives) {
    std::vector<Level> shown;
    for (const SampleIndex index : samples_across(other)) {
      const Sample& seen = symptom_.samples[index];
      if (has_one_route(seen) && seen.contention != Contention::observed && !crosses(seen, suspect)) {
        shown.push_back(seen.level());
        control.was_retested = control.was_retested || seen.isolated;
      }
    }
    if (!shown.empty()) {
      levels.push_back(symptom_.mildest(shown));
    }
  }
  std::ranges::sort(levels, {}, &Level::harm);
  for (const Level& level : std::span(levels).first(levels.size() - levels.size() / 4)) {
    control.level.add(level);
  }
  control.typical_harm = levels.empty() ? 0 : levels[(levels.size() - 1) / 2].harm;
  return control;
}

}  // namespace fabric_probe
