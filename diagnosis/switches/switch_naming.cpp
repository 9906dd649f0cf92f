#include "diagnosis/switches/switch_naming.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace fabric_probe {
namespace {

std::string name_with_guid(std::uint64_t guid, const std::string& description) {
  return guid == 0 ? description : identified_switch(description, guid_text(guid));
}

/// `visit` takes the stated kind, the GUID and the description of every node and far end.
void for_each_mention(std::span<const SwitchSweep* const> sweeps, const auto& visit) {
  for (const SwitchSweep* sweep : sweeps) {
    for (const SweptNode& node : sweep->nodes) {
      visit(node.kind, node.guid, node.name);
      for (const SweptPort& port : node.ports) {
        if (port.peer) {
          visit(port.peer->kind, port.peer->guid, port.peer->place.switch_name);
        }
      }
    }
  }
}

}  // namespace

SwitchNaming::SwitchNaming(std::span<const SwitchSweep* const> sweeps, const FabricMap& plan) {
  name_planned_switches(plan);
  // Mentions with a GUID come first, so that those without one find them.
  for (const bool with_guid : {true, false}) {
    for_each_mention(sweeps, [&](NodeKind stated, std::uint64_t guid, const std::string& description) {
      if ((guid != 0) == with_guid) {
        add_mention(stated, guid, description);
      }
    });
  }
  for (auto& [name, shown] : shown_by_swept_name_) {
    const auto planned = planned_names_.find(name);
    if (planned && swept_names_.find(*planned) == name) {
      shown = shown_by_planned_name_.at(*planned);
    }
  }
  match_by_adapters(sweeps, plan);
  for (auto& [name, shown] : shown_by_swept_name_) {
    const std::string alone(identity_of(name).name);
    if (shown.empty()) {
      shown = swept_names_.find(alone) && !is_planned(alone) ? alone : name;
    }
    swept_.insert(shown);
  }
}

void SwitchNaming::name_planned_switches(const FabricMap& plan) {
  for (const SwitchLink& link : plan.switch_links) {
    for (const SwitchLinkEnd* end : {&link.one_end, &link.other_end}) {
      if (shown_by_planned_name_.emplace(identified_switch(*end), end->place.switch_name).second) {
        planned_names_.add(identified_switch(*end));
        planned_.insert(end->place.switch_name);
      }
    }
  }
  std::vector<std::string> leaves;  // that no switch link names
  for (const Cable& cable : plan.cables) {
    planned_adapters_.insert(cable.port_guid);
    const std::string& name = cable.far_end.switch_name;
    if (!names_a_port(cable.far_end) || shown_by_planned_name_.contains(name)) {
      continue;  // Slurm's leaf stands for those of all rails
    }
    if (const auto known = planned_names_.find(name); known && !shown_by_planned_name_.at(*known).empty()) {
      shown_by_planned_name_.emplace(name, shown_by_planned_name_.at(*known));
    } else {
      shown_by_planned_name_.emplace(name, "");
      planned_names_.add(name);
      leaves.push_back(name);
    }
  }
  for (const std::string& name : leaves) {
    const std::string alone(identity_of(name).name);
    planned_.insert(shown_by_planned_name_[name] = planned_names_.find(alone) ? alone : name);
  }
}

void SwitchNaming::add_mention(NodeKind stated, std::uint64_t guid, const std::string& description) {
  if (kind_of(stated, guid) == NodeKind::network_switch && !swept_names_.find(name_with_guid(guid, description))) {
    swept_names_.add(name_with_guid(guid, description));
    shown_by_swept_name_.try_emplace(name_with_guid(guid, description));
  }
}

/// A plan may call a leaf anything. It is then the switch that most of its adapters are cabled to.
void SwitchNaming::match_by_adapters(std::span<const SwitchSweep* const> sweeps, const FabricMap& plan) {
  std::unordered_map<std::uint64_t, std::string> leaf_of;
  for (const SweptNode& node : sweeps.front()->nodes) {
    for (const SweptPort& port : node.ports) {
      if (port.peer && port.peer->kind == NodeKind::adapter && port.peer->guid != 0) {
        leaf_of.emplace(port.peer->guid, full_name(node.guid, node.name));
      }
    }
  }
  std::map<std::string, std::map<std::string, int>> votes;
  for (const Cable& cable : plan.cables) {
    if (const auto leaf = leaf_of.find(cable.port_guid); leaf != leaf_of.end() && names_a_port(cable.far_end)) {
      ++votes[of_planned(cable.far_end.switch_name)][leaf->second];
    }
  }
  for (const auto& [name, shown] : shown_by_swept_name_) {
    votes.erase(shown);
  }
  for (const auto& [planned, leaves] : votes) {
    const auto most = std::ranges::max_element(leaves, {}, [](const auto& vote) { return vote.second; });
    if (const auto leaf = shown_by_swept_name_.find(most->first);
        leaf != shown_by_swept_name_.end() && leaf->second.empty()) {
      leaf->second = planned;
    }
  }
}

NodeKind SwitchNaming::kind_of(NodeKind stated, std::uint64_t guid) const {
  return stated != NodeKind::unknown                     ? stated
         : guid != 0 && planned_adapters_.contains(guid) ? NodeKind::adapter
                                                         : NodeKind::network_switch;
}

std::string SwitchNaming::full_name(std::uint64_t guid, const std::string& description) const {
  const std::string name = name_with_guid(guid, description);
  return swept_names_.find(name).value_or(name);
}

std::string SwitchNaming::of_swept(std::uint64_t guid, const std::string& description) const {
  const auto found = shown_by_swept_name_.find(full_name(guid, description));
  return found == shown_by_swept_name_.end() ? name_with_guid(guid, description) : found->second;
}

std::string SwitchNaming::of_planned(const std::string& identified_name) const {
  const auto found = shown_by_planned_name_.find(identified_name);
  return found == shown_by_planned_name_.end() ? identified_name : found->second;
}

}  // namespace fabric_probe
