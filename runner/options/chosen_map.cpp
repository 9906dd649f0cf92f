#include "runner/options/chosen_map.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "record/switch_identity.hpp"
#include "runner/console.hpp"
#include "support/text.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

bool names_a_map_file(const std::optional<GivenValue>& value) {
  return value && value->text != "none";
}

}  // namespace

std::optional<MapFile> read_chosen_map(const Configuration& configuration) {
  const auto& node_names = configuration.node_name_map;
  if (!names_a_map_file(configuration.fabric_map)) {
    if (names_a_map_file(node_names) && node_names->where.starts_with("--")) {
      throw InputError(node_names->where, "renames the switches of a --fabric-map, and none is given");
    }
    return std::nullopt;
  }
  MapFile file = read_map_file(configuration.fabric_map->text);
  if (names_a_map_file(node_names) && read_node_names(node_names->text, file.map) == 0) {
    file.warnings.push_back(fmt::format("has no leaf switch that {} renames", node_names->text));
  }
  for (const std::string& warning : file.warnings) {
    print_warning(fmt::format("the fabric map {} {}", file.name, warning));
  }
  return file;
}

bool check_map_fits(const RunRecord& record, const FabricMap& map, std::string_view map_name) {
  if (map.cables.empty() || record.links.empty()) {
    return false;
  }
  const std::vector<LinkIndex> unmapped = unmapped_links(record.nodes, map, record.links);
  if (unmapped.size() == record.links.size()) {
    const Cable& cable = map.cables.front();
    const std::uint64_t guid = record.port_of(0).guid;
    const bool by_guid = cable.port_guid != 0 && (guid != 0 || cable.host.empty());
    print_warning(
        fmt::format("the fabric map {} matches none of the links here: it has ports like {}, and these are like {}{}",
                    map_name, by_guid ? guid_text(cable.port_guid) : std::string(trim(cable.host + " " + cable.device)),
                    record.link_id(0), by_guid && guid != 0 ? " (" + guid_text(guid) + ")" : ""));
    return false;
  }
  std::vector<std::string> missing;
  for (const LinkIndex link : unmapped) {
    if (record.port_of(link).state == PortState::active) {
      missing.push_back(record.link_id(link));
    }
  }
  if (!missing.empty()) {
    print_warning(fmt::format("the fabric map {} has no cable for {}", map_name, list_some(missing)));
  }
  return true;
}

void apply_map(const MapFile& file, RunRecord& record) {
  if (check_map_fits(record, file.map, file.name)) {
    name_switch_ports(record.nodes, file.map, record.links);
  }
}

}  // namespace fabric_probe
