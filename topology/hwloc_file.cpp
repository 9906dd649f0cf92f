#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "record/addressing.hpp"
#include "support/text.hpp"
#include "topology/host_facts.hpp"
#include "topology/hwloc_tree.hpp"
#include "topology/port_state.hpp"
#include "topology/sysfs_adapters.hpp"
#include "topology/xml_file.hpp"

namespace fabric_probe {
namespace {

/// hwloc's built-in parser reads little but its own output. Hand it just the objects, written as it would write them.
void copy_hwloc_objects(const pugi::xml_node& from, pugi::xml_node to) {
  for (const pugi::xml_attribute attribute : from.attributes()) {
    std::string value = attribute.value();
    std::ranges::replace_if(value, [](unsigned char letter) { return letter < ' ' || letter == '>'; }, ' ');
    to.append_attribute(attribute.name()).set_value(value.c_str());
  }
  for (const pugi::xml_node child : from.children()) {
    const std::string_view name = child.name();
    if (name == "object" || (name == "info" && from.parent().parent())) {
      copy_hwloc_objects(child, to.append_child(child.name()));
    }
  }
}

std::string plain_hwloc_xml(const XmlFile& file) {
  pugi::xml_document plain;
  copy_hwloc_objects(file.root(), plain.append_child("topology"));
  std::ostringstream text;
  plain.save(text, "", pugi::format_indent | pugi::format_no_declaration);
  return std::move(text).str();
}

/// hwloc answers some inconsistent files with a failed assertion, so a child process tries first.
bool hwloc_survives(const std::string& xml) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    alarm(20);
    _exit(hwloc_of_xml(xml) ? 0 : 1);
  }
  int status = 0;
  return child < 0 || waitpid(child, &status, 0) < 0 || (WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

HwlocTree load_hwloc_file(const XmlFile& file) {
  const std::string xml = plain_hwloc_xml(file);
  if (HwlocTree tree = hwloc_survives(xml) ? hwloc_of_xml(xml) : nullptr) {
    return tree;
  }
  const std::string_view version = file.root().attribute("version").value();
  if (parse_number(version).value_or(1) >= 3) {
    throw file.error_at(file.root(),
                        fmt::format("hwloc XML version {} cannot be read by hwloc {}; export it again with "
                                    "'lstopo --of xml --export-xml-flags v2'",
                                    printable(version), HWLOC_VERSION));
  }
  throw InputError(file.name(),
                   "hwloc rejects this topology as incomplete or inconsistent; 'HWLOC_XML_VERBOSE=1 lstopo "
                   "-i FILE' says where");
}

std::string hwloc_info(hwloc_obj& object, const std::string& name) {
  const char* value = hwloc_obj_get_info_by_name(&object, name.c_str());
  return value == nullptr ? "" : std::string(trim(value));
}

Adapter adapter_at(hwloc_obj& object, const PciFunction& function) {
  Adapter card{.identity = function.identity, .place = function.place};
  card.port.pci = function.address;
  card.port.model = function.name.empty() ? to_text(function.identity) : function.name;
  card.port.link_layer = link_layer_of(function.identity);
  card.port.family = is_efa(function.identity) ? DriverFamily::efa : DriverFamily::other;
  card.port.supports_rc = !is_efa(function.identity);
  card.kind = fmt::format("{} {:04x} {:04x}", to_text(function.identity), function.identity.subsystem_device,
                          function.identity.class_code);
  if (const double gigabytes_per_s = object.attr->pcidev.linkspeed; gigabytes_per_s > 0) {
    card.pcie_rate = Gbps{gigabytes_per_s * 8};
  }
  return card;
}

/// hwloc gives the kernel's numbers: 1 is down, up to 4 for active.
PortState port_state_numbered(const std::string& text) {
  const std::uint64_t number = parse_unsigned(text).value_or(0);
  return number <= static_cast<std::uint64_t>(PortState::active) ? static_cast<PortState>(number) : PortState::unknown;
}

void add_hwloc_ports(hwloc_obj& device, Adapter card, std::vector<Adapter>& adapters) {
  card.port.device = device.name == nullptr ? "" : device.name;
  if (card.port.family == DriverFamily::other) {
    card.port.family = driver_family_of(card.port.device);
  }
  const std::size_t before = adapters.size();
  for (int number = 1; number <= UINT8_MAX; ++number) {
    const std::string state = hwloc_info(device, fmt::format("Port{}State", number));
    if (state.empty()) {
      continue;
    }
    PortInventory& port = adapters.emplace_back(card).port;
    port.number = number;
    port.state = port_state_numbered(state);
    const auto gid = parse_gid(hwloc_info(device, fmt::format("Port{}GID0", number)));
    port.guid = gid && port.link_layer == LinkLayer::infiniband ? interface_id_of(*gid)
                                                                : parse_guid(hwloc_info(device, "NodeGUID"));
  }
  if (adapters.size() == before) {
    adapters.push_back(std::move(card));
  }
}

bool is_rdma_os_device(const hwloc_obj& object) {
  return object.type == HWLOC_OBJ_OS_DEVICE && object.attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
}

/// For a file saved without OS devices, or before the driver was loaded.
bool looks_like_rdma_adapter(const PciIdentity& identity) {
  return link_layer_of(identity) == LinkLayer::infiniband || identity.class_code == pci_class::fabric ||
         is_efa(identity) || (identity.vendor == pci_vendor::mellanox && identity.class_code == pci_class::ethernet);
}

}  // namespace

Machine read_hwloc_machine(const XmlFile& file) {
  const HwlocTree tree = load_hwloc_file(file);
  Machine machine{.layout_file = file.name()};
  hwloc_obj& root = *hwloc_get_root_obj(tree.get());
  machine.node.host = hwloc_info(root, "HostName");
  machine.node.kernel = hwloc_info(root, "OSRelease");
  machine.node.virtual_machine =
      names_virtual_machine(hwloc_info(root, "DMISysVendor"), hwloc_info(root, "DMIProductName"));

  std::vector<Adapter> nameless;
  for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_pcidev(tree.get(), object)) != nullptr;) {
    const auto& pci = object->attr->pcidev;
    const PciFunction& function = machine.functions.emplace_back(
        PciFunction{.address = pci_address_of(*object),
                    .identity = {pci.class_id, pci.vendor_id, pci.device_id, pci.subdevice_id},
                    .place = place_of(*tree, *object),
                    .name = hwloc_info(*object, "PCIDevice")});
    for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling) {
      if (is_rdma_os_device(*child)) {
        add_hwloc_ports(*child, adapter_at(*object, function), machine.adapters);
      }
    }
    if (looks_like_rdma_adapter(function.identity)) {
      nameless.push_back(adapter_at(*object, function));
    }
  }
  if (machine.adapters.empty()) {
    machine.adapters = std::move(nameless);
  }
  if (machine.functions.empty()) {
    machine.node.warnings.emplace_back("the file lists no PCI device; export it with 'lstopo --whole-io --of xml'");
  }
  return machine;
}

}  // namespace fabric_probe
