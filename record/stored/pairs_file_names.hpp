#pragma once

#include <array>
#include <compare>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// Finds a pair's hosts in the name of its log, for logs that do not name them.

namespace fabric_probe::stored {

using HostPair = std::array<std::string, 2>;

/// The two of `known_hosts` that stand in the name as whole words, in their order there.
std::optional<HostPair> known_hosts_in(std::string_view file_name, const std::set<std::string>& known_hosts);

/// What the names of a folder's logs have before, between and after their two hosts.
struct LogNamePattern {
  std::string before;
  std::string between;
  std::string after;

  LogNamePattern(std::string_view file_name, const HostPair& hosts);
  std::optional<HostPair> hosts_in(std::string_view file_name) const;

  friend auto operator<=>(const LogNamePattern&, const LogNamePattern&) = default;
};

/// For each name, its two numbered words, as in "ib_write_bw_n01_n02.log" or "n01/n02.txt". Absent unless every name
/// has just two.
std::optional<std::vector<HostPair>> hosts_in_each(const std::vector<std::string>& file_names);

}  // namespace fabric_probe::stored
