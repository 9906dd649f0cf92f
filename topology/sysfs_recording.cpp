#include "topology/sysfs_recording.hpp"

#include <algorithm>

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

thread_local SysfsRecording* recording_of_this_thread = nullptr;

bool leaves_the_root(const fs::path& relative) {
  return relative.empty() || std::ranges::count(relative, "..") > 0;
}

}  // namespace

SysfsRecording::SysfsRecording(const fs::path& root) : root_(root) {
  std::error_code missing;
  real_root_ = fs::canonical(root, missing);
  recording_of_this_thread = this;
}

SysfsRecording::~SysfsRecording() {
  recording_of_this_thread = nullptr;
}

SysfsRecording* SysfsRecording::active() {
  return recording_of_this_thread;
}

void SysfsRecording::add_folders_above(const fs::path& relative) {
  for (fs::path folder = relative.parent_path(); !folder.empty(); folder = folder.parent_path()) {
    tree_.try_emplace(folder.string(), CapturedEntry{CapturedEntry::Kind::folder});
  }
}

std::optional<fs::path> SysfsRecording::follow_link(const fs::path& relative) {
  std::error_code dangles;
  fs::path target = fs::canonical(real_root_ / relative, dangles).lexically_relative(real_root_);
  if (dangles) {  // its last name may still be wanted, as that of a driver
    const fs::path name = fs::read_symlink(real_root_ / relative, dangles).filename();
    if (!leaves_the_root(name)) {
      tree_[relative.string()] = {CapturedEntry::Kind::link, ("missing" / name).string()};
    }
    return std::nullopt;
  }
  if (leaves_the_root(target) || target == ".") {
    return relative;
  }
  tree_[relative.string()] = {CapturedEntry::Kind::link, target.lexically_relative(relative.parent_path()).string()};
  add_folders_above(target);
  return target;
}

CapturedEntry* SysfsRecording::note_path(const fs::path& path) {
  const fs::path relative = path.lexically_relative(root_);
  if (leaves_the_root(relative)) {
    return nullptr;
  }
  fs::path reached;
  CapturedEntry* entry = nullptr;
  for (const fs::path& name : relative) {
    if (name.empty() || name == ".") {
      continue;
    }
    std::error_code missing;
    const fs::file_status status = fs::symlink_status(real_root_ / reached / name, missing);
    const auto next = fs::is_symlink(status) ? follow_link(reached / name) : reached / name;
    if (!fs::exists(status) || !next) {
      return nullptr;
    }
    reached = *next;
    const auto kind =
        fs::is_directory(real_root_ / reached, missing) ? CapturedEntry::Kind::folder : CapturedEntry::Kind::file;
    entry = &tree_.try_emplace(reached.string(), CapturedEntry{kind}).first->second;
  }
  return entry;
}

void SysfsRecording::note_bytes(const fs::path& file, std::size_t offset, std::string_view bytes) {
  if (CapturedEntry* entry = note_path(file); entry != nullptr && !bytes.empty()) {
    entry->content.resize(std::max(entry->content.size(), offset + bytes.size()));
    entry->content.replace(offset, bytes.size(), bytes);
  }
}

void SysfsRecording::add_file(const fs::path& relative, std::string content) {
  if (!leaves_the_root(relative)) {
    add_folders_above(relative);
    tree_[relative.string()] = {CapturedEntry::Kind::file, std::move(content)};
  }
}

}  // namespace fabric_probe
