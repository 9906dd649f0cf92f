#include "topology/sysfs.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "support/text.hpp"
#include "topology/sysfs_recording.hpp"

namespace fabric_probe::sysfs {
namespace {

struct FolderCloser {
  void operator()(DIR* folder) const { closedir(folder); }
};

void note_for_capture(const std::filesystem::path& path) {
  if (SysfsRecording* recording = SysfsRecording::active()) {
    recording->note_path(path);
  }
}

std::vector<std::string> unsorted_names(const std::filesystem::path& folder) {
  note_for_capture(folder);
  std::vector<std::string> found;
  const std::unique_ptr<DIR, FolderCloser> listing(opendir(folder.c_str()));
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (entry->d_name[0] != '.') {
      found.emplace_back(entry->d_name);
    }
  }
  if (SysfsRecording* recording = SysfsRecording::active()) {
    for (const std::string& name : found) {
      recording->note_path(folder / name);
    }
  }
  return found;
}

}  // namespace

std::string bytes(const std::filesystem::path& file, std::size_t offset, std::size_t count) {
  std::string content(count, '\0');
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const ssize_t length = descriptor < 0 ? -1 : pread(descriptor, content.data(), count, static_cast<off_t>(offset));
  if (descriptor >= 0) {
    close(descriptor);
  }
  content.resize(length < 0 ? 0 : static_cast<std::size_t>(length));
  if (SysfsRecording* recording = SysfsRecording::active()) {
    recording->note_bytes(file, offset, content);
  }
  return content;
}

std::string text(const std::filesystem::path& file) {
  constexpr std::size_t page_bytes = 4096;
  return std::string(trim(bytes(file, 0, page_bytes)));
}

std::optional<std::uint64_t> number(const std::filesystem::path& file, int base) {
  return parse_unsigned(text(file), base);
}

std::vector<std::string> names(const std::filesystem::path& folder) {
  std::vector<std::string> found = unsorted_names(folder);
  std::ranges::sort(found, natural_less);
  return found;
}

std::vector<int> numbered(const std::filesystem::path& folder) {
  std::vector<int> found;
  for (const std::string& name : unsorted_names(folder)) {
    if (const auto value = parse_unsigned(name); value && *value <= INT_MAX) {
      found.push_back(static_cast<int>(*value));
    }
  }
  std::ranges::sort(found);
  return found;
}

bool present(const std::filesystem::path& path) {
  note_for_capture(path);
  return access(path.c_str(), F_OK) == 0;
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  note_for_capture(path);
  std::error_code missing;
  return std::filesystem::canonical(path, missing);
}

std::string link_name(const std::filesystem::path& link) {
  note_for_capture(link);
  std::error_code no_link;
  return std::filesystem::read_symlink(link, no_link).filename().string();
}

bool is_live(const std::filesystem::path& root) {
  struct statfs filesystem{};
  return root == "/sys" || (statfs(root.c_str(), &filesystem) == 0 && filesystem.f_type == SYSFS_MAGIC);
}

bool is_capture(const std::filesystem::path& root) {
  return present(root / answers_folder / "host");
}

std::string answer(const std::filesystem::path& root, const std::string& name,
                   const std::function<std::string()>& ask) {
  std::string found = is_capture(root) ? text(root / answers_folder / name) : ask();
  keep_answer(name, found);
  return found;
}

void keep_answer(const std::string& name, const std::string& text) {
  if (SysfsRecording* recording = SysfsRecording::active(); recording != nullptr && !text.empty()) {
    recording->add_file(std::filesystem::path(answers_folder) / name, text + '\n');
  }
}

}  // namespace fabric_probe::sysfs
