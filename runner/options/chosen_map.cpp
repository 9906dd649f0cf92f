#include "runner/options/chosen_map.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/switch_identity.hpp"
#include "runner/console.hpp"
#include "support/text.hpp"
#include "topology/maps/joined_maps.hpp"
#include "topology/maps/switch_links.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

bool names_a_map_file(const std::optional<GivenValue>& value) {
  return value && value->text != "none";
}

void warn_of_map(const MapFile& file, std::string_view warning) {
  print_warning(fmt::format("the fabric map {} {}", file.name, warning));
}

}  // namespace

std::optional<MapFile> read_chosen_map(const Configuration& configuration) {
  const auto& node_names = configuration.node_name_map;
  std::optional<MapFile> joined;
  std::size_t renamed = 0;
  for (const GivenValue& given : configuration.fabric_maps) {
    if (!names_a_map_file(given)) {
      if (configuration.fabric_maps.size() > 1) {
        throw InputError(given.where, "'none' cannot be joined with a map");
      }
      continue;
    }
    MapFile file = read_map_file(given.text);
    renamed += names_a_map_file(node_names) ? read_node_names(node_names->text, file.map) : 0;
    for (const std::string& warning : file.warnings) {
      warn_of_map(file, warning);
    }
    if (!joined) {
      joined = std::move(file);
      continue;
    }
    if (const auto conflicts = join_map(joined->map, std::move(file.map)); !conflicts.empty()) {
      warn_of_map(file, fmt::format("cables {} differently from {}, which stands", list_some(conflicts), joined->name));
    }
    joined->name += " with " + file.name;
  }
  if (names_a_map_file(node_names) && joined && renamed == 0) {
    warn_of_map(*joined, fmt::format("has no leaf switch that {} renames", node_names->text));
  } else if (names_a_map_file(node_names) && !joined && node_names->where.starts_with("--")) {
    throw InputError(node_names->where, "renames the switches of a --fabric-map, and none is given");
  }
  return joined;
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
  const bool fits = check_map_fits(record, file.map, file.name);
  if (fits) {
    name_switch_ports(record.nodes, file.map, record.links);
  }
  if ((fits || file.map.cables.empty()) && !file.map.switch_links.empty()) {
    record.switch_links = switch_links_of_job(file.map, record.links);
  }
}

}  // namespace fabric_probe
