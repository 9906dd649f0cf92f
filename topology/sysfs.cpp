#include "topology/sysfs.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "support/text.hpp"

namespace fabric_probe::sysfs {
namespace {

struct FolderCloser {
  void operator()(DIR* folder) const { closedir(folder); }
};

std::vector<std::string> unsorted_names(const std::filesystem::path& folder) {
  std::vector<std::string> found;
  const std::unique_ptr<DIR, FolderCloser> listing(opendir(folder.c_str()));
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (entry->d_name[0] != '.') {
      found.emplace_back(entry->d_name);
    }
  }
  return found;
}

}  // namespace

std::string text(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return {};
  }
  std::array<char, 4096> page{};
  const ssize_t length = read(descriptor, page.data(), page.size());
  close(descriptor);
  return length <= 0 ? std::string() : std::string(trim({page.data(), static_cast<std::size_t>(length)}));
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
  return access(path.c_str(), F_OK) == 0;
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::canonical(path, missing);
}

bool is_live(const std::filesystem::path& root) {
  struct statfs filesystem{};
  return root == "/sys" || (statfs(root.c_str(), &filesystem) == 0 && filesystem.f_type == SYSFS_MAGIC);
}

}  // namespace fabric_probe::sysfs
