#include "tests/common/files.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>

namespace fabric_probe {

namespace fs = std::filesystem;

fs::path source_path(const fs::path& relative) {
  return fs::path(FABRIC_PROBE_SOURCE_DIR) / relative;
}

std::optional<fs::path> captured_path(const fs::path& relative) {
  const fs::path folder = source_path("../shared/data");
  if (!fs::is_directory(folder)) {
    return std::nullopt;
  }
  return folder / relative;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "fabric-probe-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), pattern);
  }
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const fs::path& relative, std::string_view content) const {
  fs::path file = path_ / relative;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace fabric_probe
