#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "diagnosis/rates/stages.hpp"
#include "diagnosis/rates/yardsticks.hpp"
#include "diagnosis/wording.hpp"
#include "record/switch_identity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

RateTable tabulate_host_flows(const Inquiry& inquiry) {
  const RunRecord& record = inquiry.record;
  std::vector<FlowEndpoint> ends(record.links.size());
  for (LinkIndex link = 0; link < ends.size(); ++link) {
    ends[link].link = link;
  }
  std::vector<Observation> observations;
  for (FlowIndex index = 0; index < record.flows.size(); ++index) {
    const FlowSample& flow = record.flows[index];
    if (has_rate(flow) && is_comparable(flow) && !flow.plan.uses_gpu() && !inquiry.is_explained(flow.plan)) {
      observations.push_back({side_of(flow.plan.sender.link, FlowRole::sender),
                              side_of(flow.plan.receiver.link, FlowRole::receiver), index, is_retest(flow),
                              inquiry.has_collided(flow), flow.measured.throughput->rate});
    }
  }
  return {std::move(ends), record.links.size(), record.links.size(), std::move(observations),
          inquiry.limits.slow_share};
}

/// Where the cause lies when all of these like links fall short together.
LinkGroup place_of_likes(const Inquiry& inquiry, const LikeLinks& like) {
  std::vector<LinkIndex> judged = inquiry.probed;
  std::erase_if(judged, [&](LinkIndex link) { return inquiry.explained[link]; });
  std::vector<LinkGroup> groups = group_by_place(inquiry.record, like.links, judged);
  if (groups.size() == 1) {
    return std::move(groups.front());
  }
  const PortInventory& port = inquiry.record.port_of(like.links.front());
  return {Scope::fabric, fmt::format("every {} port at {}", port.model, to_text(port.rate.value_or(Gbps{}))),
          like.links};
}

/// Links of one rail, on no known switch, that fall short by the same amount in both directions.
std::vector<std::vector<LinkIndex>> unnamed_switches(const Inquiry& inquiry, const RateTable& table,
                                                     const SlowSearch& search, std::span<const LinkIndex> rail) {
  constexpr std::size_t least_links = 3;
  const double alike = std::max(table.tolerance / 2, 3 * table.noise);
  std::vector<std::pair<double, LinkIndex>> slow;
  for (const LinkIndex link : rail) {
    const Side sending = side_of(link, FlowRole::sender);
    const Side receiving = side_of(link, FlowRole::receiver);
    const auto& far_end = inquiry.record.links[link].switch_port;  // a map of whole hosts hides each rail's leaves
    if (!(far_end && names_a_port(*far_end)) &&
        (table.state[sending] == SideState::low || table.state[receiving] == SideState::low) &&
        std::abs(search.loaded_share(sending).value_or(2) - search.loaded_share(receiving).value_or(2)) <= 2 * alike) {
      slow.emplace_back((*search.loaded_share(sending) + *search.loaded_share(receiving)) / 2, link);
    }
  }
  std::ranges::sort(slow);
  std::vector<std::vector<LinkIndex>> clusters;
  for (std::size_t at = 0; at < slow.size(); ++at) {
    if (at == 0 || slow[at].first - slow[at - 1].first > alike) {
      clusters.emplace_back();
    }
    clusters.back().push_back(slow[at].second);
  }
  std::erase_if(clusters, [](const std::vector<LinkIndex>& links) { return links.size() < least_links; });
  return clusters;
}

/// Widest first, so that each cause is found once.
void try_places(const Inquiry& inquiry, const RateTable& table, SlowSearch& search) {
  const RunRecord& record = inquiry.record;
  std::vector<std::vector<LinkIndex>> rails;
  std::vector<std::vector<LinkIndex>> leaves(inquiry.layout.leaf_count);
  std::vector<std::vector<LinkIndex>> nodes(record.nodes.size());
  for (std::vector<LinkIndex> rail : inquiry.layout.rails) {
    std::erase_if(rail, [&](LinkIndex link) { return inquiry.explained[link]; });
    if (rail.size() < 3) {
      continue;  // two links are a pair: either could be the cause
    }
    for (const LinkIndex link : rail) {
      if (const auto leaf = inquiry.layout.leaf[link]) {
        leaves[*leaf].push_back(link);
      }
      nodes[record.links[link].node].push_back(link);
    }
    rails.push_back(std::move(rail));
  }
  for (const auto& links : rails) {
    search.try_group({Scope::rail, fmt::format("rail {}", record.links[links.front()].rail), links}, links);
  }
  for (const auto& links : leaves) {
    const auto on_another_node = [&](LinkIndex link) {
      return record.links[link].node != record.links[links.front()].node;
    };
    if (std::ranges::any_of(links, on_another_node)) {
      search.try_group({Scope::network_switch, record.links[links.front()].switch_port->switch_name, links}, links);
    }
  }
  for (const auto& links : nodes) {
    search.try_group({Scope::node, std::nullopt, links}, links);
  }
  for (const auto& rail : rails) {
    for (const auto& links : unnamed_switches(inquiry, table, search, rail)) {
      search.try_group({Scope::network_switch, std::nullopt, links}, links);
    }
  }
}

void note_lack_of_fast_partner(Inquiry& inquiry, const RateTable& table, const LikeLinks& like) {
  const auto was_measured = [&](LinkIndex link) {
    return !table.observations_of(side_of(link, FlowRole::sender)).empty();
  };
  if (!like.typical && std::ranges::all_of(like.links, was_measured)) {
    inquiry.gaps.push_back(
        {"the full rate of " + name_links(inquiry.record, like.links), "no partner on the rail is as fast"});
  }
}

Blame blame_collapse_under_load(const Inquiry& inquiry, const Shortfall& found) {
  Blame blame{{.code = FindingCode::congested,
               .scope = found.place.scope,
               .cause_class = CauseClass::congestion,
               .severity = Severity::note,
               .part = found.place.part}};
  blame.finding.summary =
      fmt::format("Links of {} reach {} alone, but {} with all rails loaded", name_group(inquiry.record, found.place),
                  to_text(*found.rate_alone), to_text(found.rate));
  blame.finding.next_step = found.place.scope == Scope::node
                                ? "No cable is at fault. Check the node's memory bandwidth and other load on it."
                                : "No cable is at fault. Check oversubscription, routing and congestion control.";
  add_flow_evidence(inquiry, found.flows, blame.finding);
  return blame;
}

/// Several nodes that slow down only under load have the fabric in common.
void file_collapses(Inquiry& inquiry, std::vector<Shortfall> collapses) {
  const auto is_node = [](const Shortfall& found) { return found.place.scope == Scope::node; };
  const auto nodes = static_cast<std::size_t>(std::ranges::count_if(collapses, is_node));
  if (nodes > 1) {
    Shortfall joined = *std::ranges::find_if(collapses, is_node);
    joined.place = {Scope::fabric, count_of(nodes, "node"), joined.place.links};
    std::erase_if(collapses, is_node);
    collapses.push_back(std::move(joined));
  }
  for (const Shortfall& found : collapses) {
    inquiry.blames.push_back(blame_collapse_under_load(inquiry, found));
  }
}

Blame blame_slow_links(const Inquiry& inquiry, const Shortfall& found, std::string_view yardstick) {
  const bool uniform = found.place.scope == Scope::fabric;
  Blame blame = blame_group(found.place, FindingCode::slow, uniform ? CauseClass::unknown : CauseClass::hardware,
                            found.severity());
  Finding& finding = blame.finding;
  finding.direction = found.direction();
  finding.summary = fmt::format("{} is {} slow {}", name_group(inquiry.record, found.place), percent(found.deficit()),
                                when_going(found.direction()));
  finding.evidence.push_back(
      fmt::format("{} against {} for {}; {}", to_text(found.rate), to_text(found.expected), yardstick,
                  found.outcome == SlowOutcome::confirmed ? "it repeats alone" : "not confirmed by a retest"));
  if (found.place.scope == Scope::network_switch && !found.place.part) {
    finding.evidence.push_back(fmt::format("The same deficit on {}; a fabric map would name the switch.",
                                           name_links(inquiry.record, found.place.links)));
  }
  add_flow_evidence(inquiry, found.flows, finding);
  finding.next_step = hardware_next_step(inquiry, found.place);
  const PortInventory& port = inquiry.record.port_of(found.place.links.front());
  if (found.place.scope == Scope::link && port.link_layer == LinkLayer::infiniband) {
    finding.next_step = fmt::format(
        "InfiniBand resends on the link without moving any counter that a user can read, so read this port's error "
        "rates as root: `mlxlink -d {} -m -c` (or mstlink). {}",
        port.device, finding.next_step);
  }
  return blame;
}

void file_slow_blames(Inquiry& inquiry, std::vector<Blame> blames) {
  for (Blame& blame : blames) {
    Finding& finding = blame.finding;
    // Loss all over the fabric slows it too, and is the same cause.
    const auto lossy = std::ranges::find_if(inquiry.blames, [&](const Blame& other) {
      return other.finding.code == FindingCode::lossy && other.finding.scope == Scope::fabric;
    });
    if (finding.scope == Scope::fabric && lossy != inquiry.blames.end()) {
      lossy->finding.evidence.push_back(finding.evidence.front());
      continue;
    }

    add_alternatives(inquiry, {finding.scope, finding.part, blame.links()}, finding);
    if (finding.scope == Scope::link) {
      inquiry.explain(blame.culprits);
    }
    inquiry.blames.push_back(std::move(blame));
  }
}

}  // namespace

LinkRates judge_link_rates(Inquiry& inquiry) {
  LinkRates rates{tabulate_host_flows(inquiry), std::vector<Gbps>(inquiry.record.links.size())};
  const std::vector<LikeLinks> likes = set_expected_rates(inquiry, rates.table);
  SlowSearch search(inquiry, rates.table);
  std::vector<std::string> yardstick_names;  // by shortfall
  for (const LikeLinks& like : likes) {
    for (const LinkIndex link : like.links) {
      rates.typical[link] = like.typical.value_or(Gbps{});
    }
    note_lack_of_fast_partner(inquiry, rates.table, like);
    if (like.typical && like.yardstick &&
        *like.typical < like.yardstick->rate * (1 - like.yardstick->least_deficit / 2)) {
      search.try_yardstick(place_of_likes(inquiry, like), like.links, like.yardstick->rate,
                           like.yardstick->least_deficit);
      yardstick_names.resize(search.shortfalls().size(), like.yardstick->name);
    }
  }
  if (inquiry.record.header.source != Source::imported) {
    try_places(inquiry, rates.table, search);
  }
  search.judge_each_side();
  yardstick_names.resize(search.shortfalls().size(), "like links");

  std::vector<Blame> blames;
  std::vector<Shortfall> collapses;
  for (std::size_t at = 0; at < search.shortfalls().size(); ++at) {
    const Shortfall& found = search.shortfalls()[at];
    if (found.outcome == SlowOutcome::only_under_load) {
      collapses.push_back(found);
    } else {
      blames.push_back(blame_slow_links(inquiry, found, yardstick_names[at]));
    }
  }
  file_collapses(inquiry, std::move(collapses));
  file_slow_blames(inquiry, std::move(blames));
  judge_intermittence(inquiry, rates.table, search);
  if (const double noise = rates.table.noise; noise > inquiry.limits.slow_share) {
    inquiry.gaps.push_back(
        {"small shortfalls",
         fmt::format("samples scatter by {}; busy CPUs or other traffic may be the cause", percent(noise))});
  }
  rates.loaded_share = judge_paths(inquiry, rates.table, search);
  return rates;
}

}  // namespace fabric_probe
