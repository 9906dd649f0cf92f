#include "diagnosis/switches/switches.hpp"
#include "probes/switches/saved_sweeps.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "topology/maps/joined_maps.hpp"
#include "topology/maps/switch_ports.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const std::string text = normalise_text(std::string(fuzzed_text(data, size)));
  const auto file = unless_refused([&] { return parse_map_file(text, "fuzzed"); });
  if (const auto saved = unless_refused([&] { return parse_saved_sweeps(text, "fuzzed"); })) {
    const SwitchSweep* before = saved->earlier ? &*saved->earlier : &saved->latest;
    for (const Finding& finding : judge_switches(before, saved->latest, file ? file->map : FabricMap(), {}).findings) {
      require_that(finding.scope != Scope::switch_link || finding.ends.size() == 2, "a switch link has two ends");
    }
  }
  if (file) {
    for (const Cable& cable : listed_cables(file->map)) {
      require_that(!cable.far_end.switch_name.empty(), "every cable ends at a named switch");
    }
    FabricMap twice = file->map;
    join_map(twice, file->map);
    for (const SwitchLink& link : twice.switch_links) {
      require_that(!link.id.empty(), "every switch link has an id");
    }
    const std::vector<NodeInventory> nodes{{.host = "n1", .ports = {{.device = "mlx5_0", .guid = 0x11}}},
                                           {.host = "n2:mlx5_0", .ports = {{}}}};
    std::vector<Link> links{{.node = 0}, {.node = 1}};
    name_switch_ports(nodes, file->map, links);
    const auto named = static_cast<std::size_t>(!!links[0].switch_port + !!links[1].switch_port);
    require_that(named + unmapped_links(nodes, file->map, links).size() == 2, "a link is either named or unmapped");
  }
  return 0;
}
