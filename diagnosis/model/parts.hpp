#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnosis/routes/wiring.hpp"
#include "record/flow.hpp"
#include "record/result.hpp"

// The parts of a fabric that can take the blame, and which of them a flow crosses.

namespace fabric_probe {

/// An end is a link with the memory behind it. A link's own index stands for its host memory, and the GPUs follow.
using EndIndex = std::uint32_t;
/// One end, or a group of ends. The groups are numbered after the ends.
using SetIndex = std::uint32_t;
inline constexpr SetIndex no_set = std::numeric_limits<SetIndex>::max();

/// Of two parts that explain the flows equally well, the earlier kind is named and the other is its rival.
enum class PartKind : std::uint8_t {
  // Every flow of their ends crosses these.
  gpu_path,
  host_link,
  node,
  fabric,
  peers,  // links of one model and speed
  rail,
  leaf,
  software,  // nodes that share firmware, driver and kernel versions which most others lack
  // The stretch of a route between the two hosts' cables. A fault there may harm only some of its flows.
  hop,  // a cable or switch that traces show
  link_pair,
  node_pair,
  leaf_pair,
  uplinks,
  divide,  // between a group that no map names and the rest of its rail
  spines   // of one rail, or of the whole fabric
};

constexpr bool is_in_a_host(PartKind kind) {
  return kind <= PartKind::node;
}
constexpr bool is_one_end(PartKind kind) {
  return kind <= PartKind::host_link;
}
constexpr bool is_stretch(PartKind kind) {
  return kind >= PartKind::hop;
}

struct Part {
  PartKind kind = PartKind::host_link;
  SetIndex set = no_set;
  SetIndex far_set = no_set;  // the other side of a pair
  HopIndex hop = no_hop;

  friend auto operator<=>(const Part&, const Part&) = default;
};

/// The two ends of a flow, by FlowRole.
struct Route {
  std::array<EndIndex, 2> ends{};

  EndIndex end(FlowRole role) const { return role == FlowRole::sender ? ends[0] : ends[1]; }
  friend auto operator<=>(const Route&, const Route&) = default;
};

inline constexpr std::array both_roles{FlowRole::sender, FlowRole::receiver};

constexpr FlowRole opposite(FlowRole role) {
  return role == FlowRole::sender ? FlowRole::receiver : FlowRole::sender;
}
constexpr Direction direction_of(FlowRole role) {
  return role == FlowRole::sender ? Direction::tx : Direction::rx;
}
constexpr bool includes(Direction direction, FlowRole role) {
  return direction == Direction::both || direction == direction_of(role);
}

struct LinkPlace {
  std::string_view host;
  NodeIndex node = 0;
  int rail = 0;
  std::string_view leaf;         // empty where no map names it
  bool leaf_is_of_host = false;  // a map of whole hosts, where one name may stand for a leaf on each rail
};

struct Group {
  PartKind kind = PartKind::fabric;
  std::string name;            // empty for the fabric, and for a group proposed from the data
  std::vector<EndIndex> ends;  // in order; all links or all GPUs
};

class PartGraph {
 public:
  /// Makes the groups of links and of GPUs on each node, leaf and rail, and in the fabric. `gpus` are in link order.
  explicit PartGraph(std::span<const LinkPlace> links, std::vector<FlowEndpoint> gpus = {});

  SetIndex add_group(Group group);
  /// Where no map names a link's leaf, the traces may still show which links share its uplinks.
  void set_wiring(const Wiring& wiring);
  const Wiring& wiring() const;

  std::size_t link_count() const { return sets_of_link_.size(); }
  std::size_t node_count() const { return node_count_; }
  std::size_t end_count() const { return link_count() + gpus_.size(); }
  std::size_t set_count() const { return end_count() + groups_.size(); }
  const Group& group(SetIndex set) const { return groups_[set - end_count()]; }
  std::span<const EndIndex> ends_of(SetIndex set) const;

  bool is_gpu(EndIndex end) const { return end >= link_count(); }
  bool is_of_gpus(const Part& part) const { return is_gpu(ends_of(part.set).front()); }
  LinkIndex link_of(EndIndex end) const { return is_gpu(end) ? gpus_[end - link_count()].link : end; }
  FlowEndpoint endpoint(EndIndex end) const { return is_gpu(end) ? gpus_[end - link_count()] : FlowEndpoint{end}; }
  /// Absent for a GPU that the graph was not given.
  std::optional<EndIndex> end_of(const FlowEndpoint& endpoint) const;
  Part part_of(EndIndex end) const { return {is_gpu(end) ? PartKind::gpu_path : PartKind::host_link, end}; }

  SetIndex node_of(EndIndex end) const { return sets_of_link_[link_of(end)].node; }
  SetIndex rail_of(EndIndex end) const { return sets_of_link_[link_of(end)].rail; }
  /// `no_set` where no map names it.
  SetIndex leaf_of(EndIndex end) const { return sets_of_link_[link_of(end)].leaf; }
  /// The links behind the same uplinks: its leaf, or else those whose traces begin at the same router.
  SetIndex behind_uplinks_of(EndIndex end) const { return sets_of_link_[link_of(end)].behind_uplinks; }
  Part part_of_hop(HopIndex hop) const;
  bool share_a_leaf(EndIndex a, EndIndex b) const { return leaf_of(a) != no_set && leaf_of(a) == leaf_of(b); }

  /// A set of links also holds the GPUs behind them.
  bool holds(SetIndex set, EndIndex end) const;
  /// `direction` is as the part's own `set` sees it.
  bool crosses(const Route& route, const Part& part, Direction direction) const;
  /// The stretches that a route crosses, apart from hops and divides.
  std::vector<Part> stretches_of(const Route& route) const;

 private:
  struct LinkSets {
    SetIndex node = no_set;
    SetIndex leaf = no_set;
    SetIndex behind_uplinks = no_set;
    SetIndex rail = no_set;
  };

  void add_gpu_groups();

  std::vector<LinkSets> sets_of_link_;
  std::vector<FlowEndpoint> gpus_;
  std::vector<EndIndex> every_end_;
  std::vector<Group> groups_;
  const Wiring* wiring_ = nullptr;
  std::size_t node_count_ = 0;
  SetIndex all_rails_ = no_set;  // where there are several
};

}  // namespace fabric_probe
