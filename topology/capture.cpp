#include "topology/capture.hpp"

#include "topology/sysfs.hpp"

namespace fabric_probe {

Capture capture_this_node(const DiscoverySettings& settings, const Environment& environment) {
  const SysfsRecording recording(settings.sysfs_root);
  Capture capture;
  capture.map = map_this_node(settings, environment);
  capture.tree = recording.tree();
  // Even a machine with no device must give something that --sysfs takes for a tree.
  capture.tree.try_emplace("class", CapturedEntry{CapturedEntry::Kind::folder});
  return capture;
}

std::filesystem::path sysfs_root_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> captures;
  if (!sysfs::is_live(folder) && !sysfs::is_capture(folder)) {
    for (const std::string& name : sysfs::names(folder)) {
      if (sysfs::is_capture(folder / name)) {
        captures.push_back(folder / name);
      }
    }
  }
  return captures.size() == 1 ? captures.front() : folder;
}

}  // namespace fabric_probe
