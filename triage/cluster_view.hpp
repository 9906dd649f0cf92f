#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "triage/triage.hpp"

namespace fabric_probe::logs {

/// One end of a connection. Hosts are keys here and in every cause, and become names when a finding is written.
struct PortRef {
  std::string host;
  std::string port;  // "mlx5_0:1"; empty where unknown

  friend auto operator<=>(const PortRef&, const PortRef&) = default;
};

struct KnownPort {
  std::string name;  // "mlx5_0:1"
  std::string pci;
  std::string netdev;
  std::string firmware;
  std::optional<int> rail;
  std::optional<SwitchPort> switch_port;
};

struct KnownHost {
  std::string name;
  std::string kernel;
  std::vector<KnownPort> ports;    // NCCL's in its order, then the saved run's rails, then the map's
  std::set<std::string> switches;  // of any of its ports
};

/// The hosts and ports that the logs, a saved run and a fabric map describe between them.
class ClusterView {
 public:
  ClusterView(const LogFacts& facts, const TriageOptions& options);

  const std::map<std::string, KnownHost>& hosts() const { return hosts_; }
  std::string name_of_host(const std::string& host) const;
  std::string link_id(const PortRef& port) const { return name_of_host(port.host) + ":" + port.port; }
  const KnownPort* port(const PortRef& port) const;
  std::vector<PortRef> ports_of(const std::string& host) const;

  /// "mlx5_0:1" for "mlx5_0"; empty for nothing.
  std::string port_of_device(const std::string& host, const std::string& device) const;
  /// The RDMA port behind a network interface or a PCI address; empty where unknown.
  std::string port_of_interface(const std::string& host, const std::string& name) const;

  /// The PCI address behind a network interface's name, where a driver's line gave it; else the name.
  std::string pci_of_interface(const std::string& host, const std::string& name) const;

  /// From an address, a GID, a LID or a name.
  std::optional<PortRef> owner_of(const std::string& address) const;
  void learn_address(const std::string& address, const PortRef& owner);
  void learn_interface(const std::string& host, const std::string& name, const std::string& pci);
  bool is_adapter_interface(const std::string& host, const std::string& name) const;

 private:
  KnownPort& add_port(const std::string& host, const std::string& name);
  void add_run(const RunRecord& run, const FabricMap& map);
  void add_map(const FabricMap& map);

  std::map<std::string, KnownHost> hosts_;
  std::map<std::string, PortRef> owners_;  // the host is empty where several claim the address
  std::map<HostAndName, std::string> pci_of_interface_;
  std::map<HostAndName, std::string> port_of_pci_;
};

}  // namespace fabric_probe::logs
