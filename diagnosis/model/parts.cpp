#include "diagnosis/model/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

namespace fabric_probe {

PartGraph::PartGraph(std::span<const LinkPlace> links, std::vector<FlowEndpoint> gpus)
    : sets_of_link_(links.size()), gpus_(std::move(gpus)), every_end_(end_count()) {
  std::iota(every_end_.begin(), every_end_.end(), 0);
  std::unordered_map<NodeIndex, SetIndex> nodes;
  std::unordered_map<int, SetIndex> rails;
  std::unordered_map<std::string_view, SetIndex> leaves;
  std::map<std::pair<std::string_view, int>, SetIndex> leaves_by_rail;
  for (LinkIndex link = 0; link < links.size(); ++link) {
    const auto join = [&](auto& known, const auto& key, PartKind kind, const auto& make_name) {
      const auto [found, is_new] = known.try_emplace(key, no_set);
      if (is_new) {
        found->second = add_group({kind, std::string(make_name())});
      }
      groups_[found->second - end_count()].ends.push_back(link);
      return found->second;
    };
    const LinkPlace& place = links[link];
    LinkSets& sets = sets_of_link_[link];
    sets.node = join(nodes, place.node, PartKind::node, [&] { return place.host; });
    sets.rail = join(rails, place.rail, PartKind::rail, [&] { return fmt::format("rail {}", place.rail); });
    if (!place.leaf.empty()) {
      sets.leaf = sets.behind_uplinks = join(leaves, place.leaf, PartKind::leaf, [&] { return place.leaf; });
    }
    if (place.leaf_is_of_host) {
      join(leaves_by_rail, std::pair(place.leaf, place.rail), PartKind::leaf,
           [&] { return fmt::format("{} (rail {})", place.leaf, place.rail); });
    }
  }
  node_count_ = nodes.size();
  if (!links.empty()) {
    const SetIndex fabric =
        add_group({PartKind::fabric, "", {every_end_.begin(), every_end_.begin() + std::ssize(links)}});
    all_rails_ = rails.size() > 1 ? fabric : no_set;
  }
  add_gpu_groups();
}

void PartGraph::add_gpu_groups() {
  std::map<SetIndex, std::vector<EndIndex>> behind;
  const std::span all = std::span(every_end_).subspan(link_count());
  for (const EndIndex gpu : all) {
    behind[node_of(gpu)].push_back(gpu);
    behind[rail_of(gpu)].push_back(gpu);
  }
  for (auto& [set, gpus] : behind) {
    add_group({group(set).kind, group(set).name, std::move(gpus)});
  }
  if (!all.empty()) {
    add_group({PartKind::fabric, "", {all.begin(), all.end()}});
  }
}

SetIndex PartGraph::add_group(Group group) {
  groups_.push_back(std::move(group));
  return static_cast<SetIndex>(set_count() - 1);
}

void PartGraph::set_wiring(const Wiring& wiring) {
  wiring_ = &wiring;
  for (RouterIndex router = 0; router < wiring.routers().count(); ++router) {
    const auto links = wiring.links_on(router);
    const std::string_view address = wiring.routers().label_of(router);
    if (!links.empty() && leaf_of(links.front()) == no_set && !address.empty()) {
      const SetIndex set = add_group({PartKind::uplinks, std::string(address), {links.begin(), links.end()}});
      for (const LinkIndex link : links) {
        sets_of_link_[link].behind_uplinks = set;
      }
    }
  }
}

const Wiring& PartGraph::wiring() const {
  static const Wiring unknown;
  return wiring_ != nullptr ? *wiring_ : unknown;
}

Part PartGraph::part_of_hop(HopIndex hop) const {
  const LinkIndex sender = wiring().route(wiring().routes_across(hop).front()).sender;
  return {.kind = PartKind::hop, .set = rail_of(sender), .hop = hop};
}

std::span<const EndIndex> PartGraph::ends_of(SetIndex set) const {
  return set < end_count() ? std::span(every_end_).subspan(set, 1) : std::span(group(set).ends);
}

std::optional<EndIndex> PartGraph::end_of(const FlowEndpoint& endpoint) const {
  if (!endpoint.gpu) {
    return endpoint.link;
  }
  for (auto gpu = std::ranges::lower_bound(gpus_, endpoint.link, {}, &FlowEndpoint::link);
       gpu != gpus_.end() && gpu->link == endpoint.link; ++gpu) {
    if (gpu->gpu == endpoint.gpu) {
      return static_cast<EndIndex>(link_count() + (gpu - gpus_.begin()));
    }
  }
  return std::nullopt;
}

bool PartGraph::holds(SetIndex set, EndIndex end) const {
  const auto ends = ends_of(set);
  return std::ranges::binary_search(ends, is_gpu(ends.front()) ? end : link_of(end));
}

bool PartGraph::crosses(const Route& route, const Part& part, Direction direction) const {
  if (part.kind == PartKind::spines) {
    return (part.set == all_rails_ || rail_of(route.ends[0]) == part.set) &&
           !share_a_leaf(route.ends[0], route.ends[1]);
  }
  return std::ranges::any_of(both_roles, [&](FlowRole role) {
    if (!includes(direction, role) || !holds(part.set, route.end(role))) {
      return false;
    }
    const EndIndex other = route.end(opposite(role));
    return !is_stretch(part.kind) || (part.far_set == no_set ? !holds(part.set, other) : holds(part.far_set, other));
  });
}

std::vector<Part> PartGraph::stretches_of(const Route& route) const {
  const auto between = [](PartKind kind, SetIndex a, SetIndex b) { return Part{kind, std::min(a, b), std::max(a, b)}; };
  const auto [from, to] = route.ends;
  if (link_of(from) == link_of(to)) {
    return {};
  }
  std::vector<Part> parts{between(PartKind::link_pair, link_of(from), link_of(to))};
  if (ends_of(node_of(from)).size() > 1) {
    parts.push_back(between(PartKind::node_pair, node_of(from), node_of(to)));
  }
  if (share_a_leaf(from, to)) {
    return parts;
  }
  for (const EndIndex end : route.ends) {
    if (behind_uplinks_of(end) != no_set && behind_uplinks_of(from) != behind_uplinks_of(to)) {
      parts.push_back({PartKind::uplinks, behind_uplinks_of(end)});
    }
  }
  if (leaf_of(from) != no_set && leaf_of(to) != no_set) {
    parts.push_back(between(PartKind::leaf_pair, leaf_of(from), leaf_of(to)));
  }
  parts.push_back({PartKind::spines, rail_of(from)});
  if (all_rails_ != no_set) {
    parts.push_back({PartKind::spines, all_rails_});
  }
  return parts;
}

}  // namespace fabric_probe
