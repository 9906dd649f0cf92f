#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/common/files.hpp"
#include "tests/doubles/verbs_double.hpp"
#include "topology/discover.hpp"

namespace fabric_probe {

struct PciKind {
  const char* class_code;
  const char* vendor;
  const char* device;
};

inline constexpr PcieLink gen5_x16{32, 16};
inline constexpr PcieLink gen6_x16{64, 16};

struct BuiltAdapter {
  std::string name;
  std::string board;
  LinkLayer layer = LinkLayer::infiniband;
  int gbps = 400;
  std::string driver = "mlx5_core";
  std::vector<int> ports{1};  // that carry data
  int disabled_ports_up_to = 0;
  int network = 0;  // of its first port; each further port takes the next
  bool has_address = true;
  bool has_uverbs_node = true;
  std::vector<std::uint16_t> pkeys{0xffff};
  std::string bond;               // the interface that its addresses are on, if it is one
  std::string data_direct;        // that function's address
  double host_memory_gbps = 455;  // for all its ports together
};

/// One node of a cluster: a sysfs tree laid out as the kernel does it and completed as a capture is, with the verbs
/// double's side of the same ports. Functions are named by their folders.
class BuiltNode {
 public:
  using Folder = std::filesystem::path;

  explicit BuiltNode(int index);

  /// "0000:10" is the root bus.
  static Folder root_bus(const std::string& bus) { return "devices/pci" + bus; }
  Folder add_function(const Folder& above, const std::string& address, const PciKind& kind, const PcieLink& link,
                      int numa_node);
  Folder add_bridge(const Folder& above, const std::string& address, const PcieLink& link, int numa_node,
                    std::uint8_t acs_control = 0);
  Folder add_gpu(const Folder& above, const std::string& address, const PciKind& kind, const PcieLink& link,
                 int numa_node);
  void add_adapter(const Folder& function, const BuiltAdapter& adapter);

  void set_current_link(const Folder& function, const PcieLink& link) const;
  void set_iommu_type(const Folder& function, const std::string& type) const;
  void write(const Folder& file, const std::string& line) const { sysfs_.write(file, line + "\n"); }
  void link(const Folder& name, const Folder& target) const;

  std::string root() const { return sysfs_.path().string(); }

  const int index;
  DoubleHost host;
  Environment environment;
  std::vector<std::string> gpus;                 // their addresses
  std::map<std::string, BuiltAdapter> adapters;  // by name

 private:
  void add_port(const Folder& device, const BuiltAdapter& adapter, int number, int network);
  void add_counters(const Folder& port, const std::string& driver) const;

  ScratchFolder sysfs_;
  int ports_made_ = 0;
};

}  // namespace fabric_probe
