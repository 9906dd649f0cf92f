#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace fabric_probe {

struct CapturedEntry {
  enum class Kind { folder, file, link };

  Kind kind = Kind::file;
  std::string content;  // of a link: its target, relative and inside the tree
};

/// By path from the root of sysfs. No path leads through a link.
using CapturedTree = std::map<std::string, CapturedEntry>;

/// While it lives, notes whatever this thread learns under `root` through topology/sysfs.hpp, and opens nothing itself.
/// A file that was only looked for, or that could not be read, is kept empty.
class SysfsRecording {
 public:
  explicit SysfsRecording(const std::filesystem::path& root);
  ~SysfsRecording();
  SysfsRecording(const SysfsRecording&) = delete;
  SysfsRecording& operator=(const SysfsRecording&) = delete;

  /// Null where this thread has none.
  static SysfsRecording* active();

  /// Notes the folders and links on the way, and returns what the path leads to. Null outside the root.
  CapturedEntry* note_path(const std::filesystem::path& path);
  void note_bytes(const std::filesystem::path& file, std::size_t offset, std::string_view bytes);
  /// A file of the capture's own, which sysfs does not have.
  void add_file(const std::filesystem::path& relative, std::string content);

  const CapturedTree& tree() const { return tree_; }

 private:
  /// Where the link at `relative` leads: itself, if that is outside the root. Absent where it dangles.
  std::optional<std::filesystem::path> follow_link(const std::filesystem::path& relative);
  void add_folders_above(const std::filesystem::path& relative);

  std::filesystem::path root_;
  std::filesystem::path real_root_;
  CapturedTree tree_;
};

}  // namespace fabric_probe
