#include "topology/topology_file.hpp"

#include <fmt/format.h>

#include "support/text.hpp"
#include "topology/affinity.hpp"
#include "topology/xml_file.hpp"

namespace fabric_probe {
namespace {

Machine read_either_format(const XmlFile& file) {
  const std::string_view root = file.root().name();
  if (root == "system") {
    return read_nccl_machine(file);
  }
  if (root == "topology") {
    return read_hwloc_machine(file);
  }
  throw file.error_at(file.root(), fmt::format("starts with <{}>, but an hwloc file starts with <topology> and an NCCL "
                                               "topology file with <system>",
                                               printable(root.substr(0, 40))));
}

}  // namespace

Machine parse_topology(std::string name, std::string text) {
  const XmlFile file(std::move(name), std::move(text));
  Machine machine = read_either_format(file);
  // Mapping compares every GPU with every pair of ports.
  constexpr std::size_t most_of_a_kind = 512;
  if (machine.adapters.size() > most_of_a_kind || find_gpus(machine.functions).size() > most_of_a_kind) {
    throw InputError(file.name(), fmt::format("has more than the limit of {} GPUs or RDMA ports", most_of_a_kind));
  }
  return machine;
}

Machine read_topology_file(const std::filesystem::path& file) {
  return parse_topology(file.string(), read_text(file, topology_file_limit_bytes));
}

NodeMap map_topology_file(const std::filesystem::path& file, const DiscoverySettings& settings) {
  return map_machine(read_topology_file(file), settings);
}

}  // namespace fabric_probe
