#include "probes/sim/routes.hpp"

#include <algorithm>

namespace fabric_probe::sim {
namespace {

struct Journey {
  PortId from = 0;
  PortId to = 0;
};

struct Leaves {
  SwitchId from = 0;
  SwitchId to = 0;
};

Journey journey_of(const Flow& flow, Way way) {
  return way == Way::data ? Journey{flow.sender.port, flow.receiver.port}
                          : Journey{flow.receiver.port, flow.sender.port};
}

Leaves leaves_of(const Fabric& fabric, Journey journey) {
  return {fabric.leaf_of(journey.from), fabric.leaf_of(journey.to)};
}

bool crosses_core(const Fabric& fabric, Leaves leaves) {
  return fabric.wiring().pod_of(leaves.from) != fabric.wiring().pod_of(leaves.to);
}

bool is_labelled(const Fabric& fabric, const Flow& flow) {
  return flow.label != 0 && fabric.scenario().link_layer == LinkLayer::ethernet;
}

/// Of `count` cables from `first` on, those that routing may use.
template <typename Usable>
std::vector<int> usable_cables(int first, int count, Usable usable) {
  std::vector<int> numbers;
  for (int number = first; number < first + count; ++number) {
    if (usable(number)) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

/// What each switch on the way between two leaves may choose from.
class Choices {
 public:
  Choices(const Fabric& fabric, Leaves leaves)
      : fabric_(fabric), leaves_(leaves), parallel_(fabric.scenario().cables_per_spine) {}

  bool may_go_up(int uplink) const {
    const int plane = uplink / parallel_;
    return !fabric_.cable({leaves_.from, uplink}).down &&
           (!fabric_.has_cable_down() ||
            (!ways_down(plane).empty() && (!crosses_core(fabric_, leaves_) || !cores(plane).empty())));
  }
  bool may_cross_core(int plane, int core) const {
    return !fabric_.cable(to_core(plane, core).cable).down && !fabric_.cable(from_core(plane, core).cable).down;
  }
  bool may_go_down(int uplink) const { return !fabric_.cable({leaves_.to, uplink}).down; }

  std::vector<int> ways_up() const {
    return usable_cables(0, fabric_.scenario().uplinks_per_leaf, [&](int uplink) { return may_go_up(uplink); });
  }
  std::vector<int> cores(int plane) const {
    return usable_cables(0, fabric_.scenario().uplinks_per_spine,
                         [&](int core) { return may_cross_core(plane, core); });
  }
  std::vector<int> ways_down(int plane) const {
    return usable_cables(plane * parallel_, parallel_, [&](int uplink) { return may_go_down(uplink); });
  }

  Leg to_core(int plane, int core) const { return {{fabric_.wiring().spine_above(leaves_.from, plane), core}, true}; }
  Leg from_core(int plane, int core) const { return {{fabric_.wiring().spine_above(leaves_.to, plane), core}, false}; }

  Route route(int up, int core, int down) const {
    const Leg first{{leaves_.from, up}, true};
    const Leg last{{leaves_.to, down}, false};
    return crosses_core(fabric_, leaves_)
               ? Route{{first, to_core(up / parallel_, core), from_core(up / parallel_, core), last}, 4}
               : Route{{first, last}, 2};
  }

 private:
  const Fabric& fabric_;
  Leaves leaves_;
  int parallel_;
};

int any_of_cables(const std::vector<int>& numbers, Dice& dice) {
  return numbers[dice.below(static_cast<int>(numbers.size()))];
}

/// With a `seat`, as a subnet manager would: it deals a leaf's hosts out over the cables in turn.
std::optional<Route> choose_route(const Fabric& fabric, Leaves leaves, Dice dice, std::optional<int> seat) {
  const Scenario& scenario = fabric.scenario();
  const Choices choices(fabric, leaves);
  int up = seat ? *seat % scenario.uplinks_per_leaf : dice.below(scenario.uplinks_per_leaf);
  if (!choices.may_go_up(up)) {
    const std::vector<int> ways_up = choices.ways_up();
    if (ways_up.empty()) {
      return std::nullopt;
    }
    up = any_of_cables(ways_up, dice);
  }
  const int plane = up / scenario.cables_per_spine;
  int down = seat ? up : plane * scenario.cables_per_spine + dice.below(scenario.cables_per_spine);
  if (!choices.may_go_down(down)) {
    down = any_of_cables(choices.ways_down(plane), dice);
  }
  int core = 0;
  if (crosses_core(fabric, leaves)) {
    core =
        seat ? *seat / scenario.uplinks_per_leaf % scenario.uplinks_per_spine : dice.below(scenario.uplinks_per_spine);
    if (!choices.may_cross_core(plane, core)) {
      core = any_of_cables(choices.cores(plane), dice);
    }
  }
  return choices.route(up, core, down);
}

/// Each switch spreads the packets evenly over its choices.
std::vector<Passage> spread_passages(const Fabric& fabric, Leaves leaves) {
  const Choices choices(fabric, leaves);
  const std::vector<int> ways_up = choices.ways_up();
  std::vector<Passage> passages;
  std::vector<double> plane_shares(fabric.wiring().planes());
  for (const int up : ways_up) {
    passages.push_back({{{leaves.from, up}, true}, 1 / static_cast<double>(ways_up.size())});
    plane_shares[up / fabric.scenario().cables_per_spine] += passages.back().share;
  }
  for (int plane = 0; plane < fabric.wiring().planes(); ++plane) {
    if (plane_shares[plane] == 0) {
      continue;
    }
    const std::vector<int> cores = crosses_core(fabric, leaves) ? choices.cores(plane) : std::vector<int>{};
    for (const int core : cores) {
      const double share = plane_shares[plane] / static_cast<double>(cores.size());
      passages.insert(passages.end(), {{choices.to_core(plane, core), share}, {choices.from_core(plane, core), share}});
    }
    const std::vector<int> ways_down = choices.ways_down(plane);
    for (const int down : ways_down) {
      passages.push_back({{{leaves.to, down}, false}, plane_shares[plane] / static_cast<double>(ways_down.size())});
    }
  }
  return passages;
}

/// What faulty cables between switches do to one QP's packets.
struct Crossing {
  double loss = 0;
  Micros delay{0};
};

Crossing crossing_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way) {
  const std::vector<Passage> passages = passages_of(fabric, flow, queue_pair, way);
  Crossing crossing{.loss = passages.empty() ? 1.0 : 0.0};
  std::array<double, 4> lost_at_step{};  // a packet takes one cable at each step
  for (const auto& [leg, share] : passages) {
    const Channel& channel = fabric.channel(leg);
    lost_at_step[(fabric.wiring().is_leaf(leg.cable.lower) ? 0 : 2) + (leg.upward ? 0 : 1)] += share * channel.loss;
    crossing.delay += share * channel.delay;
  }
  for (const double lost : lost_at_step) {
    crossing.loss += (1 - crossing.loss) * lost;
  }
  return crossing;
}

}  // namespace

bool crosses_spines(const Fabric& fabric, const Flow& flow) {
  return fabric.leaf_of(flow.sender.port) != fabric.leaf_of(flow.receiver.port);
}

bool meets_faulty_uplinks(const Fabric& fabric, const Flow& flow) {
  const Leaves leaves = leaves_of(fabric, journey_of(flow, Way::data));
  return leaves.from != leaves.to && (fabric.has_faulty_uplink(leaves.from) || fabric.has_faulty_uplink(leaves.to) ||
                                      (fabric.has_faulty_core_cable() && crosses_core(fabric, leaves)));
}

Dice hash_of(const Fabric& fabric, PortId from, PortId to, std::uint32_t label, std::uint64_t queue_pair) {
  const Scenario& scenario = fabric.scenario();
  return scenario.routers.hash_queue_pair ? Dice(scenario.hardware_seed, Draw::route, from, to, label, queue_pair)
                                          : Dice(scenario.hardware_seed, Draw::route, from, to, label);
}

std::optional<Route> hashed_route(const Fabric& fabric, SwitchId from, SwitchId to, Dice hash) {
  return choose_route(fabric, {from, to}, hash, std::nullopt);
}

std::optional<Route> destination_route(const Fabric& fabric, SwitchId from, PortId to) {
  return choose_route(fabric, {from, fabric.leaf_of(to)}, Dice(fabric.scenario().hardware_seed, Draw::route, to),
                      fabric.seat_of(to));
}

std::optional<Route> route_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way) {
  const Scenario& scenario = fabric.scenario();
  const Journey journey = journey_of(flow, way);
  const Leaves leaves = leaves_of(fabric, journey);
  if (scenario.adaptive_routing) {
    const Choices choices(fabric, leaves);
    return choices.may_go_up(0) || !choices.ways_up().empty() ? std::optional{choices.route(0, 0, 0)} : std::nullopt;
  }
  if (scenario.destination_routing) {
    return destination_route(fabric, leaves.from, journey.to);
  }
  // QP numbers are new in each flow. Without a label, they decide.
  const std::uint64_t number = ((flow.id + 1) << 20) + static_cast<std::uint64_t>(queue_pair);
  const std::uint32_t label = flow.label + (flow.one_route ? 0 : queue_pair);
  return hashed_route(fabric, leaves.from, leaves.to,
                      is_labelled(fabric, flow) ? hash_of(fabric, journey.from, journey.to, label, number)
                                                : Dice(scenario.seed, Draw::route, journey.from, journey.to, number));
}

double width_of(const Fabric& fabric, Leg leg, bool as_it_is) {
  const Wiring& wiring = fabric.wiring();
  const auto width = [&](CableId cable) {
    return fabric.cable(cable).down ? 0 : as_it_is ? fabric.channel({cable, leg.upward}).share : 1;
  };
  if (!fabric.scenario().adaptive_routing) {
    return width(leg.cable);
  }
  const int pooled_switches = wiring.is_leaf(leg.cable.lower) ? 1 : wiring.planes();
  double total = 0;
  for (int plane = 0; plane < pooled_switches; ++plane) {
    const SwitchId lower = wiring.in_plane(leg.cable.lower, plane);
    if (!fabric.has_faulty_uplink(lower)) {
      total += wiring.uplink_count(lower);
      continue;
    }
    for (int number = 0; number < wiring.uplink_count(lower); ++number) {
      total += width({lower, number});
    }
  }
  return total;
}

std::vector<Passage> passages_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way) {
  if (fabric.scenario().adaptive_routing) {
    return spread_passages(fabric, leaves_of(fabric, journey_of(flow, way)));
  }
  std::vector<Passage> passages;
  if (const auto route = route_of(fabric, flow, queue_pair, way)) {
    for (const Leg leg : route->legs()) {
      passages.push_back({leg});
    }
  }
  return passages;
}

double loss_at_the_ends(const Fabric& fabric, PortId from, PortId to) {
  if (from == to) {
    return 0;
  }
  const Port& sender = fabric.port(from);
  const Port& receiver = fabric.port(to);
  return 1 - (1 - sender.tx.loss) * (1 - receiver.rx.loss) * (1 - std::max(sender.beyond.loss, receiver.beyond.loss));
}

Loss loss_of(const Fabric& fabric, const Flow& flow, Way way) {
  const Journey journey = journey_of(flow, way);
  const double at_the_ends = loss_at_the_ends(fabric, journey.from, journey.to);
  if (!meets_faulty_uplinks(fabric, flow)) {
    return {at_the_ends, at_the_ends};
  }
  Loss loss;
  for (int queue_pair = 0; queue_pair < flow.queue_pairs; ++queue_pair) {
    const double lost = 1 - (1 - at_the_ends) * (1 - crossing_of(fabric, flow, queue_pair, way).loss);
    loss.mean += lost / flow.queue_pairs;
    loss.worst = std::max(loss.worst, lost);
  }
  return loss;
}

Micros delay_of(const Fabric& fabric, const Flow& flow, Way way) {
  if (flow.loops_back()) {
    return Micros{0};
  }
  const Journey journey = journey_of(flow, way);
  const Port& from = fabric.port(journey.from);
  const Port& to = fabric.port(journey.to);
  const Micros per_switch = fabric.scenario().switch_latency;
  Micros delay = per_switch + from.tx.delay + to.rx.delay + std::max(from.beyond.delay, to.beyond.delay);
  if (crosses_spines(fabric, flow)) {
    const Leaves leaves = leaves_of(fabric, journey);
    delay += (crosses_core(fabric, leaves) ? 4 : 2) * per_switch + fabric.uplink_delay(leaves.from) +
             fabric.uplink_delay(leaves.to);
  }
  // It takes the label of the first data QP. Where QP numbers decide, it has a route of its own.
  const int signal_queue_pair =
      is_labelled(fabric, flow) && !fabric.scenario().routers.hash_queue_pair ? 0 : flow.queue_pairs;
  return meets_faulty_uplinks(fabric, flow) ? delay + crossing_of(fabric, flow, signal_queue_pair, way).delay : delay;
}

}  // namespace fabric_probe::sim
