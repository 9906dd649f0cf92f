#include "tests/bench/accuracy_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "probes/sim/inventory.hpp"

namespace fabric_probe::bench {
namespace {

using enum FindingCode;
using enum Family;

constexpr int least_leaf_nodes = 3;  // to tell a leaf from its links
constexpr int most_all_pairs_nodes = 16;
constexpr double deficit_without_baseline = 0.2;

std::string valued(double value) {
  return fmt::format(R"(, "value": {:.4g})", value);
}

std::string fault_json(std::string_view kind, std::string_view sort, const std::string& place,
                       const std::string& more) {
  return fmt::format(R"({{"kind": "{}", "{}": {}{}}})", kind, sort, place, more);
}

std::string in_quotes(const std::string& text) {
  return '"' + text + '"';
}

std::string link_id(int node, int rail) {
  return fmt::format("{}:{}:1", sim::host_name(node), sim::device_name(rail));
}

Label everywhere(std::string_view kind, FindingCode code, const std::string& more) {
  return {fault_json(kind, "all", "true", more), {}, {code}, {Scope::fabric}};
}

Label at_least(Severity least, Label label) {
  label.least = least;
  return label;
}

Label as_note(Label label) {
  label.scopes.clear();
  return at_least(Severity::note, std::move(label));
}

Label with_direction(Direction direction, Label label) {
  label.direction = direction;
  return label;
}

Label slow_by(const Maker& maker, Label label) {
  label.slow_share = maker.deficit;
  return label;
}

Label lossy_by(const Maker& maker, Label label) {
  label.loss_per_packet = maker.loss;
  return label;
}

Label naming(const Maker& maker, sim::Hop hop, Label label) {
  const sim::Fabric fabric(maker.made.layout);
  label.parts = {to_text(sim::pci_of(fabric, fabric.id_of(maker.node, maker.rail), hop))};
  return label;
}

/// Too large to pass for noise, or for the usual cost of crossing the spines.
std::string much_slowed(const Maker& maker) {
  return valued(0.8 * (1 - maker.deficit));
}

std::string delayed(const Maker& maker) {
  return valued(log_uniform(maker.dice, 5, 100));
}

/// A pre-job run tries only a few pairs, so faults of one pair are looked for by the nightly profile.
void probe_all_pairs(Maker& maker) {
  Layout& layout = maker.made.layout;
  const int nodes_per_leaf = least_leaf_nodes + maker.dice.below(2);
  maker.made.profile = Profile::nightly;
  pack_leaves(layout, std::clamp(layout.nodes, 3 * nodes_per_leaf, most_all_pairs_nodes), nodes_per_leaf);
  layout.rails = 2;
  maker.node = maker.dice.below(3 * nodes_per_leaf);
  maker.rail = maker.dice.below(2);
}

Label slow_pair(Maker& maker) {
  probe_all_pairs(maker);
  const int nodes = maker.made.layout.nodes;
  const std::string other = link_id((maker.node + 1 + maker.dice.below(nodes - 1)) % nodes, maker.rail);
  Label label = maker.link("pair", slow, R"(, "with": )" + in_quotes(other) + much_slowed(maker), {Scope::path});
  label.links.push_back(other);
  return label;
}

Label slow_leaf_pair(Maker& maker) {
  probe_all_pairs(maker);
  const std::string other = sim::leaf_name(maker.rail, (maker.node / maker.made.layout.nodes_per_leaf + 1) % 3);
  Label label = maker.leaf("pair", slow, R"(, "with": )" + in_quotes(other) + much_slowed(maker));
  label.scopes.push_back(Scope::path);
  if (maker.made.layout.fabric_map) {
    label.parts.push_back(other);
  }
  return label;
}

/// Any two leaves of any job, whether or not a pre-job run sends between them.
Label slow_between_leaves(Maker& maker) {
  const int leaves = maker.made.layout.leaves_per_rail;
  const int own = Seating(maker.made.layout).leaf_of(maker.node);
  const std::string other = sim::leaf_name(maker.rail, (own + 1 + maker.dice.below(leaves - 1)) % leaves);
  return {fault_json("pair", "switch", in_quotes(sim::leaf_name(maker.rail, own)),
                     R"(, "with": )" + in_quotes(other) + maker.slowed() + maker.one_way())};
}

Label swapped_cables(Maker& maker) {
  Layout& layout = maker.made.layout;
  const std::string other = link_id(maker.node, (maker.rail + 1 + maker.dice.below(layout.rails - 1)) % layout.rails);
  Label label = maker.link("swap", miscabled, R"(, "with": )" + in_quotes(other), {});
  label.links.push_back(other);
  label.place.rail.reset();
  // Where rails meet, only the map and the other hosts on a leaf say which rail it belongs to.
  layout.fabric_map |= !layout.isolated_rails;
  const Seating seating(layout);
  maker.made.separable = layout.isolated_rails || seating.nodes_on(seating.leaf_of(maker.node)) >= least_leaf_nodes;
  return label;
}

/// Only a map says that ports which carry nothing share a switch.
Label mapped_leaf(Maker& maker, std::string_view kind, FindingCode code, const std::string& more = "") {
  maker.made.layout.fabric_map = true;
  return maker.leaf(kind, code, more);
}

Label slow_fabric(Maker& maker) {
  maker.made.with_baseline = maker.deficit < deficit_without_baseline;
  return slow_by(maker, everywhere("fabric", slow, maker.slowed()));
}

Label uneven_leaf(Maker& maker) {
  // Even the port that is spared most loses the drawn share.
  const double worst = std::min(0.98, 2.5 * maker.deficit);
  const std::string uneven = fmt::format(R"(, "uneven": {:.3f})", 1 - maker.deficit / worst);
  return slow_by(maker, maker.leaf("switch", slow, valued(1 - worst) + uneven));
}

Label slow_at_times(Maker& maker) {
  Label label = maker.cable("intermittent", slow, much_slowed(maker), false);
  label.is_steady = false;
  return label;
}

Label slow_gpu_path(Maker& maker) {
  const Label label = maker.link("gpu-path", slow, maker.slowed() + maker.one_way(), {Scope::gpu_path});
  return naming(maker, sim::Hop::gpu, slow_by(maker, with_direction(maker.direction, label)));
}

Label low_rate_everywhere(Maker& maker) {
  maker.made.expects_rate = true;
  Label label = everywhere("rate", low_rate, valued(maker.made.layout.link_rate.value / 2));
  label.codes.push_back(slow);
  return label;
}

const auto kinds_with_answers = std::to_array<CaseKind>({
    {"loss", inferred, combines | sized, [](Maker& m) { return m.lossy_link(); }},
    {"slow", inferred, combines | sized, [](Maker& m) { return m.slow_link(); }},
    {"late-loss", inferred, plain, [](Maker& m) { return m.lossy_link(m.some_time()); }},
    {"late-slow", inferred, plain, [](Maker& m) { return m.slow_link(m.some_time()); }},
    {"bit-errors", inferred, combines | sized,
     [](Maker& m) { return lossy_by(m, with_direction(Direction::rx, m.link("bit-errors", lossy, m.losing()))); }},
    {"blackhole", inferred, combines, [](Maker& m) { return m.cable("blackhole", unreachable, "", false); }},
    {"latency", inferred, combines, [](Maker& m) { return m.cable("latency", high_latency, delayed(m), false); }},
    {"corrupt", inferred, combines, [](Maker& m) { return m.cable("corrupt", corrupt_data, ""); }},
    {"mtu", inferred, combines,
     [](Maker& m) { return m.cable("mtu", mtu_mismatch, valued(one_of(m.dice, {1024, 2048})), false); }},
    {"intermittent", inferred, plain, slow_at_times},
    {"gpu-path", inferred, combines | sized, slow_gpu_path},
    {"gpu-slot", inferred, plain,
     [](Maker& m) { return naming(m, sim::Hop::gpu, m.link("gpu-slot", slow, much_slowed(m), {Scope::gpu_path})); }},
    {"slow-node", inferred, sized, [](Maker& m) { return slow_by(m, m.host("slow", slow, m.slowed())); }},
    {"switch", inferred, combines | sized, [](Maker& m) { return slow_by(m, m.leaf("switch", slow, m.slowed())); }},
    {"switch-uneven", inferred, plain, uneven_leaf},
    {"switch-loss", inferred, sized, [](Maker& m) { return lossy_by(m, m.leaf("loss", lossy, m.losing())); }},
    {"switch-latency", inferred, plain, [](Maker& m) { return m.leaf("latency", high_latency, delayed(m)); }},
    {"switch-blackhole", inferred, plain, [](Maker& m) { return m.leaf("blackhole", unreachable); }},
    {"rail", inferred, combines | sized, [](Maker& m) { return slow_by(m, m.whole_rail("rail", slow, m.slowed())); }},
    {"rail-loss", inferred, sized, [](Maker& m) { return lossy_by(m, m.whole_rail("loss", lossy, m.losing())); }},
    {"fabric", inferred, plain, slow_fabric},
    {"fabric-loss", inferred, plain, [](Maker& m) { return lossy_by(m, everywhere("loss", lossy, m.losing())); }},
    {"pair", inferred, plain, slow_pair},
    {"leaf-pair", inferred, plain, slow_leaf_pair},
    {"congestion", inferred, plain,
     [](Maker& m) { return as_note(everywhere("congestion", congested, much_slowed(m))); }},

    {"rate", read_back, combines,
     [](Maker& m) {
       return m.link("rate", low_rate, valued(m.made.layout.link_rate.value / one_of(m.dice, {2., 4.})));
     }},
    {"uniform-rate", read_back, plain, low_rate_everywhere},
    {"down", read_back, combines, [](Maker& m) { return m.link("down", down); }},
    {"flap", read_back, combines,
     [](Maker& m) {
       const std::string when = m.some_time();
       return m.link("flap", flapping, when + valued(log_uniform(m.dice, 0.1, 2)));
     }},
    {"earlier-flap", read_back, plain,
     [](Maker& m) { return at_least(Severity::suspect, m.link("flap", flapping, R"(, "earlier": true)")); }},
    {"switch-flap", read_back, plain, [](Maker& m) { return mapped_leaf(m, "flap", flapping, m.some_time()); }},
    {"switch-down", read_back, plain, [](Maker& m) { return mapped_leaf(m, "down", down); }},
    {"swap", read_back, plain, swapped_cables},
    {"freeze", read_back, combines,
     [](Maker& m) { return at_least(Severity::suspect, m.host("freeze", node_lost, m.some_time())); }},
    {"crash", read_back, plain,
     [](Maker& m) { return at_least(Severity::suspect, m.host("crash", node_lost, m.some_time())); }},
    {"acs", read_back, plain,
     [](Maker& m) {
       m.made.layout.root = true;
       return m.link("acs", acs_redirect, valued(m.dice.below(4) == 0 ? 0 : 1 - m.deficit), {});
     }},
    {"no-gpudirect", read_back, plain, [](Maker& m) { return as_note(m.host("no-gpudirect", gpudirect_unavailable)); }},
    {"pcie-speed", read_back, combines,
     [](Maker& m) {
       const std::string half_speed = valued(m.made.layout.link_rate.value / 25);
       return naming(m, sim::Hop::uplink, m.link("pcie-speed", pcie_downgraded, half_speed, {}));
     }},
    {"pcie-width", read_back, plain,
     [](Maker& m) {
       return naming(m, sim::Hop::adapter, m.link("pcie-width", pcie_downgraded, R"(, "hop": "adapter")", {}));
     }},
    {"pcie-errors", read_back, plain,
     [](Maker& m) { return naming(m, sim::Hop::uplink, as_note(m.link("pcie-errors", pcie_errors))); }},
    {"missing", read_back, combines,
     [](Maker& m) {
       Label label = m.link("missing", missing_device, "", {});
       label.links.clear();
       return label;
     }},
    {"gid-index", read_back, plain,
     [](Maker& m) {
       m.made.layout.link_layer = LinkLayer::ethernet;
       return m.host("gid-index", gid_mismatch, valued(one_of(m.dice, {0, 1, 2, 9})));
     }},
    {"pkey", read_back, plain, [](Maker& m) { return m.host("pkey", pkey_mismatch); }},
    {"memlock", read_back, plain, [](Maker& m) { return at_least(Severity::suspect, m.host("memlock", memlock)); }},
    {"qp-exhausted", read_back, plain,
     [](Maker& m) { return at_least(Severity::suspect, m.link("qp-exhausted", qp_exhausted, "", {})); }},
    {"nccl-hca", read_back, plain,
     [](Maker& m) {
       return as_note(
           m.host("nccl", nccl_hca_mismatch, fmt::format(R"(, "name": "NCCL_IB_HCA", "text": "^mlx5_{}")", m.rail)));
     }},
    {"nccl-timeout", read_back, plain,
     [](Maker&) {
       return as_note(everywhere("nccl", nccl_long_timeout, R"(, "name": "NCCL_IB_TIMEOUT", "text": "22")"));
     }},
    {"drift", read_back, plain,
     [](Maker& m) {
       const std::string name = one_of(m.dice, {"firmware", "driver", "kernel"});
       return as_note(m.host("drift", drift, R"(, "name": )" + in_quotes(name)));
     }},

    {"uplink-loss", between_switches, plain, [](Maker& m) { return m.uplink("loss", m.losing() + m.one_way()); }},
    {"uplink-slow", between_switches, plain, [](Maker& m) { return m.uplink("slow", m.slowed() + m.one_way()); }},
    {"uplink-blackhole", between_switches, plain, [](Maker& m) { return m.uplink("blackhole", m.one_way()); }},
    {"uplink-down", between_switches, plain, [](Maker& m) { return m.uplink("down", ""); }},
    {"uplink-latency", between_switches, plain, [](Maker& m) { return m.uplink("latency", delayed(m)); }},
    {"spine-loss", between_switches, plain, [](Maker& m) { return m.spine("loss", m.losing()); }},
    {"spine-slow", between_switches, plain, [](Maker& m) { return m.spine("slow", m.slowed()); }},
    {"spine-blackhole", between_switches, plain, [](Maker& m) { return m.spine("blackhole", ""); }},
    {"spine-latency", between_switches, plain, [](Maker& m) { return m.spine("latency", delayed(m)); }},
    {"between-leaves", between_switches, plain, slow_between_leaves},
});

}  // namespace

Label Maker::link(std::string_view kind, FindingCode code, const std::string& more, std::vector<Scope> scopes) const {
  const std::string id = link_id(node, rail);
  return {fault_json(kind, "link", in_quotes(id), more), {node, rail}, {code}, std::move(scopes), {id}};
}

Label Maker::cable(std::string_view kind, FindingCode code, const std::string& more, bool directed) const {
  const Seating seating(made.layout);
  made.separable &= seating.nodes_on(seating.leaf_of(node)) > 1;  // or else its leaf would look the same
  return directed ? with_direction(direction, link(kind, code, more + one_way())) : link(kind, code, more);
}

Label Maker::host(std::string_view kind, FindingCode code, const std::string& more) const {
  return {fault_json(kind, "host", in_quotes(sim::host_name(node)), more), {node}, {code}, {Scope::node}};
}

Label Maker::leaf(std::string_view kind, FindingCode code, const std::string& more) const {
  const Seating seating(made.layout);
  const int number = seating.leaf_of(node);
  const std::string name = sim::leaf_name(rail, number);
  // Unless some flows avoid it, the leaf looks like its rail.
  made.separable &= seating.nodes_on(number) >= least_leaf_nodes && seating.nodes_on(number) + 2 <= made.layout.nodes;
  return {.fault = fault_json(kind, "switch", in_quotes(name), more),
          .place = {.rail = rail, .leaf = number},
          .codes = {code},
          .scopes = {Scope::network_switch},
          .parts = made.layout.fabric_map ? std::vector{name} : std::vector<std::string>{}};
}

Label Maker::whole_rail(std::string_view kind, FindingCode code, const std::string& more) const {
  return {.fault = fault_json(kind, "rail", std::to_string(rail), more),
          .place = {.rail = rail},
          .codes = {code},
          .scopes = {Scope::rail},
          .parts = {fmt::format("rail {}", rail)}};
}

Label Maker::uplink(std::string_view kind, const std::string& more) const {
  const std::string leaf = sim::leaf_name(rail, Seating(made.layout).leaf_of(node));
  return {fault_json(kind, "uplink", fmt::format(R"("{}/{}")", leaf, dice.below(made.layout.uplinks_per_leaf)), more)};
}

Label Maker::spine(std::string_view kind, const std::string& more) const {
  const std::string of_rail = made.layout.isolated_rails ? fmt::format("{}-", rail) : "";
  const int number = dice.below(made.layout.uplinks_per_leaf);
  return {fault_json(kind, "spine", fmt::format(R"("spine{}{}")", of_rail, number), more)};
}

Label Maker::slow_link(const std::string& more) const {
  return slow_by(*this, cable("slow", slow, slowed() + more));
}

Label Maker::lossy_link(const std::string& more) const {
  return lossy_by(*this, cable("loss", lossy, losing() + more));
}

std::string Maker::slowed() const {
  return valued(1 - deficit);
}

std::string Maker::losing() const {
  return valued(loss);
}

std::string Maker::one_way() const {
  return fmt::format(R"(, "direction": "{}")", name_of(direction));
}

std::string Maker::some_time() const {
  return fmt::format(R"(, "at": {:.3f})", 1.2 * dice.uniform());
}

std::span<const CaseKind> case_table() {
  return kinds_with_answers;
}

}  // namespace fabric_probe::bench
