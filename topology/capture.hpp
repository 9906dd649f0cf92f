#pragma once

#include <filesystem>

#include "topology/discover.hpp"
#include "topology/sysfs_recording.hpp"

namespace fabric_probe {

struct Capture {
  NodeMap map;
  CapturedTree tree;  // as the root of sysfs, it gives the same map
};

/// Maps the node, and keeps all that discovery read on the way.
Capture capture_this_node(const DiscoverySettings& settings, const Environment& environment);

/// Replaces the host's name, GUIDs, MAC and IP addresses. Equal ones stay equal, and addresses stay in their subnets.
CapturedTree redact_capture(const CapturedTree& tree);

/// The root of sysfs, given either that or the folder that a capture was unpacked into.
std::filesystem::path sysfs_root_in(const std::filesystem::path& folder);

}  // namespace fabric_probe
