#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/pci.hpp"
#include "record/units.hpp"
#include "support/enum_names.hpp"

namespace fabric_probe {

enum class Profile { prejob, nightly, soak };
constexpr auto spellings(Profile) {
  return std::array{"prejob", "nightly", "soak"};
}

/// `gpu` makes a GPU that cannot be tested an incomplete run. Host memory is always probed, as the reference.
enum class MemoryChoice { automatic, host, gpu };
constexpr auto spellings(MemoryChoice) {
  return std::array{"auto", "host", "gpu"};
}

/// From the config file: this GPU uses this adapter, whatever the PCIe tree says.
struct GpuOverride {
  PciAddress gpu;
  std::string hca;  // a device name or a PCI address
};

struct DiscoverySettings {
  std::string sysfs_root = "/sys";
  std::string hca_filter;  // syntax of NCCL_IB_HCA; empty selects the rails by topology
  std::vector<GpuOverride> gpu_overrides;
};

/// Chosen on the first rank and sent to every node. The defaults are the pre-job profile.
struct ProbeSettings {
  Profile profile = Profile::prejob;
  Seconds deadline{60};
  Seconds flow_duration{0.5};
  std::optional<std::uint32_t> message_bytes;  // absent: scaled to the rate seen
  int queue_pairs = 2;
  std::optional<int> queue_depth;  // messages in flight on each QP; absent: scaled to the rate seen
  MemoryChoice memory = MemoryChoice::automatic;
  std::vector<std::string> only_links;  // ids; empty means all
  std::uint64_t seed = 1;
  DiscoverySettings discovery;
  bool skip_mlxlink = false;
  bool switch_counters = false;
  bool fixed_duration = false;  // the user chose `flow_duration`, so no flow screens in less
};

}  // namespace fabric_probe
