#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace fabric_probe {

/// A path inside the checkout.
std::filesystem::path source_path(const std::filesystem::path& relative);

/// A file captured from a real cluster, kept beside the checkout; absent in a bare clone, where the test skips.
std::optional<std::filesystem::path> captured_path(const std::filesystem::path& relative);

/// A fresh folder, removed with all it holds at the end of the test.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  /// Writes the bytes as given, creating parent folders, and returns the full path.
  std::filesystem::path write(const std::filesystem::path& relative, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace fabric_probe
