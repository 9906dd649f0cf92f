#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "record/result.hpp"

namespace fabric_probe {

/// Replaces host names and network addresses with aliases, the same ones in every text that it is given.
///
/// Hosts become "anonhost1", IPv4 addresses "anonip1" and MAC addresses "anonmac1", with another prefix if a host is
/// so named. GIDs, IPv6 addresses and GUIDs keep their form, so that a redacted record can still be read, and move to
/// ranges that no port has: "100::1" and "0xffffff0000000001".
class Redactor {
 public:
  /// Short or fully qualified names, in any letter case.
  explicit Redactor(std::span<const std::string> hosts);

  std::string redact(std::string_view text);
  /// Every name and sentence of the links, findings and gaps.
  RunResult redact(RunResult result);

 private:
  struct Replacement {
    std::size_t length = 0;  // of the original; 0 where nothing is replaced
    std::string alias;
  };
  using Numbering = std::map<std::string, std::size_t, std::less<>>;

  Replacement host_at(std::string_view rest) const;
  Replacement address_at(std::string_view before, std::string_view rest);
  Replacement ipv6_at(std::string_view rest);
  Replacement guid_at(std::string_view before, std::string_view rest);

  std::string prefix_ = "anon";
  Numbering hosts_;  // in lower case
  std::set<std::string, std::less<>> domains_;
  std::size_t longest_host_ = 0;
  Numbering ipv4_;
  Numbering ipv6_;
  Numbering macs_;
  Numbering guids_;
};

}  // namespace fabric_probe
