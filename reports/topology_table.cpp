#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>
#include <set>

#include "record/slurm_block.hpp"
#include "reports/terminal_text.hpp"
#include "reports/topology_map.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct TreeBranch {
  std::string label;
  std::vector<TreeBranch> children;

  TreeBranch& child(const std::string& name) {
    const auto found = std::ranges::find(children, name, &TreeBranch::label);
    return found != children.end() ? *found : children.emplace_back(TreeBranch{.label = name});
  }
};

/// Of the root port, and the ports into and out of each switch, only the way into a switch is worth a line.
TreeBranch& branch_at(TreeBranch& root, const PciPlace& place) {
  TreeBranch* branch = &root;
  if (place.package) {
    branch = &branch->child(fmt::format("package {}", *place.package));
  }
  if (place.numa_node) {
    branch = &branch->child(fmt::format("NUMA node {}", *place.numa_node));
  }
  if (!place.host_bridge.empty() && !place.whole_switches) {
    branch = &branch->child("host bridge " + place.host_bridge);
  }
  for (std::size_t depth = 0; depth < place.bridges.size(); ++depth) {
    if (place.whole_switches || depth % 2 == 1) {
      branch = &branch->child("switch " + to_text(place.bridges[depth]));
    }
  }
  return *branch;
}

void sort_branches(TreeBranch& branch) {
  const auto is_device = [](const TreeBranch& child) { return child.children.empty(); };
  std::ranges::stable_sort(branch.children, [&](const TreeBranch& a, const TreeBranch& b) {
    if (is_device(a) || is_device(b)) {
      return is_device(a) && !is_device(b);
    }
    const bool by_address = a.label.find(':') != std::string::npos && b.label.find(':') != std::string::npos;
    return by_address ? a.label < b.label : natural_less(a.label, b.label);
  });
  for (TreeBranch& child : branch.children) {
    sort_branches(child);
  }
}

void draw_branches(std::ostream& out, const TreeBranch& branch, const std::string& indent) {
  for (const TreeBranch& child : branch.children) {
    const bool last = &child == &branch.children.back();
    out << indent << (last ? "`- " : "|- ") << printable(child.label) << '\n';
    draw_branches(out, child, indent + (last ? "   " : "|  "));
  }
}

std::string join_known(std::vector<std::string> pieces) {
  std::erase(pieces, "");
  return fmt::format("{}", fmt::join(pieces, "  "));
}

std::string pci_text(const std::optional<PciAddress>& address) {
  return address ? to_text(*address) : "";
}

/// Files written by hand name no devices.
std::string mapped_port_name(const PortInventory& port) {
  return port.device.empty() ? pci_text(port.pci) : fmt::format("{}:{}", port.device, port.number);
}

std::string port_label(const PortInventory& port) {
  constexpr std::array layers{"InfiniBand", "Ethernet", ""};
  return join_known({"HCA", pci_text(port.pci), port.device.empty() ? "" : mapped_port_name(port), port.model,
                     layers.at(static_cast<std::size_t>(port.link_layer)),
                     port.rate && !port.software ? fmt::format("{:g}G", port.rate->value) : "",
                     port.state == PortState::unknown ? "" : std::string(name_of(port.state)),
                     port.data_direct_pci ? "Data Direct " + to_text(*port.data_direct_pci) : "",
                     port.use == PortUse::rail ? "" : "(excluded)"});
}

void write_device_tree(std::ostream& out, const NodeMap& map) {
  TreeBranch root;
  for (std::size_t index = 0; index < map.node.gpus.size(); ++index) {
    const GpuInventory& gpu = map.node.gpus[index];
    branch_at(root, map.gpu_places.at(index)).children.push_back({join_known({"GPU", to_text(gpu.pci), gpu.model})});
  }
  for (std::size_t index = 0; index < map.node.ports.size(); ++index) {
    branch_at(root, map.port_places.at(index)).children.push_back({port_label(map.node.ports[index])});
  }
  sort_branches(root);
  draw_branches(out, root, "");
}

InkedText gpu_remarks(const NodeInventory& node, const GpuInventory& gpu) {
  const PortInventory& port = node.ports.at(*gpu.port);
  std::vector<std::string> remarks;
  std::vector<std::string> planes;
  for (const PortIndex other : gpu.other_ports) {
    planes.push_back(mapped_port_name(node.ports.at(other)));
  }
  if (!planes.empty()) {
    remarks.push_back(fmt::format("also {}", fmt::join(planes, ", ")));
  }
  if (port.state != PortState::active && port.state != PortState::unknown) {
    remarks.push_back(port.state == PortState::down ? "the port is down" : "the port is not active");
  }
  if (gpu.distance == Distance::sys) {
    remarks.emplace_back("no port on its socket or NUMA node");
  }
  for (const PciAddress& bridge : gpu.redirecting_bridges) {
    remarks.push_back((port.data_direct_pci ? "ACS does not suit Data Direct on " : "ACS redirect on ") +
                      to_text(bridge));
  }
  return {fmt::format("{}", fmt::join(remarks, "; ")), Ink::yellow};
}

void write_gpu_rows(TerminalText& text, const NodeInventory& node) {
  std::vector<GridRow> rows;
  for (const GpuInventory& gpu : node.gpus) {
    if (!gpu.port) {
      rows.push_back({{to_text(gpu.pci)}, {"-"}, {"-"}, {"-"}, {"no RDMA port", Ink::yellow}});
      continue;
    }
    const PortInventory& port = node.ports.at(*gpu.port);
    rows.push_back({{to_text(gpu.pci)},
                    {port.device.empty() ? "-" : mapped_port_name(port)},
                    {port.pci ? to_text(*port.pci) : "-"},
                    {std::string(name_of(gpu.distance))},
                    gpu_remarks(node, gpu)});
  }
  text.grid({{"GPU"}, {"HCA"}, {"HCA PCI"}, {"distance"}, {"remarks"}}, std::move(rows));
}

void write_map_section(TerminalText& text, const std::string& heading, const std::vector<std::string>& items) {
  if (!items.empty()) {
    text.blank_line();
    text.line({{heading, Ink::bold}});
    for (const std::string& item : items) {
      text.paragraph("  - ", item);
    }
  }
}

std::vector<std::string> exclusion_lines(const NodeInventory& node) {
  std::vector<std::string> lines;
  for (const PortInventory& port : node.ports) {
    if (port.use != PortUse::rail) {
      lines.push_back(fmt::format("{} ({}): {}", mapped_port_name(port), name_of(port.use), port.use_reason));
    }
  }
  return lines;
}

std::vector<std::string> far_end_lines(const NodeInventory& node, const std::vector<Cable>& cables) {
  std::set<std::string_view> switches;
  for (const Cable& cable : cables) {
    switches.insert(cable.far_end.switch_name);
  }
  const bool is_of_blocks = !switches.empty() && std::ranges::all_of(switches, is_slurm_block);
  std::vector<std::string> lines{is_of_blocks
                                     ? fmt::format("the fabric map has {} in {}", count_of(cables.size(), "node"),
                                                   count_of(switches.size(), "block"))
                                     : fmt::format("the fabric map has {} to {} {}", count_of(cables.size(), "cable"),
                                                   switches.size(), switches.size() == 1 ? "switch" : "switches")};
  for (const PortInventory& port : node.ports) {
    lines.push_back(fmt::format("{} {}", mapped_port_name(port),
                                port.neighbour ? "goes to " + to_text(*port.neighbour) : "is not in it"));
  }
  return lines;
}

std::vector<std::string> map_note_lines(const NodeInventory& node) {
  std::vector<std::string> lines;
  for (const SharedLimit& limit : node.shared_limits) {
    std::vector<std::string> names;
    for (const PortIndex index : limit.ports) {
      names.push_back(mapped_port_name(node.ports.at(index)));
    }
    lines.push_back(fmt::format("{} share {} ({}), and take turns{}", list_some(names), limit.what,
                                to_text(limit.capacity), limit.host_memory_only ? " from host memory" : ""));
  }
  std::vector<std::string> without_rc;
  for (const PortInventory& port : node.ports) {
    if (port.use == PortUse::rail && !port.supports_rc) {
      without_rc.push_back(mapped_port_name(port));
    }
  }
  if (!without_rc.empty()) {
    lines.push_back("mapped but never probed, for lack of reliable connections: " + list_some(without_rc));
  }
  if (std::ranges::any_of(node.gpus, [](const GpuInventory& gpu) {
        return gpu.port && !gpu.pcie_path.empty() && gpu.acs == AcsState::unreadable;
      })) {
    lines.emplace_back("ACS is unreadable: that takes root, and a PCI tree that no hypervisor hides");
  }
  return lines;
}

}  // namespace

void write_topology_table(std::ostream& out, const NodeMap& map, bool colour) {
  const NodeInventory& node = map.node;
  TerminalText text(out, colour);
  const auto rails = static_cast<std::size_t>(std::ranges::count(node.ports, PortUse::rail, &PortInventory::use));
  text.line({{node.host, Ink::bold},
             {fmt::format("{}, {}, {}", count_of(node.gpus.size(), "GPU"), count_of(node.ports.size(), "RDMA port"),
                          count_of(rails, "rail"))},
             {node.virtual_machine ? "virtual machine" : ""},
             {node.iommu == IommuMode::unreadable ? "" : fmt::format("IOMMU {}", name_of(node.iommu))},
             {map.layout_file.empty() ? "" : "from " + map.layout_file}});
  write_device_tree(out, map);
  if (!node.gpus.empty()) {
    text.blank_line();
    write_gpu_rows(text, node);
  }
  if (map.cables) {
    write_map_section(text, "Cables", far_end_lines(node, *map.cables));
  }
  write_map_section(text, "Excluded", exclusion_lines(node));
  write_map_section(text, "Notes", map_note_lines(node));
}

}  // namespace fabric_probe
