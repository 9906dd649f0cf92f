#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runner/mpi/mpi_library.hpp"
#include "topology/discover.hpp"

// Keeps MPI's own traffic off the rails: a broken rail must not cost the report, nor our messages disturb a flow.

namespace fabric_probe {

/// A network interface that is up, and has an IPv4 address that another host could reach.
struct NetworkInterface {
  std::string name;
  bool over_rdma_port = false;  // itself, or as a VLAN, bond or bridge
  bool has_hardware = false;    // not so docker0, a tunnel, a pod's veth, or the USB gadget of a BMC
  bool default_route = false;
};

NetworkInterface describe_interface(const std::filesystem::path& sysfs, const std::string& name);

struct ControlNetwork {
  std::vector<std::string> interfaces;  // empty leaves the choice to MPI
  bool on_rails = false;
};

/// Each node chooses alone, before it can talk to the others, and by what interfaces are rather than their names.
ControlNetwork choose_control_network(std::span<const NetworkInterface> interfaces);

/// Whether the environment, or one of these Open MPI parameter files, already chooses the TCP interfaces.
bool tcp_interfaces_are_chosen(const Environment& environment, std::span<const std::filesystem::path> parameter_files);

/// The variables to set before MPI starts.
Environment open_mpi_settings(const Environment& environment, const ControlNetwork& network);
/// The same for MPICH and Intel MPI, whether they were built on UCX, libfabric or plain sockets.
Environment mpich_settings(const Environment& environment, const ControlNetwork& network);

/// Whether those settings bind an MPI of this name. MVAPICH, for one, opens the RDMA ports itself.
bool can_be_kept_off_the_rails(const MpiLibrary& library);

/// Sets them in this process. Returns false where this node has no network but its rails.
bool keep_mpi_off_the_rails(const MpiLibrary& library);

}  // namespace fabric_probe
