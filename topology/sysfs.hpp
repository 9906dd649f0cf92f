#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe::sysfs {

// Files vanish, refuse to be read, or hold nonsense in the normal course of things, so nothing here throws.
// Discovery reads only through these functions, which is how a capture learns what to keep.

/// The start of a small file without surrounding blanks; empty where it cannot be read.
std::string text(const std::filesystem::path& file);
/// Fewer than `count` where the file ends or cannot be read.
std::string bytes(const std::filesystem::path& file, std::size_t offset, std::size_t count);
std::optional<std::uint64_t> number(const std::filesystem::path& file, int base = 10);
/// In natural order.
std::vector<std::string> names(const std::filesystem::path& folder);
/// The entries that are numbers, ascending.
std::vector<int> numbered(const std::filesystem::path& folder);
bool present(const std::filesystem::path& path);
/// With links followed; empty where it does not exist.
std::filesystem::path resolved(const std::filesystem::path& path);
/// The last name in the target of a link; empty where it is none.
std::string link_name(const std::filesystem::path& link);
/// Whether `root` is the running kernel's, so that other sources on this machine describe the same hardware.
bool is_live(const std::filesystem::path& root);

/// The folder in which a capture keeps what discovery learnt elsewhere than in sysfs.
inline constexpr std::string_view answers_folder = "fabric-probe";
bool is_capture(const std::filesystem::path& root);
/// Something that sysfs does not say. A capture holds it under `name`; for any other tree, `ask` finds out.
std::string answer(const std::filesystem::path& root, const std::string& name, const std::function<std::string()>& ask);
/// Adds to the capture that is being made, if one is.
void keep_answer(const std::string& name, const std::string& text);

}  // namespace fabric_probe::sysfs
