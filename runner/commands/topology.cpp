#include <fmt/format.h>

#include <iostream>

#include "reports/archive.hpp"
#include "reports/topology_map.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/options/chosen_map.hpp"
#include "runner/options/configuration.hpp"
#include "runner/options/format.hpp"
#include "runner/run/clock.hpp"
#include "support/input.hpp"
#include "support/output_file.hpp"
#include "topology/capture.hpp"
#include "topology/discover.hpp"
#include "topology/host_facts.hpp"
#include "topology/maps/switch_ports.hpp"
#include "topology/topology_file.hpp"

namespace fabric_probe {
namespace {

CommandSyntax topology_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe topology",
      .usage = "fabric-probe topology [--from XML] [options]",
      .summary = "Shows which RDMA port serves each GPU, and which ports a probe would leave out. Sends no traffic.",
      .flags = {{"from", "XML", "map the machine in this hwloc export or NCCL topology file, not this node"},
                {"capture", "FILE.tar.gz",
                 "also pack all that was read, for a bug report; --sysfs replays the unpacked folder"},
                {"redact", "", "replace the host name, GUIDs and addresses in the capture"},
                format_flag(listing_formats)},
      .examples =
          "  fabric-probe topology\n"
          "  fabric-probe topology --from node.xml --format json\n"
          "  fabric-probe topology --fabric-map ibnetdiscover.txt\n"
          "  fabric-probe topology --capture node.tar.gz --redact\n"
          "  lstopo --of xml | fabric-probe topology --from /dev/stdin\n"};
  syntax.add_flags({setting_flags({"sysfs", "hca", "fabric-map", "node-name-map", "config"})});
  return syntax;
}

void write_capture(const std::filesystem::path& file, const CapturedTree& tree) {
  const std::string folder = "fabric-probe-capture/";
  std::vector<ArchiveEntry> entries;
  for (const auto& [path, entry] : tree) {
    const auto kind = entry.kind == CapturedEntry::Kind::file   ? ArchiveEntry::Kind::file
                      : entry.kind == CapturedEntry::Kind::link ? ArchiveEntry::Kind::link
                                                                : ArchiveEntry::Kind::folder;
    entries.push_back({folder + path, entry.content, kind});
  }
  try {
    write_atomically(file, [&](std::ostream& stream) { write_archive(stream, entries, utc_now()); });
  } catch (const std::system_error& error) {
    throw InputError("--capture", fmt::format("cannot write {}: {}", file.string(), error.code().message()));
  }
}

NodeMap map_chosen_source(const CommandLine& line, const DiscoverySettings& settings) {
  const auto capture_file = line.value("capture");
  if (line.has("redact") && !capture_file) {
    throw InputError("--redact", "applies to a capture; add --capture FILE.tar.gz");
  }
  if (const auto file = line.value("from")) {
    if (line.has("sysfs")) {
      throw InputError("--from", "cannot be combined with --sysfs; each names the machine to map");
    }
    if (capture_file) {
      throw InputError("--capture", "cannot be combined with --from; that file already describes the machine");
    }
    return map_topology_file(*file, settings);
  }
  check_sysfs_tree(settings.sysfs_root);
  if (!capture_file) {
    return map_this_node(settings, process_environment());
  }
  Capture capture = capture_this_node(settings, process_environment());
  write_capture(*capture_file, line.has("redact") ? redact_capture(capture.tree) : capture.tree);
  return std::move(capture.map);
}

/// Every port's far end, rail or not.
void add_cables(const MapFile& file, NodeMap& map) {
  RunRecord record{.nodes = {map.node}};
  for (PortIndex port = 0; port < map.node.ports.size(); ++port) {
    record.links.push_back({.port = port});
  }
  name_switch_ports(record.nodes, file.map, record.links);
  for (const Link& link : record.links) {
    map.node.ports[link.port].neighbour = link.switch_port;
  }
  std::erase_if(record.links, [&](const Link& link) { return map.node.ports[link.port].use != PortUse::rail; });
  check_map_fits(record, file.map, file.name);
  map.cables = listed_cables(file.map);
}

}  // namespace

ExitCode topology_command(Arguments arguments) {
  const CommandSyntax syntax = topology_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  const Format format = chosen_format(line, listing_formats);
  const Configuration configuration = configure(line);
  NodeMap map = map_chosen_source(line, configuration.probe.discovery);
  if (const auto file = read_chosen_map(configuration)) {
    add_cables(*file, map);
  }
  for (const std::string& warning : map.node.warnings) {
    print_warning(warning);
  }
  if (format == Format::json) {
    write_topology_json(std::cout, map);
  } else {
    write_topology_table(std::cout, map, stdout_takes_colour());
  }
  return ExitCode::healthy;
}

}  // namespace fabric_probe
