#include "topology/host_facts.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <climits>

#include "support/input.hpp"
#include "support/text.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

/// Absent where the processor has no way to say.
std::optional<bool> processor_reports_hypervisor() {
#if defined(__x86_64__)
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0) {
    return (ecx >> 31) != 0;
  }
#endif
  return std::nullopt;
}

bool detect_virtual_machine(const fs::path& root) {
  const std::string by_processor = sysfs::answer(root, "hypervisor", [&] {
    return sysfs::is_live(root) && processor_reports_hypervisor().value_or(false) ? "yes" : "";
  });
  return !by_processor.empty() || !sysfs::text(root / "hypervisor/type").empty() ||
         names_virtual_machine(sysfs::text(root / "class/dmi/id/sys_vendor"),
                               sysfs::text(root / "class/dmi/id/product_name"));
}

/// As in NCCL, the first value given stands, and nothing is trimmed or unquoted.
void add_nccl_conf(const fs::path& file, NodeInventory& node) {
  if (!sysfs::present(file)) {
    return;
  }
  try {
    const std::string content = read_text(file, mebibyte);
    for (const std::string_view line : split(content, '\n')) {
      if (const std::size_t equals = line.find('='); line.starts_with("NCCL_") && equals != std::string_view::npos) {
        node.nccl_settings.emplace(line.substr(0, equals), line.substr(equals + 1));
      }
    }
  } catch (const InputError& error) {
    node.warnings.emplace_back(error.what());
  }
}

void read_nccl_settings(const fs::path& root, const Environment& environment, NodeInventory& node) {
  for (const auto& [name, value] : environment) {
    if (name.starts_with("NCCL_")) {
      node.nccl_settings.emplace(name, value);
    }
  }
  const auto named = environment.find("NCCL_CONF_FILE");
  const auto home = environment.find("HOME");
  if (sysfs::is_capture(root)) {
    add_nccl_conf(root / sysfs::answers_folder / "nccl.conf", node);
  } else if (named != environment.end() && !named->second.empty()) {
    add_nccl_conf(named->second, node);
  } else if (home != environment.end()) {
    add_nccl_conf(fs::path(home->second) / ".nccl.conf", node);
  }
  if (sysfs::is_live(root)) {
    add_nccl_conf("/etc/nccl.conf", node);
  }
  // The others do not change the map, and may name hosts and files.
  std::string kept;
  for (const auto& [name, value] : node.nccl_settings) {
    if (name.starts_with("NCCL_IB_") && value.find('\n') == std::string::npos) {
      kept.append(kept.empty() ? "" : "\n").append(name).append("=").append(value);
    }
  }
  sysfs::keep_answer("nccl.conf", kept);
}

}  // namespace

Environment process_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

bool names_virtual_machine(std::string_view vendor, std::string_view product) {
  constexpr std::array marks{"qemu",      "kvm",        "vmware",           "virtual",        "xen",      "bochs",
                             "openstack", "amazon ec2", "cloud hypervisor", "compute engine", "cloud ecs"};
  const std::string names = to_lower(vendor) + " " + to_lower(product);
  return names.find("metal") == std::string::npos &&
         std::ranges::any_of(marks, [&](const char* mark) { return names.find(mark) != std::string::npos; });
}

std::string reported_host_name(const Environment& environment) {
  if (const auto named = environment.find("FABRIC_PROBE_HOST");
      named != environment.end() && !trim(named->second).empty()) {
    return std::string(trim(named->second));
  }
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

void check_sysfs_tree(const fs::path& root) {
  std::error_code ignored;
  const auto holds = [&](const char* folder) { return fs::is_directory(root / folder, ignored); };
  if (!holds("class") && !holds("bus") && !holds("devices")) {
    throw InputError(
        "--sysfs", root.string() +
                       (holds(".") ? " is no sysfs tree: it has no class, bus or devices folder" : " is not a folder"));
  }
}

NodeInventory read_host_facts(const fs::path& root, const Environment& environment) {
  NodeInventory node{.host = sysfs::answer(root, "host", [&] { return reported_host_name(environment); })};
  node.kernel = sysfs::answer(root, "kernel", [] {
    utsname system{};
    return std::string(uname(&system) == 0 ? system.release : "");
  });
  node.boot_id = sysfs::text("/proc/sys/kernel/random/boot_id");
  node.gpu_driver_version = sysfs::text(root / "module/nvidia/version");
  if (node.gpu_driver_version.empty()) {
    node.gpu_driver_version = sysfs::text(root / "module/amdgpu/version");
  }
  node.virtual_machine = detect_virtual_machine(root);
  read_nccl_settings(root, environment, node);
  return node;
}

}  // namespace fabric_probe
