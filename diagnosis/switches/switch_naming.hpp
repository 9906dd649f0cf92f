#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "record/switch_identity.hpp"
#include "record/switch_sweep.hpp"

namespace fabric_probe {

/// Gives each switch one name, whether a sweep or the map speaks of it: the map's, where the map has it.
class SwitchNaming {
 public:
  SwitchNaming(std::span<const SwitchSweep* const> sweeps, const FabricMap& plan);

  /// A table of counters may not say what a node is.
  NodeKind kind_of(NodeKind stated, std::uint64_t guid) const;

  std::string of_swept(std::uint64_t guid, const std::string& description) const;
  std::string of_planned(const std::string& identified_name) const;

  /// Both take a name that this gave.
  bool is_planned(const std::string& name) const { return planned_.contains(name); }
  bool is_swept(const std::string& name) const { return swept_.contains(name); }

 private:
  void name_planned_switches(const FabricMap& plan);
  void add_mention(NodeKind stated, std::uint64_t guid, const std::string& description);
  std::string full_name(std::uint64_t guid, const std::string& description) const;
  void match_by_adapters(std::span<const SwitchSweep* const> sweeps, const FabricMap& plan);

  std::unordered_set<std::uint64_t> planned_adapters_;
  SwitchNames planned_names_;
  SwitchNames swept_names_;
  std::unordered_map<std::string, std::string> shown_by_planned_name_;
  std::unordered_map<std::string, std::string> shown_by_swept_name_;
  std::unordered_set<std::string> planned_;
  std::unordered_set<std::string> swept_;
};

}  // namespace fabric_probe
