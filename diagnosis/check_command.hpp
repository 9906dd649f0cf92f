#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

/// Makes the commands that test one part again: the run's own options, on a few hosts that can show its fault.
class CheckCommands {
 public:
  using Words = std::vector<std::string>;

  /// `record` may be null. With `saved_run`, the run's folder, a check of a cable compares with that run.
  CheckCommands(const RunResult& result, const RunRecord* record, std::string saved_run = "");

  /// `against` are the findings to be checked, if any.
  Words of_link(const std::string& id, std::span<const Finding* const> against) const;
  Words of_switch_link(const std::string& id, std::span<const SwitchLinkEnd> ends,
                       std::span<const Finding* const> against) const;
  Words of_switch(const std::string& name) const;
  /// Of whatever place the finding names.
  Words of_finding(const Finding& finding) const;

  /// Null where the result lacks it.
  const LinkResult* link_named(std::string_view id) const;

 private:
  using Links = std::vector<const LinkResult*>;

  void add_partners(Words& hosts, std::span<const LinkResult* const> links, std::size_t total) const;
  void add_hosts_off_switch(Words& hosts, const LinkResult& beside, std::size_t total) const;
  Words hosts_either_side(std::span<const SwitchLinkEnd> ends) const;
  Words hosts_routed_over(std::span<const SwitchLinkEnd> ends) const;
  Words hosts_near(const std::string& switch_name) const;
  Words command(Words hosts, const std::string& link, std::span<const Finding* const> against) const;

  const RunResult& result_;
  const RunRecord* record_;
  std::string saved_run_;
  std::unordered_map<std::string_view, const LinkResult*> links_;
  std::unordered_map<std::string_view, Links> by_switch_;
  std::map<std::optional<int>, Links> by_rail_;
  std::unordered_map<std::string_view, std::vector<std::string_view>> cabled_switches_;
  std::unordered_set<std::string_view> troubled_hosts_;
};

}  // namespace fabric_probe
