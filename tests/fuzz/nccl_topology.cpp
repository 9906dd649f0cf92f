#include <sstream>

#include "reports/topology_map.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "topology/affinity.hpp"
#include "topology/topology_file.hpp"

using namespace fabric_probe;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(fuzzed_text(data, size));
  if (text.find("<topology") != std::string::npos) {
    return 0;  // hwloc's to read
  }
  if (const auto machine = unless_refused([&] { return parse_topology("fuzzed.xml", text); })) {
    const NodeMap map = map_machine(*machine, {});
    for (const GpuInventory& gpu : map.node.gpus) {
      require_that(!gpu.port || map.node.ports.at(*gpu.port).use == PortUse::rail, "a GPU's port is a rail");
    }
    std::ostringstream out;
    write_topology_table(out, map, false);
    write_topology_json(out, map);
    require_that(out.str().find('\x1b') == std::string::npos, "no escape reaches the terminal");
  }
  return 0;
}
