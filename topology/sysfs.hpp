#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fabric_probe::sysfs {

// Files vanish, refuse to be read, or hold nonsense in the normal course of things, so nothing here throws.

/// The start of a small file without surrounding blanks; empty where it cannot be read.
std::string text(const std::filesystem::path& file);
std::optional<std::uint64_t> number(const std::filesystem::path& file, int base = 10);
/// In natural order.
std::vector<std::string> names(const std::filesystem::path& folder);
/// The entries that are numbers, ascending.
std::vector<int> numbered(const std::filesystem::path& folder);
bool present(const std::filesystem::path& path);
/// With links followed; empty where it does not exist.
std::filesystem::path resolved(const std::filesystem::path& path);
/// Whether `root` is the running kernel's, so that other sources on this machine describe the same hardware.
bool is_live(const std::filesystem::path& root);

}  // namespace fabric_probe::sysfs
