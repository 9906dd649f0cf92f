#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "record/dossier.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

inline constexpr std::size_t most_kernel_lines = 200;

/// Whatever is whole in a PCI `vpd` file, however damaged the rest.
ProductData parse_product_data(std::string_view vpd);

/// One record of /dev/kmsg as dmesg prints it, if the kernel wrote it and it mentions one of the names.
std::optional<std::string> kernel_line_about(std::string_view kmsg_record, std::span<const std::string> names);

/// Gives each source half a second. What cannot be read becomes a reason in the dossier. With no `kmsg`, the kernel's
/// log is not this port's, as under a copy of another machine's sysfs.
PortDossier collect_dossier(const PortInventory& port, const std::filesystem::path& sysfs_root,
                            const std::optional<std::filesystem::path>& kmsg);

}  // namespace fabric_probe
