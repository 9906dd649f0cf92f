#include "topology/data_direct.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "support/text.hpp"
#include "topology/sysfs.hpp"

struct ibv_device;
struct ibv_context;

namespace fabric_probe {
namespace {

bool is_data_direct_function(const PciFunction& function) {
  return function.identity.vendor == pci_vendor::mellanox && function.identity.device == 0x2100;
}

template <typename Function>
Function* library_function(void* library, const char* name) {
  return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
}

/// A line for each device: its name, a blank and the address.
std::string query_data_direct() {
  // Never closed: libibverbs keeps pointers into its providers. Its own symbols are found through libmlx5.
  void* mlx5 = dlopen("libmlx5.so.1", RTLD_NOW);
  auto* get_path = library_function<int(ibv_context*, char*, std::size_t)>(mlx5, "mlx5dv_get_data_direct_sysfs_path");
  auto* is_mlx5 = library_function<bool(ibv_device*)>(mlx5, "mlx5dv_is_supported");
  auto* get_list = library_function<ibv_device**(int*)>(mlx5, "ibv_get_device_list");
  auto* free_list = library_function<void(ibv_device**)>(mlx5, "ibv_free_device_list");
  auto* get_name = library_function<const char*(ibv_device*)>(mlx5, "ibv_get_device_name");
  auto* open_device = library_function<ibv_context*(ibv_device*)>(mlx5, "ibv_open_device");
  auto* close_device = library_function<int(ibv_context*)>(mlx5, "ibv_close_device");
  ibv_device** devices = get_path == nullptr ? nullptr : get_list(nullptr);
  if (devices == nullptr) {
    return {};
  }
  std::string lines;
  for (ibv_device** device = devices; *device != nullptr; ++device) {
    ibv_context* context = is_mlx5(*device) ? open_device(*device) : nullptr;
    if (context == nullptr) {
      continue;
    }
    std::array<char, PATH_MAX> path{};
    if (get_path(context, path.data(), path.size() - 1) == 0) {
      if (const auto address = parse_pci_address(std::filesystem::path(path.data()).filename().string())) {
        lines += fmt::format("{} {}\n", get_name(*device), to_text(*address));
      }
    }
    close_device(context);
  }
  free_list(devices);
  return lines;
}

}  // namespace

DataDirectPaths read_data_direct(const std::filesystem::path& root) {
  const std::string lines =
      sysfs::answer(root, "data-direct", [&] { return sysfs::is_live(root) ? query_data_direct() : ""; });
  DataDirectPaths paths;
  for (const std::string_view line : split(lines, '\n')) {
    const auto words = split(line, ' ');
    if (const auto address = words.size() == 2 ? parse_pci_address(words.back()) : std::nullopt) {
      paths.emplace(words.front(), *address);
    }
  }
  return paths;
}

void apply_data_direct(Machine& machine, const std::function<DataDirectPaths()>& query) {
  const auto setting = machine.node.nccl_settings.find("NCCL_IB_DATA_DIRECT");
  const bool is_turned_off =
      setting != machine.node.nccl_settings.end() && parse_number(setting->second).value_or(1) <= 0;
  if (is_turned_off || std::ranges::none_of(machine.functions, is_data_direct_function)) {
    return;
  }
  const DataDirectPaths paths = query();
  if (paths.empty()) {
    machine.node.warnings.emplace_back(
        "this node has Data Direct functions, but no adapter says which is its own (that needs rdma-core 54 and access "
        "to the device); GPUs are mapped by the adapters' ordinary PCI paths");
  }
  for (Adapter& adapter : machine.adapters) {
    const auto path = paths.find(adapter.port.device);
    const auto function = path == paths.end()
                              ? machine.functions.end()
                              : std::ranges::find(machine.functions, path->second, &PciFunction::address);
    if (function != machine.functions.end()) {
      adapter.port.data_direct_pci = function->address;
      adapter.place = function->place;
    }
  }
}

}  // namespace fabric_probe
