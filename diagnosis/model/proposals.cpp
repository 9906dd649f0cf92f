#include "diagnosis/model/proposals.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace fabric_probe {
namespace {

constexpr std::size_t fewest_links_of_a_switch = 3;

using LinkSets = std::set<std::vector<EndIndex>>;

void propose(std::vector<EndIndex> links, LinkSets& proposed) {
  if (links.size() >= fewest_links_of_a_switch) {
    std::ranges::sort(links);
    proposed.insert(std::move(links));
  }
}

struct HarmedLink {
  double harm = 0;
  LinkIndex link = 0;
};

void propose_alike(const Evidence& evidence, std::vector<HarmedLink> harmed, std::size_t harmed_in_fabric,
                   bool has_other_rails, LinkSets& proposed) {
  // Among many unrelated faults, some are alike or share a rail by chance.
  const auto propose_if_most = [&](std::vector<EndIndex> links) {
    if (links.size() * 3 > harmed_in_fabric * 2) {
      propose(std::move(links), proposed);
    }
  };
  if (has_other_rails) {
    std::vector<EndIndex> all;
    for (const HarmedLink& each : harmed) {
      if (evidence.is_harmed(each.link, FlowRole::sender) && evidence.is_harmed(each.link, FlowRole::receiver)) {
        all.push_back(each.link);
      }
    }
    propose_if_most(std::move(all));
  }
  std::ranges::sort(harmed, {}, &HarmedLink::harm);
  for (std::size_t first = 0; first < harmed.size();) {
    const double most_harm = evidence.symptom.stands_out_from(harmed[first].harm, false);
    std::vector<EndIndex> alike;
    for (; first < harmed.size() && harmed[first].harm <= most_harm; ++first) {
      alike.push_back(harmed[first].link);
    }
    propose_if_most(std::move(alike));
  }
}

/// The side of each link of a rail, moved until its good flows stay within a side and its bad ones cross.
std::vector<EndIndex> grow_side(const Evidence& evidence, std::span<const EndIndex> rail, LinkIndex seed,
                                const Unexplained& unexplained) {
  constexpr int sweeps = 3;
  const PartGraph& graph = evidence.graph;
  std::vector<bool> inside(graph.link_count());
  inside[seed] = true;
  for (const SampleIndex index : evidence.samples_at(seed)) {
    if (const Sample& seen = evidence.sample(index); !evidence.is_gross(seen)) {
      inside[graph.link_of(evidence.partner_in(seen, seed))] = true;
    }
  }
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (const LinkIndex link : rail) {
      int votes = 0;
      for (const SampleIndex index : evidence.samples_at(link)) {
        const Sample& seen = evidence.sample(index);
        if (const bool is_bad = evidence.is_gross(seen); !is_bad || unexplained(index) > 0) {
          votes += inside[graph.link_of(evidence.partner_in(seen, link))] == is_bad ? -1 : 1;
        }
      }
      inside[link] = votes == 0 ? inside[link] : votes > 0;
    }
  }
  std::vector<EndIndex> side;
  std::ranges::copy_if(rail, std::back_inserter(side), [&](LinkIndex link) { return inside[link]; });
  return side;
}

}  // namespace

std::vector<Group> propose_switches(const Evidence& evidence, RailOrder rails) {
  LinkSets proposed;
  for (const FlowRole role : both_roles) {
    std::vector<std::vector<HarmedLink>> harmed(rails.size());
    std::size_t harmed_in_fabric = 0;
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      std::vector<EndIndex> run;
      for (const LinkIndex link : rails[rail]) {
        const EndState state = evidence.state(link, direction_of(role));
        if (evidence.graph.leaf_of(link) == no_set && evidence.is_harmed(link, state)) {
          run.push_back(link);
          if (state.steady_harm >= evidence.symptom.links.one) {
            harmed[rail].push_back({state.level.harm, link});
            ++harmed_in_fabric;
          }
        } else if (state.is_judged()) {
          propose(std::exchange(run, {}), proposed);
        }
      }
      propose(std::move(run), proposed);
    }
    for (std::vector<HarmedLink>& links : harmed) {
      propose_alike(evidence, std::move(links), harmed_in_fabric, rails.size() > 1, proposed);
    }
  }
  std::vector<Group> groups;
  for (const std::vector<EndIndex>& links : proposed) {
    groups.push_back({PartKind::leaf, "", links});
  }
  return groups;
}

std::vector<Group> propose_divides(const Evidence& evidence, SetIndex rail, const Unexplained& unexplained) {
  constexpr std::size_t most_seeds = 4;
  const auto links = evidence.graph.ends_of(rail);
  std::vector<std::pair<std::ptrdiff_t, LinkIndex>> seeds;
  for (const LinkIndex link : links) {
    const auto bad = std::ranges::count_if(evidence.samples_at(link), [&](SampleIndex index) {
      const Sample& seen = evidence.sample(index);
      return evidence.is_gross(seen) && seen.contention != Contention::observed && unexplained(index) > 0;
    });
    if (bad > 1) {
      seeds.emplace_back(-bad, link);
    }
  }
  std::ranges::sort(seeds);
  std::vector<Group> groups;
  std::size_t tried = 0;
  for (const auto& seed : seeds) {
    const auto holds_seed = [&](const Group& group) { return std::ranges::binary_search(group.ends, seed.second); };
    if (std::ranges::none_of(groups, holds_seed) && tried++ < most_seeds) {
      std::vector<EndIndex> side = grow_side(evidence, links, seed.second, unexplained);
      if (side.size() >= 2 && side.size() + 2 <= links.size()) {
        groups.push_back({PartKind::divide, "", std::move(side)});
      }
    }
  }
  return groups;
}

}  // namespace fabric_probe
