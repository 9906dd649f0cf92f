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
/// Hosts and switches become "anonhost1", domains "anondomain1", IPv4 addresses "anonip1", MAC addresses "anonmac1" and
/// a plan's labels "anonlabel1", with another prefix if a host is so named.
/// GIDs, IPv6 addresses and GUIDs keep their form, so that a redacted record can still be read, and move to
/// ranges that no port has: "100::1" and "0xffffff0000000001".
class Redactor {
 public:
  /// Short or fully qualified names, in any letter case.
  explicit Redactor(std::span<const std::string> hosts);

  std::string redact(std::string_view text);
  /// The whole value, which is free text about the site.
  PlanLabel redact(PlanLabel label);
  /// Every name and sentence in it. The switches that it names need not be among the hosts given.
  RunResult redact(RunResult result);

 private:
  struct Replacement {
    std::size_t length = 0;  // of the original; 0 where nothing is replaced
    std::string alias;
  };
  using Numbering = std::map<std::string, std::size_t, std::less<>>;

  void learn_names(std::span<const std::string> hosts);
  void learn_domain(std::string_view dotted);
  void redact_end(SwitchLinkEnd& end);
  Replacement host_at(std::string_view rest);
  Replacement domain_at(std::string_view rest);
  Replacement interface_at(std::string_view rest);
  Replacement address_at(std::string_view before, std::string_view rest);
  Replacement ipv6_at(std::string_view rest);
  Replacement guid_at(std::string_view before, std::string_view rest);

  std::string prefix_ = "anon";
  Numbering hosts_;  // in lower case
  std::size_t host_count_ = 0;
  std::set<std::string, std::less<>> domains_;  // each with a leading dot
  Numbering bare_domains_;
  Numbering labels_;
  std::size_t longest_host_ = 0;
  Numbering ipv4_;
  Numbering ipv6_;
  Numbering macs_;
  Numbering guids_;
};

/// Every switch that the result names, as a far end, a part or the end of a switch link.
std::set<std::string> switch_names_in(const RunResult& result);

}  // namespace fabric_probe
