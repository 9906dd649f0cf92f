#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fabric_probe {

struct CompressedSizes {
  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;
};

/// Replaces the file by FILE.zst, with the same permissions and time. The original goes only once the copy is on disk
/// and has been read back, so that one of them is whole at every moment. Returns nothing where the file is gone, or
/// another process is compressing it. Throws std::system_error or InputError.
std::optional<CompressedSizes> compress_journal(const std::filesystem::path& file);

}  // namespace fabric_probe
