#pragma once

#include <filesystem>
#include <vector>

#include "topology/discover.hpp"
#include "topology/machine.hpp"

namespace fabric_probe {

/// Every port of every RDMA device, without its place. Those that are unusable or duplicates come marked.
std::vector<Adapter> read_adapters(const std::filesystem::path& root, const Environment& nccl_settings);

/// "b8e9:2403:00ba:a4c8"; 0 where it is anything else.
std::uint64_t parse_guid(std::string_view text);

}  // namespace fabric_probe
