#include "runner/mpi/control_network.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>

#include "runner/options/places.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string first_word_of(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code absent;
  return {std::filesystem::directory_iterator(folder, absent), std::filesystem::directory_iterator()};
}

/// Software devices share no PCI device with their interface, so only their GID table names it.
bool carries_rdma_port(const std::filesystem::path& sysfs, const std::string& name) {
  const std::filesystem::path interface = sysfs / "class/net" / name;
  if (first_word_of(interface / "type") == std::to_string(ARPHRD_INFINIBAND) ||
      !entries_of(interface / "device/infiniband").empty()) {
    return true;
  }
  for (const auto& device : entries_of(sysfs / "class/infiniband")) {
    for (const auto& port : entries_of(device / "ports")) {
      if (first_word_of(port / "gid_attrs/ndevs/0") == name || first_word_of(device / "parent") == name) {
        return true;
      }
    }
  }
  return false;
}

std::set<std::string> reachable_interface_names() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return {};
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  constexpr unsigned working = IFF_UP | IFF_RUNNING;
  constexpr std::uint32_t link_local_network = 0xA9FE;  // 169.254/16, as on a BMC's USB interface
  std::set<std::string> names;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        (entry->ifa_flags & (working | IFF_LOOPBACK)) == working &&
        ntohl(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr) >> 16 != link_local_network) {
      names.insert(entry->ifa_name);
    }
  }
  return names;
}

/// The kernel lists routes to one destination by rising metric.
std::string default_route_interface() {
  std::ifstream routes("/proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string interface;
    std::string destination;
    std::istringstream(line) >> interface >> destination;
    if (destination == "00000000") {
      return interface;
    }
  }
  return {};
}

std::vector<std::filesystem::path> open_mpi_parameter_files(const Environment& environment,
                                                            const std::filesystem::path& library) {
  const std::filesystem::path name = "openmpi-mca-params.conf";
  std::vector<std::filesystem::path> files{expand_home("~/.openmpi/mca-params.conf"),
                                           library.parent_path() / "../etc" / name};
  const bool is_distributions = library.string().starts_with("/usr/lib") || library.string().starts_with("/lib");
  if (utsname system{}; is_distributions && uname(&system) == 0) {
    files.push_back("/etc/openmpi" / name);                                   // Debian
    files.push_back((std::string("/etc/openmpi-") + system.machine) / name);  // Red Hat
  }
  for (const auto& [variable, value] : environment) {
    if (variable == "OPAL_PREFIX" || variable == "OPAL_SYSCONFDIR") {
      files.push_back(std::filesystem::path(value) / (variable == "OPAL_PREFIX" ? "etc" : "") / name);
    } else if (variable == "OMPI_MCA_mca_base_param_files" || variable == "OMPI_MCA_mca_param_files") {
      const auto named = split(value, ',');
      files.insert(files.end(), named.begin(), named.end());
    }
  }
  return files;
}

bool names_only_harmless_transports(std::string_view list) {
  return std::ranges::all_of(split(list, ','), [](std::string_view name) {
    return name == "self" || name == "vader" || name == "sm" || name == "tcp";
  });
}

/// A BMC shows itself to its host as a USB network adapter, which leads nowhere else.
bool is_usb_adapter(const std::filesystem::path& interface) {
  std::error_code absent;
  return read_symlink(interface / "device/subsystem", absent).filename() == "usb";
}

/// UCX writes an RDMA port as "mlx5_0:1", and has "all" and "^" for what is not named.
bool ucx_interfaces_are_chosen(const Environment& environment) {
  const auto devices = environment.find("UCX_NET_DEVICES");
  return devices != environment.end() && !devices->second.empty() && devices->second != "all" &&
         devices->second.find_first_of(":^") == std::string::npos;
}

}  // namespace

NetworkInterface describe_interface(const std::filesystem::path& sysfs, const std::string& name) {
  const std::string device = name.substr(0, name.find(':'));  // "eth0:1" is a second address of eth0
  NetworkInterface interface{.name = name, .over_rdma_port = carries_rdma_port(sysfs, device)};
  for (const auto& entry : entries_of(sysfs / "class/net" / device)) {
    constexpr std::string_view lower_prefix = "lower_";
    const std::string entry_name = entry.filename();
    interface.has_hardware |= entry_name == "device" && !is_usb_adapter(entry.parent_path());
    if (entry_name.starts_with(lower_prefix)) {
      const NetworkInterface lower = describe_interface(sysfs, entry_name.substr(lower_prefix.size()));
      interface.over_rdma_port |= lower.over_rdma_port;
      interface.has_hardware |= lower.has_hardware;
    }
  }
  return interface;
}

ControlNetwork choose_control_network(std::span<const NetworkInterface> interfaces) {
  const auto names_where = [&](auto wanted) {
    std::vector<std::string> names;
    for (const NetworkInterface& interface : interfaces) {
      if (wanted(interface)) {
        names.push_back(interface.name);
      }
    }
    return names;
  };
  if (std::ranges::none_of(interfaces, &NetworkInterface::over_rdma_port) &&
      std::ranges::none_of(interfaces, &NetworkInterface::has_hardware)) {
    return {};
  }
  if (auto plain =
          names_where([](auto& one) { return !one.over_rdma_port && (one.has_hardware || one.default_route); });
      !plain.empty()) {
    return {std::move(plain)};
  }
  // Management adapters often can do RDMA too. The default route tells them from the rails.
  const auto capable = names_where([](auto& one) { return one.over_rdma_port; });
  if (auto routed = names_where([](auto& one) { return one.default_route; }); !routed.empty()) {
    return {std::move(routed), capable.size() == 1};
  }
  return {capable, true};
}

bool tcp_interfaces_are_chosen(const Environment& environment, std::span<const std::filesystem::path> parameter_files) {
  for (const std::string parameter : {"btl_tcp_if_include", "btl_tcp_if_exclude"}) {
    if (environment.contains("OMPI_MCA_" + parameter)) {
      return true;
    }
    for (const auto& file : parameter_files) {
      std::ifstream lines(file);
      for (std::string line; std::getline(lines, line);) {
        if (trim(line).starts_with(parameter)) {
          return true;
        }
      }
    }
  }
  return false;
}

Environment open_mpi_settings(const Environment& environment, const ControlNetwork& network) {
  // Sites export UCX and hcoll for their jobs, and those would open the very ports under test.
  Environment settings{{"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_coll", "^hcoll,ucc"}, {"OMPI_MCA_osc", "^ucx"}};
  const auto transports = environment.find("OMPI_MCA_btl");
  if (transports == environment.end() || !names_only_harmless_transports(transports->second) ||
      transports->second.find("tcp") == std::string::npos) {
    settings["OMPI_MCA_btl"] = "self,vader,tcp";
  }
  if (!network.interfaces.empty()) {
    settings["OMPI_MCA_btl_tcp_if_include"] = fmt::format("{}", fmt::join(network.interfaces, ","));
  }
  return settings;
}

Environment mpich_settings(const Environment& environment, const ControlNetwork& network) {
  Environment settings{
      {"UCX_TLS", "self,sm,tcp"}, {"FI_PROVIDER", "tcp"}, {"I_MPI_OFI_PROVIDER", "tcp"}, {"I_MPI_FABRICS", "shm:ofi"}};
  if (!ucx_interfaces_are_chosen(environment)) {
    settings["UCX_NET_DEVICES"] =
        network.interfaces.empty() ? "all" : fmt::format("{}", fmt::join(network.interfaces, ","));
  }
  for (const char* variable : {"FI_TCP_IFACE", "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"}) {
    if (!network.interfaces.empty() && !environment.contains(variable)) {
      settings[variable] = network.interfaces.front();
    }
  }
  return settings;
}

bool can_be_kept_off_the_rails(const MpiLibrary& library) {
  return library.abi == MpiAbi::open_mpi || library.name.starts_with("MPICH") || library.name.starts_with("Intel");
}

bool keep_mpi_off_the_rails(const MpiLibrary& library) {
  const Environment environment = process_environment();
  const bool open_mpi = library.abi == MpiAbi::open_mpi;
  std::vector<NetworkInterface> interfaces;
  if (!open_mpi || !tcp_interfaces_are_chosen(environment, open_mpi_parameter_files(environment, library.file))) {
    const std::string routed = default_route_interface();
    for (const std::string& name : reachable_interface_names()) {
      interfaces.push_back(describe_interface("/sys", name));
      interfaces.back().default_route = name == routed;
    }
  }
  const ControlNetwork network = choose_control_network(interfaces);
  for (const auto& [variable, value] :
       open_mpi ? open_mpi_settings(environment, network) : mpich_settings(environment, network)) {
    setenv(variable.c_str(), value.c_str(), 1);
  }
  return !network.on_rails;
}

}  // namespace fabric_probe
