#include "probes/sim/routes.hpp"

#include <algorithm>
#include <vector>

#include "probes/sim/dice.hpp"

namespace fabric_probe::sim {
namespace {

struct Journey {
  PortId from = 0;
  PortId to = 0;
};

Journey journey_of(const Flow& flow, Way way) {
  return way == Way::data ? Journey{flow.sender.port, flow.receiver.port}
                          : Journey{flow.receiver.port, flow.sender.port};
}

const Uplink& uplink_above(const Fabric& fabric, PortId port, int spine) {
  static constexpr Uplink healthy;
  const auto uplinks = fabric.uplinks(fabric.leaf_of(port));
  return uplinks.empty() ? healthy : uplinks[spine];
}

bool joins(const Fabric& fabric, Journey journey, int spine) {
  return !uplink_above(fabric, journey.from, spine).down && !uplink_above(fabric, journey.to, spine).down;
}

std::vector<int> spines_that_join(const Fabric& fabric, Journey journey) {
  std::vector<int> spines;
  for (int spine = 0; spine < fabric.scenario().uplinks_per_leaf; ++spine) {
    if (joins(fabric, journey, spine)) {
      spines.push_back(spine);
    }
  }
  return spines;
}

/// What faulty uplinks do to one QP's packets.
struct Crossing {
  double loss = 0;
  Micros delay{0};
};

Crossing crossing_by(const Fabric& fabric, Journey journey, int spine) {
  const Channel& up = uplink_above(fabric, journey.from, spine).tx;
  const Channel& down = uplink_above(fabric, journey.to, spine).rx;
  return {1 - (1 - up.loss) * (1 - down.loss), up.delay + down.delay};
}

Crossing crossing_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way) {
  const Journey journey = journey_of(flow, way);
  const auto chosen = spine_of(fabric, flow, queue_pair, way);
  if (!chosen) {
    return {.loss = 1};
  }
  if (!fabric.scenario().adaptive_routing) {
    return crossing_by(fabric, journey, *chosen);
  }
  const std::vector<int> spines = spines_that_join(fabric, journey);
  const double each = 1 / static_cast<double>(spines.size());
  Crossing diluted;
  for (const int spine : spines) {
    const Crossing crossing = crossing_by(fabric, journey, spine);
    diluted.loss += crossing.loss * each;
    diluted.delay += crossing.delay * each;
  }
  return diluted;
}

}  // namespace

bool crosses_spines(const Fabric& fabric, const Flow& flow) {
  return fabric.leaf_of(flow.sender.port) != fabric.leaf_of(flow.receiver.port);
}

bool meets_faulty_uplinks(const Fabric& fabric, const Flow& flow) {
  const int from = fabric.leaf_of(flow.sender.port);
  const int to = fabric.leaf_of(flow.receiver.port);
  return from != to && !(fabric.uplinks(from).empty() && fabric.uplinks(to).empty());
}

std::optional<int> spine_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way) {
  const Scenario& scenario = fabric.scenario();
  const Journey journey = journey_of(flow, way);
  const bool labelled = flow.label != 0 && scenario.link_layer == LinkLayer::ethernet;
  // Without a label the QP numbers decide, and they are new in each flow.
  const std::uint64_t entropy = (labelled ? flow.label : (flow.id + 1) << 20) + static_cast<std::uint64_t>(queue_pair);
  Dice dice = scenario.destination_routing ? Dice(scenario.hardware_seed, Draw::route, journey.to)
                                           : Dice(scenario.seed, Draw::route, journey.from, journey.to, entropy);
  // A subnet manager deals a leaf's hosts out over its spines in turn.
  const int first_choice = scenario.adaptive_routing      ? 0
                           : scenario.destination_routing ? fabric.seat_of(journey.to) % scenario.uplinks_per_leaf
                                                          : dice.below(scenario.uplinks_per_leaf);
  if (joins(fabric, journey, first_choice)) {
    return first_choice;
  }
  const std::vector<int> spines = spines_that_join(fabric, journey);
  if (spines.empty()) {
    return std::nullopt;
  }
  return scenario.adaptive_routing ? 0 : spines[dice.below(static_cast<int>(spines.size()))];
}

Width width_through(const Fabric& fabric, const Flow& flow, int spine, bool as_they_are) {
  const int pooled = fabric.scenario().adaptive_routing ? fabric.scenario().uplinks_per_leaf : 1;
  if (!meets_faulty_uplinks(fabric, flow)) {
    return {static_cast<double>(pooled), static_cast<double>(pooled)};
  }
  Width width{0, 0};
  for (int member = spine; member < spine + pooled; ++member) {
    const Uplink& up = uplink_above(fabric, flow.sender.port, member);
    const Uplink& down = uplink_above(fabric, flow.receiver.port, member);
    width.up += up.down ? 0 : as_they_are ? up.tx.share : 1;
    width.down += down.down ? 0 : as_they_are ? down.rx.share : 1;
  }
  return width;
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
    delay += 2 * per_switch + fabric.uplink_delay(fabric.leaf_of(journey.from)) +
             fabric.uplink_delay(fabric.leaf_of(journey.to));
  }
  return meets_faulty_uplinks(fabric, flow) ? delay + crossing_of(fabric, flow, flow.queue_pairs, way).delay : delay;
}

}  // namespace fabric_probe::sim
