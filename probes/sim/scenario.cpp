#include "probes/sim/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "probes/sim/dice.hpp"
#include "probes/sim/fault_kinds.hpp"
#include "probes/sim/scenario_fields.hpp"
#include "probes/sim/wiring.hpp"
#include "support/text.hpp"

namespace fabric_probe::sim {
namespace {

constexpr int most_nodes = 32768;
constexpr int most_rails = 16;
constexpr int most_links = 262144;
constexpr int most_leaf_ports = 1024;
constexpr int most_seats = 65536;
constexpr std::int64_t most_uplinks_under_spines = 1 << 20;
constexpr std::size_t longest_setting = 256;
constexpr std::string_view place_fields = "link host switch rail uplink spine";

std::string in_quotes(std::string_view text) {
  return '"' + printable(text.substr(0, 60)) + '"';
}

int count_field(const Fields& fields, const std::string& key, int lowest, int highest, int fallback) {
  return static_cast<int>(fields.whole(key, lowest, highest).value_or(fallback));
}

/// One of a blank-separated list of words, in any letter case.
std::optional<std::string> word_field(const Fields& fields, const std::string& key, std::string_view words) {
  const auto text = fields.text(key);
  if (!text) {
    return std::nullopt;
  }
  std::string word = to_lower(trim(*text));
  if (!lists(words, word)) {
    fields.refuse(key, fmt::format("unknown {} {}; use one of {}", key, in_quotes(*text), with_commas(words)));
  }
  return word;
}

Untidiness read_untidiness(const Fields& fields) {
  Untidiness untidy;
  untidy.link_spread = fields.number("link_spread", 0, 0.5).value_or(0);
  untidy.gpu_spread = fields.number("gpu_spread", 0, 0.5).value_or(0);
  untidy.socket_spread = fields.number("socket_spread", 0, 0.5).value_or(0);
  untidy.latency_spread = Micros{fields.number("latency_spread_us", 0, 100).value_or(0)};
  untidy.background_loss = fields.number("background_loss", 0, 0.01).value_or(0);
  untidy.congestion_ticks = fields.number("congestion_ticks", 0, 0.1).value_or(0);
  untidy.bursts_per_s = fields.number("bursts_per_s", 0, 100).value_or(0);
  untidy.burst_packets = fields.number("burst_packets", 1, 1e4).value_or(untidy.burst_packets);
  untidy.noise_shrinks = fields.flag("noise_shrinks").value_or(false);
  return untidy;
}

void read_switches(const Fields& fields, Scenario& scenario) {
  scenario.nodes_per_leaf = count_field(fields, "nodes_per_leaf", 1, most_nodes, scenario.nodes_per_leaf);
  const int fewest_leaves = (scenario.nodes + scenario.nodes_per_leaf - 1) / scenario.nodes_per_leaf;
  const int most_leaves = std::min(most_seats / scenario.nodes_per_leaf, most_links / scenario.rails);
  scenario.leaves_per_rail = count_field(fields, "leaves_per_rail", fewest_leaves, most_leaves, fewest_leaves);
  scenario.scattered = fields.flag("scattered").value_or(false);
  scenario.uplinks_per_leaf =
      count_field(fields, "uplinks_per_leaf", 1, most_leaf_ports, std::min(scenario.nodes_per_leaf, most_leaf_ports));
  const bool roce = scenario.link_layer == LinkLayer::ethernet;
  scenario.switch_latency = Micros{fields.number("switch_latency_us", 0, 100).value_or(roce ? 0.7 : 0.3)};
  scenario.adaptive_routing = fields.flag("adaptive_routing").value_or(false);
  scenario.destination_routing = fields.flag("destination_routing").value_or(false);
  if (scenario.adaptive_routing && scenario.destination_routing) {
    fields.refuse("destination_routing", R"(choose one of "adaptive_routing" and "destination_routing")");
  }
}

void read_upper_tiers(const Fields& fields, Scenario& scenario) {
  scenario.cables_per_spine = count_field(fields, "cables_per_spine", 1, scenario.uplinks_per_leaf, 1);
  if (scenario.uplinks_per_leaf % scenario.cables_per_spine != 0) {
    fields.refuse("cables_per_spine",
                  fmt::format(R"("cables_per_spine" must divide the {} uplinks of a leaf)", scenario.uplinks_per_leaf));
  }
  if (!fields.has("leaves_per_pod")) {
    if (fields.has("uplinks_per_spine")) {
      fields.refuse("uplinks_per_spine", R"("uplinks_per_spine" needs "leaves_per_pod")");
    }
    return;
  }
  scenario.leaves_per_pod = count_field(fields, "leaves_per_pod", 1, scenario.leaves_per_rail, 1);
  const int rails_per_spine = scenario.isolated_rails ? 1 : scenario.rails;
  const int ports_to_leaves = rails_per_spine * *scenario.leaves_per_pod * scenario.cables_per_spine;
  scenario.uplinks_per_spine =
      count_field(fields, "uplinks_per_spine", 1, most_leaf_ports, std::min(ports_to_leaves, most_leaf_ports));
  if (std::int64_t{scenario.rails / rails_per_spine} * scenario.pods() * scenario.spines_per_pod() *
          scenario.uplinks_per_spine >
      most_uplinks_under_spines) {
    fields.refuse("leaves_per_pod", fmt::format("a core is limited to {} cables", most_uplinks_under_spines));
  }
}

void read_routers(const Fields& fields, Scenario& scenario) {
  for (const char* key :
       {"silent_routers", "unnumbered", "port_names", "answer_from_exit", "hash_queue_pair", "spraying"}) {
    if (fields.has(key) && scenario.link_layer != LinkLayer::ethernet) {
      fields.refuse(key, fmt::format(R"("{}" needs "network": "roce")", key));
    }
  }
  scenario.routers = {
      .silent = *enum_named<SilentRouters>(word_field(fields, "silent_routers", "none spines all").value_or("none")),
      .unnumbered = fields.flag("unnumbered").value_or(false),
      .name_ports = fields.flag("port_names").value_or(false),
      .answer_from_exit = fields.flag("answer_from_exit").value_or(false),
      .hash_queue_pair = fields.flag("hash_queue_pair").value_or(false),
      .spray = fields.flag("spraying").value_or(false)};
  if (scenario.routers.spray && scenario.destination_routing) {
    fields.refuse("spraying", R"(choose one of "spraying" and "destination_routing")");
  }
  scenario.adaptive_routing |= scenario.routers.spray;
}

Scenario read_cluster(const Fields& fields) {
  fields.allow_only(
      "description machine nodes rails link_gbps nodes_per_leaf uplinks_per_leaf noise seed network storage_ports gpus "
      "root vm "
      "heavy_tail fabric_map adaptive_routing isolated_rails subnet_per_rail shared_pcie_uplink leaves_per_rail "
      "scattered cables_per_spine leaves_per_pod uplinks_per_spine silent_routers unnumbered port_names "
      "answer_from_exit hash_queue_pair spraying "
      "destination_routing switch_latency_us hardware_seed link_spread gpu_spread socket_spread latency_spread_us "
      "background_loss congestion_ticks bursts_per_s burst_packets noise_shrinks faults",
      "a scenario");
  fields.text("description");
  Scenario scenario;
  scenario.machine = *enum_named<MachineType>(word_field(fields, "machine", "h100 b300 gb300").value_or("h100"));
  if (scenario.machine != MachineType::h100) {
    scenario.link_rate = {800};
  }
  scenario.nodes = count_field(fields, "nodes", 1, most_nodes, scenario.nodes);
  scenario.rails = count_field(fields, "rails", 1, most_rails, scenario.rails);
  if (scenario.nodes * scenario.rails > most_links) {
    fields.refuse("nodes", fmt::format("nodes times rails is more than the limit of {} links", most_links));
  }
  scenario.link_rate = {fields.number("link_gbps", 1, 800).value_or(scenario.link_rate.value)};
  scenario.noise = fields.number("noise", 0, 0.2).value_or(scenario.noise);
  scenario.untidy = read_untidiness(fields);
  constexpr std::uint64_t largest_seed = std::numeric_limits<std::uint64_t>::max();
  scenario.seed = fields.whole("seed", 0, largest_seed).value_or(scenario.seed);
  scenario.hardware_seed = fields.whole("hardware_seed", 0, largest_seed).value_or(scenario.seed);
  if (word_field(fields, "network", "infiniband roce") == "roce") {
    scenario.link_layer = LinkLayer::ethernet;
  }
  read_switches(fields, scenario);
  scenario.storage_ports = count_field(fields, "storage_ports", 0, 4, 0);
  scenario.gpus = fields.flag("gpus").value_or(true);
  scenario.root = fields.flag("root").value_or(false);
  scenario.virtual_machines = fields.flag("vm").value_or(false);
  scenario.heavy_tail = fields.flag("heavy_tail").value_or(scenario.virtual_machines);
  scenario.fabric_map = fields.flag("fabric_map").value_or(true);
  scenario.isolated_rails = fields.flag("isolated_rails").value_or(false);
  scenario.subnet_per_rail = fields.flag("subnet_per_rail").value_or(scenario.isolated_rails);
  scenario.shared_pcie_uplink = fields.flag("shared_pcie_uplink").value_or(false);
  read_upper_tiers(fields, scenario);
  read_routers(fields, scenario);
  return scenario;
}

/// The number after `prefix`, where it is below `count`.
std::optional<int> numbered(std::string_view text, std::string_view prefix, int count) {
  const auto number = text.starts_with(prefix) ? parse_unsigned(text.substr(prefix.size())) : std::nullopt;
  return number && *number < static_cast<std::uint64_t>(count) ? std::optional{static_cast<int>(*number)}
                                                               : std::nullopt;
}

/// "leaf3-0".
std::optional<Place> leaf_named(std::string_view text, const Scenario& scenario) {
  const auto pieces = split(text, '-');
  if (pieces.size() != 2) {
    return std::nullopt;
  }
  const Place place{.rail = numbered(pieces[0], "leaf", scenario.rails),
                    .leaf = numbered(pieces[1], "", scenario.leaves_per_rail)};
  return place.rail && place.leaf ? std::optional{place} : std::nullopt;
}

/// "spine2", or "spine3-2" where each rail has its own. With three tiers, "pod1-" comes first.
std::optional<Place> spine_named(std::string_view text, const Scenario& scenario) {
  Place place;
  if (scenario.pods() > 1) {
    const std::size_t dash = text.find('-');
    place.pod = numbered(text.substr(0, dash), "pod", scenario.pods());
    text = place.pod && dash != std::string_view::npos ? text.substr(dash + 1) : "";
  }
  if (!scenario.isolated_rails) {
    place.spine = numbered(text, "spine", scenario.spines_per_pod());
  } else if (const auto pieces = split(text, '-'); pieces.size() == 2) {
    place.rail = numbered(pieces[0], "spine", scenario.rails);
    place.spine = place.rail ? numbered(pieces[1], "", scenario.spines_per_pod()) : std::nullopt;
  }
  return place.spine ? std::optional{place} : std::nullopt;
}

/// "leaf3-0/2", or "pod1-spine2/5".
std::optional<Place> uplink_named(std::string_view text, const Scenario& scenario) {
  const auto pieces = split(text, '/');
  if (pieces.size() != 2) {
    return std::nullopt;
  }
  auto place = leaf_named(pieces[0], scenario);
  if (place) {
    place->uplink = numbered(pieces[1], "", scenario.uplinks_per_leaf);
    place->spine = place->uplink.value_or(0) / scenario.cables_per_spine;
  } else if (place = spine_named(pieces[0], scenario); place && place->pod) {
    place->uplink = numbered(pieces[1], "", scenario.uplinks_per_spine);
  }
  return place && place->uplink ? place : std::nullopt;
}

/// Reads the field `key` as a place of the given sort, which is one of `place_fields`.
Place read_place(const Fields& fields, const std::string& key, std::string_view sort, const Scenario& scenario) {
  if (sort == "rail") {
    return {.rail = count_field(fields, key, 0, scenario.rails - 1, 0)};
  }
  const std::string text = to_lower(trim(*fields.text(key)));
  const std::string last_leaf = leaf_name(scenario.rails - 1, scenario.leaves_per_rail - 1);
  const Wiring wiring(scenario);
  const std::string first_spine = wiring.name_of(wiring.spine_at(0, 0, 0));
  const std::string last_spine =
      wiring.name_of(wiring.spine_at(scenario.rails - 1, scenario.pods() - 1, scenario.spines_per_pod() - 1));
  const std::string last_host = host_name(scenario.nodes - 1);
  std::string known;
  if (sort == "host") {
    if (const auto node = numbered(text, "n", scenario.nodes)) {
      return {.node = node};
    }
    known = "n0 to " + last_host;
  } else if (sort == "link") {
    if (const auto pieces = split(text, ':'); pieces.size() == 3 && pieces[2] == "1") {
      const Place place{numbered(pieces[0], "n", scenario.nodes), numbered(pieces[1], "mlx5_", scenario.rails)};
      if (place.node && place.rail) {
        return place;
      }
    }
    known = fmt::format("n0:mlx5_0:1 to {}:{}:1", last_host, device_name(scenario.rails - 1));
  } else if (sort == "uplink") {
    if (const auto place = uplink_named(text, scenario)) {
      return *place;
    }
    known = fmt::format("leaf0-0/0 to {}/{}", last_leaf, scenario.uplinks_per_leaf - 1);
    if (scenario.pods() > 1) {
      known += fmt::format(", and {}/0 to {}/{}", first_spine, last_spine, scenario.uplinks_per_spine - 1);
    }
  } else if (sort == "spine") {
    if (std::int64_t{scenario.rails} * scenario.leaves_per_rail * scenario.uplinks_per_leaf >
        most_uplinks_under_spines) {
      fields.refuse(key, fmt::format("a spine's fault is limited to fabrics of {} uplinks", most_uplinks_under_spines));
    }
    if (const auto place = spine_named(text, scenario)) {
      return *place;
    }
    known = first_spine + " to " + last_spine;
  } else {
    if (const auto place = leaf_named(text, scenario)) {
      return *place;
    }
    known = "leaf0-0 to " + last_leaf;
  }
  fields.refuse(key, fmt::format("there is no {} {}; this scenario has {}", sort, in_quotes(text), known));
}

const FaultKind& read_kind(const Fields& fields) {
  std::string names;
  for (const FaultKind& kind : fault_kinds()) {
    names.append(kind.name).append(" ");
  }
  const auto name = word_field(fields, "kind", names);
  if (!name) {
    fields.refuse("kind", R"(a fault needs a "kind")");
  }
  return *std::ranges::find(fault_kinds(), *name, &FaultKind::name);
}

void require_field(const Fields& fields, const FaultKind& kind, const std::string& key) {
  if (!fields.has(key)) {
    fields.refuse(key, fmt::format(R"(kind "{}" needs a "{}")", kind.name, key));
  }
}

void read_places(const Fields& fields, const Scenario& scenario, Fault& fault) {
  const FaultKind& kind = *fault.kind;
  std::string sort;
  for (const std::string_view field : split(place_fields, ' ')) {
    if (const std::string key(field); fields.has(key)) {
      if (!sort.empty()) {
        fields.refuse(key, fmt::format(R"(a fault has one place, not both "{}" and "{}")", sort, key));
      }
      sort = key;
    }
  }
  // A forgotten place must not silently become a fault everywhere.
  const bool everywhere = fields.flag("all").value_or(kind.places == "all");
  if (everywhere == !sort.empty()) {
    fields.refuse("all",
                  fmt::format(R"(kind "{}" needs exactly one place, out of: {})", kind.name, with_commas(kind.places)));
  }
  if (!everywhere) {
    fault.place = read_place(fields, sort, sort, scenario);
  }
  if (lists(kind.extras, "with")) {
    require_field(fields, kind, "with");
    fault.with = read_place(fields, "with", sort, scenario);
    if (fault.with.node == fault.place.node && fault.with.rail == fault.place.rail &&
        fault.with.leaf == fault.place.leaf) {
      fields.refuse("with", fmt::format(R"("with" must name another {})", sort));
    }
    if (kind.name == "swap" && fault.with.node != fault.place.node) {
      fields.refuse("with", "swapped cables must be on one host");
    }
  }
}

double read_value(const Fields& fields, const FaultKind& kind) {
  const ValueRange& range = *kind.value;
  if (range.fallback && !fields.has("value")) {
    return *range.fallback;
  }
  require_field(fields, kind, "value");
  if (range.whole) {
    return static_cast<double>(
        *fields.whole("value", static_cast<std::uint64_t>(range.lowest), static_cast<std::uint64_t>(range.highest)));
  }
  return *fields.number("value", range.lowest, range.highest);
}

std::string read_setting(const Fields& fields, const FaultKind& kind, const std::string& key) {
  if (!lists(kind.extras, key)) {
    return {};
  }
  require_field(fields, kind, key);
  std::string text = kind.names.empty() ? *fields.text(key) : *word_field(fields, key, kind.names);
  if (text.size() > longest_setting) {
    fields.refuse(key, fmt::format(R"("{}" is longer than the limit of {} characters)", key, longest_setting));
  }
  return text;
}

Fault read_fault(const Fields& fields, const Scenario& scenario) {
  const FaultKind& kind = read_kind(fields);
  const bool keeps_own_time = lists(kind.extras, "at");
  fields.allow_only(fmt::format("kind {} {} {} {}", kind.places, kind.extras, kind.value ? "value" : "",
                                keeps_own_time || precedes_the_run(kind) ? "" : "at"),
                    fmt::format(R"(kind "{}")", kind.name));
  if (kind.roce_only && scenario.link_layer != LinkLayer::ethernet) {
    fields.refuse("kind", fmt::format(R"(kind "{}" needs "network": "roce")", kind.name));
  }
  Fault fault{.kind = &kind};
  read_places(fields, scenario, fault);
  fault.value = kind.value ? read_value(fields, kind) : 0;
  fault.direction = *enum_named<Direction>(word_field(fields, "direction", "tx rx both").value_or("both"));
  fault.hop = *enum_named<Hop>(word_field(fields, "hop", "adapter gpu uplink").value_or("uplink"));
  fault.at = Seconds{fields.number("at", 0, 1e6).value_or(0)};
  fault.late = fields.has("at") && !keeps_own_time;
  fault.uneven = fields.number("uneven", 0, 1).value_or(fault.uneven);
  fault.reach = fields.number("reach", 0, 1).value_or(fault.reach);
  fault.earlier = fields.flag("earlier").value_or(false);
  fault.chance = fields.number("chance", 0, 1).value_or(fault.chance);
  fault.name = read_setting(fields, kind, "name");
  fault.text = read_setting(fields, kind, "text");
  return fault;
}

}  // namespace

Scenario parse_scenario(std::string_view json, std::string_view file_name) {
  if (json.size() > scenario_limit_bytes) {
    throw InputError(file_name, "larger than the limit of 1 MiB for a scenario");
  }
  const ScenarioFields fields = read_scenario_fields(json, file_name);
  Scenario scenario = read_cluster(fields.cluster);
  for (const Fields& fault : fields.faults) {
    scenario.faults.push_back(read_fault(fault, scenario));
  }
  return scenario;
}

std::vector<int> seats_of(const Scenario& scenario) {
  const int count = scenario.scattered ? scenario.leaves_per_rail * scenario.nodes_per_leaf : scenario.nodes;
  std::vector<int> seats(count);
  std::iota(seats.begin(), seats.end(), 0);
  Dice dice(scenario.hardware_seed, Draw::seat);
  for (int node = 0; scenario.scattered && node < scenario.nodes; ++node) {
    std::swap(seats[node], seats[node + dice.below(count - node)]);
  }
  seats.resize(scenario.nodes);
  return seats;
}

std::string host_name(int node) {
  return fmt::format("n{}", node);
}

std::string device_name(int rail) {
  return fmt::format("mlx5_{}", rail);
}

std::string leaf_name(int rail, int leaf) {
  return fmt::format("leaf{}-{}", rail, leaf);
}

}  // namespace fabric_probe::sim
