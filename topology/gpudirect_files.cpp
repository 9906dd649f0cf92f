#include "topology/gpudirect_files.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/text.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

/// Only the open flavour of NVIDIA's module exports dma-bufs. Absent where no file tells.
std::optional<bool> nvidia_module_is_open(const std::filesystem::path& root) {
  if (const std::string version = sysfs::is_live(root) ? sysfs::text("/proc/driver/nvidia/version") : "";
      version.starts_with("NVRM version")) {
    return version.find("Open Kernel Module") != std::string::npos;
  }
  const std::filesystem::path taint = root / "module/nvidia/taint";  // P is for a proprietary licence
  return sysfs::present(taint) ? std::optional(sysfs::text(taint).find('P') == std::string::npos) : std::nullopt;
}

/// RDMA takes dma-bufs since Linux 5.12. Absent for an older enterprise kernel, which may have it backported.
std::optional<bool> kernel_registers_dmabufs(const std::string& release) {
  const auto parts = split(release, '.');
  const auto major = parse_unsigned(parts.front());
  const auto minor = parts.size() > 1 ? parse_unsigned(parts[1]) : std::nullopt;
  if (!major || !minor) {
    return std::nullopt;
  }
  if (*major > 5 || (*major == 5 && *minor >= 12)) {
    return true;
  }
  return release.find(".el") == std::string::npos ? std::optional(false) : std::nullopt;
}

std::pair<GpuAccess, std::string> nvidia_access_by_files(const std::filesystem::path& root, const std::string& kernel,
                                                         bool data_direct) {
  if (!sysfs::present(root / "module/nvidia")) {
    return {GpuAccess::not_driven, "the NVIDIA driver is not loaded"};
  }
  const std::optional<bool> open = nvidia_module_is_open(root);
  const std::optional<bool> recent = kernel_registers_dmabufs(kernel);
  if (open == true && recent == true) {
    return {GpuAccess::dmabuf, ""};
  }
  if (!data_direct && peermem_module_loaded(root)) {
    return {GpuAccess::peermem, ""};
  }
  const std::string no_peermem = data_direct ? "Data Direct cannot use nvidia_peermem" : "nvidia_peermem is not loaded";
  if (open != false && recent != false) {
    return {GpuAccess::not_driven, no_peermem + ", and no file says whether dma-buf works"};
  }
  const std::string why_no_dmabuf =
      open == false ? "the NVIDIA kernel module is the proprietary one" : "Linux " + kernel + " is older than 5.12";
  return {GpuAccess::unavailable, "dma-buf: " + why_no_dmabuf + "; peermem: " + no_peermem};
}

}  // namespace

bool peermem_module_loaded(const std::filesystem::path& sysfs_root) {
  constexpr std::array markers{"module/nvidia_peermem/version", "kernel/mm/memory_peers/nv_mem/version",
                               "kernel/mm/memory_peers/nv_mem_nc/version"};
  return std::ranges::any_of(markers, [&](const char* marker) { return sysfs::present(sysfs_root / marker); });
}

void infer_gpu_access(const std::filesystem::path& sysfs_root, NodeInventory& node) {
  const bool data_direct =
      std::ranges::any_of(node.ports, [](const PortInventory& port) { return port.data_direct_pci.has_value(); });
  const auto [access, reason] = nvidia_access_by_files(sysfs_root, node.kernel, data_direct);
  for (GpuInventory& gpu : node.gpus) {
    const bool is_nvidia = gpu.vendor == GpuVendor::nvidia;
    gpu.access = is_nvidia ? access : GpuAccess::not_driven;
    gpu.access_reason = is_nvidia ? reason : "GPUDirect prerequisites are known only for NVIDIA GPUs";
  }
}

}  // namespace fabric_probe
