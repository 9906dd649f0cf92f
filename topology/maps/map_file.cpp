#include "topology/maps/map_file.hpp"

#include <unordered_map>

#include "record/switch_identity.hpp"
#include "support/text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/link_info.hpp"
#include "topology/maps/lldp_json.hpp"
#include "topology/maps/map_text.hpp"
#include "topology/maps/switch_links.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t map_limit_bytes = 128 * mebibyte;
constexpr std::size_t node_names_limit_bytes = 16 * mebibyte;
constexpr std::size_t most_banner_lines = 10'000;

/// The first line that belongs to a format decides; banners, prompts and comments may stand above it.
void read_by_content(std::string_view text, MapFile& file) {
  if (trim(text).starts_with('{')) {
    file.map.cables = parse_lldp_neighbours(text, file.name);
    return;
  }
  for (MapLines lines(text, file.name); lines.next() && lines.number() <= most_banner_lines;) {
    const std::string_view line = lines.text();
    if (is_node_record_line(line) || line.starts_with("# Topology file: generated")) {
      return read_node_records(text, file);
    }
    if (is_ports_report_line(line)) {
      return read_ports_report(text, file);
    }
    if (is_slurm_topology_line(line)) {
      return read_slurm_topology(text, file);
    }
    if (is_slurm_yaml_line(line)) {
      return read_slurm_yaml(text, file);
    }
    if (is_link_info_line(line)) {
      file.map = map_of_sweep(parse_link_info(text, file.name));
      return;
    }
    if (is_dot_opening(line)) {
      return read_dot_plan(text, line, file);
    }
    if (const auto separator = ndt_plan_separator(line)) {
      return read_ndt_plan(text, *separator, file);
    }
    if (const auto separator = cabling_plan_separator(line)) {
      return read_cabling_plan(text, *separator, file);
    }
  }
  throw InputError(file.name,
                   trim(text).empty()
                       ? "is empty, where a fabric map was expected"
                       : "is not a fabric map that can be read: give the output of ibnetdiscover or "
                         "iblinkinfo, Slurm's topology.conf, UFM's NDT, a topology.dot, or a CSV file with the columns "
                         "host,device,switch,switch_port or switch,switch_port,peer_switch,peer_port");
}

}  // namespace

MapFile parse_map_file(std::string_view text, std::string_view file_name) {
  MapFile file{.name = std::string(file_name)};
  read_by_content(text, file);
  name_switch_links(file.map);
  if (file.map.cables.empty() && file.map.switch_links.empty()) {
    file.warnings.emplace_back("lists no cabled adapter port");
  }
  // lldpd lists a port's neighbour again for each of its VLANs.
  if (const auto doubled = doubly_cabled_ports(file.map); !doubled.empty() && !trim(text).starts_with('{')) {
    file.warnings.push_back("has more than one cable on " + list_some(doubled));
  }
  return file;
}

MapFile read_map_file(const std::filesystem::path& file) {
  MapFile read = parse_map_file(read_text(file, map_limit_bytes), file.string());
  if (std::error_code ignored;
      file.filename() == "topology.conf" && std::filesystem::exists(file.parent_path() / "topology.yaml", ignored)) {
    read.warnings.emplace_back("may be out of date: Slurm ignores it, and reads the topology.yaml beside it");
  }
  return read;
}

std::size_t apply_node_names(std::string_view text, std::string_view file_name, FabricMap& map) {
  std::unordered_map<std::string, std::string_view> names;  // by GUID
  for (MapLines lines(text, file_name); lines.next();) {
    if (lines.text().starts_with('#')) {
      continue;
    }
    LineScanner scanner(lines.text());
    const auto guid = parse_map_guid(scanner.word());
    const bool is_quoted = scanner.rest().starts_with('"');
    const std::string_view name =
        is_quoted ? scanner.enclosed('"', '"').value_or("") : trim(scanner.rest().substr(0, scanner.rest().find('#')));
    if (!guid) {
      throw lines.error("a node-name-map has lines like: 0x0002c903007b78b0 \"leaf1\"");
    }
    if (name.empty() || name.size() > longest_map_name) {
      throw lines.unreadable("a node's name");
    }
    names.emplace(guid_text(*guid), name);
  }
  std::size_t renamed = 0;
  for (Cable& cable : map.cables) {
    if (const auto found = names.find(std::string(identity_of(cable.far_end.switch_name).id)); found != names.end()) {
      cable.far_end.switch_name = identified_switch(found->second, found->first);
      ++renamed;
    }
  }
  for (SwitchLink& link : map.switch_links) {
    for (SwitchLinkEnd* end : {&link.one_end, &link.other_end}) {
      if (const auto found = names.find(guid_text(end->node_guid)); found != names.end() && end->node_guid != 0) {
        end->place.switch_name = identified_switch(found->second, found->first);
        ++renamed;
      }
    }
  }
  name_switch_links(map);
  return renamed;
}

std::size_t read_node_names(const std::filesystem::path& file, FabricMap& map) {
  return apply_node_names(read_text(file, node_names_limit_bytes), file.string(), map);
}

}  // namespace fabric_probe
