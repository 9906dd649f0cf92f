// ibsim_probe SCENARIO HOST JOURNAL
//
// ibsim has management datagrams and no data path. So the flows of this run are simulated, while the far end of
// HOST's first port is asked for by the product's own code, through libibumad. It prints a line after the opening
// reading, and waits for one before the closing reading.

#include <algorithm>
#include <iostream>

#include "probes/far_end/far_ends.hpp"
#include "probes/sim/simulation.hpp"
#include "record/journal.hpp"
#include "runner/coordinator.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

void probe_with_ibsim(const std::string& scenario, const std::string& host, const std::string& journal) {
  Simulation simulation(scenario, "scenario");
  RunRecord record = run_probe(simulation.cluster(), {.source = Source::simulated}, {}, {});

  NodeInventory attached{
      .ports = {{.device = "ibsim0", .link_layer = LinkLayer::infiniband, .state = PortState::active}}};
  const FarEnds far_ends(attached, {});
  const auto before = far_ends.read(0, attached.ports[0]);
  std::cout << "opened\n" << std::flush;
  std::cin.get();
  const auto after = far_ends.read(0, attached.ports[0]);

  const auto node = std::ranges::find(record.nodes, host, &NodeInventory::host) - record.nodes.begin();
  record.nodes.at(node).ports[0].neighbour = attached.ports[0].neighbour;
  name_switch_ports(record.nodes, {}, record.links);
  for (TakenSnapshot& taken : record.snapshots) {
    if (taken.node == node) {
      taken.snapshot.ports.at(0).far_end = taken.moment == Moment::start ? before : after;
    }
  }
  JournalWriter(journal).catch_up(record);
}

}  // namespace
}  // namespace fabric_probe

int main(int count, char** arguments) try {
  if (count != 4) {
    std::cerr << "usage: ibsim_probe SCENARIO HOST JOURNAL\n";
    return 64;
  }
  fabric_probe::probe_with_ibsim(arguments[1], arguments[2], arguments[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
