#include "topology/sysfs_pci.hpp"

#include <linux/pci_regs.h>

#include <algorithm>

#include "support/text.hpp"
#include "topology/discover.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

/// Stricter than `parse_pci_address`, since other folders on a device's path hold colons and dots too.
std::optional<PciAddress> pci_folder_address(const std::string& name) {
  const auto address = parse_pci_address(name);
  return address && to_text(*address) == name ? address : std::nullopt;
}

fs::path search_device_tree(const fs::path& root, const std::string& name) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root / "devices", error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename() == name) {
      return entry->path();
    }
  }
  return {};
}

/// Copies of sysfs often lose its links, and keep a function's files under only one of the ways to it.
fs::path pci_file(const fs::path& root, const PciAddress& address, std::string_view file) {
  const std::string name = to_text(address);
  fs::path usual = root / "bus/pci/devices" / name / file;
  if (sysfs::present(usual) || sysfs::is_live(root)) {
    return usual;
  }
  fs::path by_bus = root / "class/pci_bus" / name.substr(0, name.rfind(':')) / "device" / name / file;
  if (sysfs::present(by_bus)) {
    return by_bus;
  }
  const fs::path found = sysfs::present(root / "bus/pci/devices") ? fs::path() : search_device_tree(root, name);
  return found.empty() ? usual : found / file;
}

/// `which` is "current" or "max". Speeds read "8.0 GT/s PCIe", "8 GT/s" or "Unknown".
std::optional<PcieLink> read_link_files(const fs::path& root, const PciAddress& address, const std::string& which) {
  const std::string speed_text = sysfs::text(pci_file(root, address, which + "_link_speed"));
  const auto speed = parse_number(split(speed_text, ' ').front());
  const auto lanes = sysfs::number(pci_file(root, address, which + "_link_width"));
  constexpr std::uint64_t most_lanes = 32;  // 63 and 255 stand for "unknown"
  if (!speed || *speed <= 0 || !lanes || *lanes == 0 || *lanes > most_lanes) {
    return std::nullopt;
  }
  return PcieLink{*speed, static_cast<int>(*lanes)};
}

std::optional<std::uint64_t> read_aer_total(const fs::path& file) {
  const std::string content = sysfs::text(file);
  std::optional<std::uint64_t> sum;
  for (const std::string_view line : split(content, '\n')) {
    const auto count = parse_unsigned(line.substr(line.rfind(' ') + 1));
    if (count && line.starts_with("TOTAL_ERR_")) {
      return count;
    }
    if (count) {
      sum = sum.value_or(0) + *count;
    }
  }
  return sum;
}

/// Each word read is a slow bus transaction, so read no more than we need.
std::optional<std::uint32_t> read_config_word(const fs::path& config, std::uint32_t offset) {
  const std::string bytes = sysfs::bytes(config, offset, sizeof(std::uint32_t));
  if (bytes.size() < sizeof(std::uint32_t)) {
    return std::nullopt;
  }
  std::uint32_t word = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    word |= std::uint32_t{static_cast<std::uint8_t>(bytes[at])} << (8 * at);
  }
  return word;
}

}  // namespace

std::optional<PciAddress> enclosing_pci_function(const fs::path& folder) {
  std::optional<PciAddress> innermost;
  for (const fs::path& part : sysfs::resolved(folder)) {
    if (const auto address = pci_folder_address(part.string())) {
      innermost = address;
    }
  }
  return innermost;
}

std::vector<PciAddress> list_pci_functions(const fs::path& root) {
  std::vector<PciAddress> addresses;
  for (const std::string& name : sysfs::names(root / "bus/pci/devices")) {
    if (const auto address = pci_folder_address(name)) {
      addresses.push_back(*address);
    }
  }
  return addresses;
}

PciIdentity read_pci_identity(const fs::path& root, const PciAddress& address) {
  const fs::path folder = root / "bus/pci/devices" / to_text(address);
  const auto field = [&](const char* file, int shift = 0) {
    return static_cast<std::uint16_t>(sysfs::number(folder / file, 16).value_or(0) >> shift);
  };
  return {field("class", 8), field("vendor"), field("device"), field("subsystem_device")};
}

PciPlace read_pci_place(const fs::path& root, const PciAddress& address) {
  PciPlace place;
  for (const fs::path& part : sysfs::resolved(pci_file(root, address, "."))) {
    const std::string name = part.string();
    if (name.starts_with("pci") && name.find(':') != std::string::npos) {
      place.host_bridge = name.substr(3);
      place.bridges.clear();
    } else if (const auto bridge = pci_folder_address(name); bridge && *bridge != address) {
      place.bridges.push_back(*bridge);
    }
  }
  if (const auto node = sysfs::number(pci_file(root, address, "numa_node"))) {
    place.numa_node = static_cast<int>(*node);
  }
  return place;
}

std::optional<PciAddress> read_physical_function(const fs::path& root, const PciAddress& address) {
  return enclosing_pci_function(pci_file(root, address, "physfn"));
}

std::string read_pci_driver(const fs::path& root, const PciAddress& address) {
  return sysfs::link_name(root / "bus/pci/devices" / to_text(address) / "driver");
}

std::vector<PcieHop> read_pcie_path(const fs::path& root, const PciAddress& address) {
  std::vector<PciAddress> chain = read_pci_place(root, address).bridges;
  chain.push_back(read_physical_function(root, address).value_or(address));  // a virtual function has no link

  // Upwards, the chain alternates between a physical link and the inside of a switch.
  std::vector<PcieHop> path;
  while (!chain.empty()) {
    PcieHop hop{.lower = chain.back()};
    chain.pop_back();
    hop.current = read_link_files(root, hop.lower, "current");
    hop.lower_max = read_link_files(root, hop.lower, "max");
    if (!chain.empty()) {
      hop.upper = chain.back();
      chain.pop_back();
      hop.upper_max = read_link_files(root, *hop.upper, "max");
    }
    path.push_back(hop);
  }
  return path;
}

std::optional<PcieLink> read_pcie_link(const std::string& sysfs_root, const PcieHop& hop) {
  return read_link_files(sysfs_root, hop.lower, "current");
}

std::optional<AerCounts> read_aer_counts(const std::string& sysfs_root, const PcieHop& hop) {
  std::optional<AerCounts> counts;
  for (const std::optional<PciAddress>& end : {std::optional(hop.lower), hop.upper}) {
    if (!end) {
      continue;
    }
    const auto correctable = read_aer_total(pci_file(sysfs_root, *end, "aer_dev_correctable"));
    const auto nonfatal = read_aer_total(pci_file(sysfs_root, *end, "aer_dev_nonfatal"));
    const auto fatal = read_aer_total(pci_file(sysfs_root, *end, "aer_dev_fatal"));
    if (correctable || nonfatal || fatal) {
      counts = counts.value_or(AerCounts{});
      counts->correctable += correctable.value_or(0);
      counts->nonfatal += nonfatal.value_or(0);
      counts->fatal += fatal.value_or(0);
    }
  }
  return counts;
}

std::optional<std::uint16_t> read_acs_control(const fs::path& root, const PciAddress& bridge) {
  const fs::path config = pci_file(root, bridge, "config");
  constexpr int most_capabilities = (PCI_CFG_SPACE_EXP_SIZE - PCI_CFG_SPACE_SIZE) / 8;
  std::uint32_t offset = PCI_CFG_SPACE_SIZE;
  for (int seen = 0; seen < most_capabilities; ++seen) {
    const auto header = read_config_word(config, offset);  // without root the file ends after 64 bytes
    if (!header || *header == UINT32_MAX) {
      return std::nullopt;
    }
    if (PCI_EXT_CAP_ID(*header) == PCI_EXT_CAP_ID_ACS) {
      const auto capability_and_control = read_config_word(config, offset + PCI_ACS_CAP);
      return capability_and_control ? std::optional(static_cast<std::uint16_t>(*capability_and_control >> 16))
                                    : std::nullopt;
    }
    offset = PCI_EXT_CAP_NEXT(*header);
    if (offset < PCI_CFG_SPACE_SIZE) {
      return 0;
    }
  }
  return std::nullopt;
}

IommuMode read_iommu_mode(const fs::path& root, std::span<const PciAddress> devices) {
  IommuMode mode = IommuMode::unreadable;
  for (const PciAddress& device : devices) {
    const std::string type = sysfs::text(pci_file(root, device, "iommu_group/type"));
    if (type.starts_with("DMA")) {
      return IommuMode::translating;
    }
    if (type == "identity") {
      mode = IommuMode::passthrough;
    }
  }
  const fs::path groups = root / "kernel/iommu_groups";
  return mode == IommuMode::unreadable && sysfs::present(groups) && sysfs::names(groups).empty() ? IommuMode::off
                                                                                                 : mode;
}

}  // namespace fabric_probe
