#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "record/addressing.hpp"
#include "record/ceiling.hpp"
#include "record/slurm_block.hpp"
#include "reports/topology_map.hpp"

namespace fabric_probe {
namespace {

using MapJson = nlohmann::ordered_json;

MapJson or_null(const std::string& text) {
  return text.empty() ? MapJson() : MapJson(text);
}

MapJson or_null(const std::optional<int>& number) {
  return number ? MapJson(*number) : MapJson();
}

template <typename Value>
MapJson text_or_null(const std::optional<Value>& value) {
  return value ? MapJson(to_text(*value)) : MapJson();
}

MapJson address_list(const std::vector<PciAddress>& addresses) {
  MapJson list = MapJson::array();
  for (const PciAddress& address : addresses) {
    list.push_back(to_text(address));
  }
  return list;
}

MapJson hop_list(const std::vector<PcieHop>& path) {
  MapJson list = MapJson::array();
  for (const PcieHop& hop : path) {
    list.push_back({{"lower", to_text(hop.lower)},
                    {"upper", text_or_null(hop.upper)},
                    {"current", text_or_null(hop.current)},
                    {"capable", text_or_null(capable_link(hop))}});
  }
  return list;
}

MapJson mapped_gpu(const NodeInventory& node, const GpuInventory& gpu, const PciPlace& place) {
  const PortInventory* port = gpu.port ? &node.ports.at(*gpu.port) : nullptr;
  MapJson other_ports = MapJson::array();
  for (const PortIndex index : gpu.other_ports) {
    other_ports.push_back({{"hca", or_null(node.ports.at(index).device)}, {"hca_port", node.ports.at(index).number}});
  }
  return {{"pci", to_text(gpu.pci)},
          {"hca", port != nullptr ? or_null(port->device) : MapJson()},
          {"hca_pci", port != nullptr ? text_or_null(port->pci) : MapJson()},
          {"hca_port", port != nullptr ? MapJson(port->number) : MapJson()},
          {"other_ports", other_ports},
          {"distance", port != nullptr ? MapJson(name_of(gpu.distance)) : MapJson()},
          {"vendor", name_of(gpu.vendor)},
          {"model", or_null(gpu.model)},
          {"numa_node", or_null(gpu.numa_node)},
          {"bridges", address_list(place.bridges)},
          {"pcie_path", hop_list(gpu.pcie_path)},
          {"acs", name_of(gpu.acs)},
          {"redirecting_bridges", address_list(gpu.redirecting_bridges)}};
}

MapJson mapped_port(const NodeInventory& node, std::size_t index, const PciPlace& place) {
  const PortInventory& port = node.ports[index];
  std::vector<PciAddress> gpus;
  for (const GpuInventory& gpu : node.gpus) {
    if (gpu.is_served_by(index)) {
      gpus.push_back(gpu.pci);
    }
  }
  const auto gid = std::ranges::find(port.gids, port.gid_index.value_or(-1), &GidEntry::index);
  return {{"name", or_null(port.device)},
          {"port", port.number},
          {"pci", text_or_null(port.pci)},
          {"use", name_of(port.use)},
          {"excluded_reason", or_null(port.use_reason)},
          {"gpus", address_list(gpus)},
          {"link_layer", name_of(port.link_layer)},
          {"state", name_of(port.state)},
          {"rate_gbps", port.rate && !port.software ? MapJson(port.rate->value) : MapJson()},
          {"mtu_bytes", or_null(port.mtu_bytes)},
          {"guid", port.guid != 0 ? MapJson(fmt::format("{:#018x}", port.guid)) : MapJson()},
          {"gid_index", or_null(port.gid_index)},
          {"gid", gid != port.gids.end() ? MapJson(to_text(gid->gid)) : MapJson()},
          {"subnet", or_null(port.subnet)},
          {"netdev", or_null(port.netdev)},
          {"switch_port", text_or_null(port.neighbour)},
          {"driver", name_of(port.family)},
          {"model", or_null(port.model)},
          {"firmware", or_null(port.firmware)},
          {"software", port.software},
          {"supports_rc", port.supports_rc},
          {"numa_node", or_null(port.numa_node)},
          {"data_direct_pci", text_or_null(port.data_direct_pci)},
          {"bridges", address_list(place.bridges)},
          {"pcie_path", hop_list(port.pcie_path)}};
}

MapJson mapped_cable(const Cable& cable) {
  const std::string& place = cable.far_end.switch_name;
  return {{"port_guid", cable.port_guid != 0 ? MapJson(fmt::format("{:#018x}", cable.port_guid)) : MapJson()},
          {"switch", place.substr(is_slurm_block(place) ? block_prefix.size() : 0)},
          {"kind", is_slurm_block(place) ? "block" : "switch"},
          {"switch_port", or_null(cable.far_end.port)},
          {"switch_port_name", or_null(cable.far_end.port_name)},
          {"host", or_null(cable.host)},
          {"device", or_null(cable.device)},
          {"port", or_null(cable.port)}};
}

MapJson mapped_limit(const NodeInventory& node, const SharedLimit& limit) {
  MapJson ports = MapJson::array();
  for (const PortIndex index : limit.ports) {
    ports.push_back(fmt::format("{}:{}", node.ports.at(index).device, node.ports.at(index).number));
  }
  return {{"what", limit.what},
          {"capacity_gbps", limit.capacity.value},
          {"ports", ports},
          {"host_memory_only", limit.host_memory_only}};
}

}  // namespace

void write_topology_json(std::ostream& out, const NodeMap& map) {
  const NodeInventory& node = map.node;
  MapJson document{{"schema", 1},
                   {"host", or_null(node.host)},
                   {"layout_file", or_null(map.layout_file)},
                   {"virtual_machine", node.virtual_machine},
                   {"iommu", name_of(node.iommu)},
                   {"gpus", MapJson::array()},
                   {"hcas", MapJson::array()},
                   {"shared_limits", MapJson::array()},
                   {"warnings", node.warnings}};
  for (std::size_t index = 0; index < node.gpus.size(); ++index) {
    document["gpus"].push_back(mapped_gpu(node, node.gpus[index], map.gpu_places.at(index)));
  }
  for (std::size_t index = 0; index < node.ports.size(); ++index) {
    document["hcas"].push_back(mapped_port(node, index, map.port_places.at(index)));
  }
  for (const SharedLimit& limit : node.shared_limits) {
    document["shared_limits"].push_back(mapped_limit(node, limit));
  }
  if (map.cables) {
    MapJson& cables = document["cables"] = MapJson::array();
    std::ranges::transform(*map.cables, std::back_inserter(cables), mapped_cable);
  }
  out << document.dump(2, ' ', true, MapJson::error_handler_t::replace) << '\n';
}

}  // namespace fabric_probe
