#include "record/switch_identity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <vector>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

bool is_guid_id(std::string_view id) {
  return id.size() == 18 && id.starts_with("0x") && parse_unsigned(id, 16);
}

bool is_mac_id(std::string_view id) {
  return id.size() == 17 && std::ranges::count(id, ':') == 5 &&
         id.find_first_not_of("0123456789abcdefABCDEF:") == std::string_view::npos;
}

bool is_one_switch(std::span<SwitchPort* const> namesakes) {
  std::set<std::string_view> ids;
  std::set<std::string_view> port_names;
  for (const SwitchPort* far_end : namesakes) {
    ids.insert(identity_of(far_end->switch_name).id);
    port_names.insert(far_end->port_name);
  }
  // Some Ethernet switches announce each port's own address as that of the chassis.
  const bool id_per_port =
      std::ranges::all_of(ids, is_mac_id) && ids.size() == namesakes.size() && port_names.size() == namesakes.size();
  return ids.size() == 1 || id_per_port;
}

/// A managed switch describes itself as "MF0;HOST:MODEL/U1", and a chassis's chips as "MF0;HOST:MODEL/L20/U2".
std::string comparable_switch_name(std::string_view name) {
  const std::size_t colon = name.rfind(':');
  const std::size_t slash = name.find('/', colon);
  if (!name.starts_with("MF0;") || slash == std::string_view::npos) {
    return to_lower(name);
  }
  const std::string_view chip = name.substr(slash);
  return to_lower(name.substr(4, colon - 4)) + to_lower(chip == "/U1" ? "" : chip);
}

}  // namespace

std::string guid_text(std::uint64_t guid) {
  return fmt::format("{:#018x}", guid);
}

std::string identified_switch(std::string_view name, std::string_view id) {
  const std::string_view shown = trim(name).empty() ? id : trim(name);
  return is_guid_id(id) || is_mac_id(id) ? fmt::format("{} [{}]", shown, id) : std::string(shown);
}

std::string identified_switch(const SwitchLinkEnd& end) {
  return end.node_guid == 0 ? end.place.switch_name
                            : identified_switch(identity_of(end.place.switch_name).name, guid_text(end.node_guid));
}

std::uint64_t guid_in_name(std::string_view switch_name) {
  return parse_unsigned(identity_of(switch_name).id, 16).value_or(0);
}

void SwitchNames::add(const std::string& switch_name) {
  const auto [name, id] = identity_of(switch_name);
  if (!id.empty() && !by_id_.emplace(id, switch_name).second) {
    return;
  }
  std::vector<std::string>& namesakes = by_name_[comparable_switch_name(name)];
  if (namesakes.empty() || (namesakes.size() == 1 && namesakes.front() != switch_name)) {
    namesakes.push_back(switch_name);
  }
}

std::optional<std::string> SwitchNames::find(std::string_view switch_name) const {
  const auto [name, id] = identity_of(switch_name);
  if (const auto found = by_id_.find(std::string(id)); found != by_id_.end()) {
    return found->second;
  }
  const auto found = by_name_.find(comparable_switch_name(name));
  if (found == by_name_.end() || found->second.size() > 1) {
    return std::nullopt;
  }
  const bool has_another_id = !id.empty() && !identity_of(found->second.front()).id.empty();
  return has_another_id ? std::nullopt : std::optional(found->second.front());
}

SwitchIdentity identity_of(std::string_view switch_name) {
  const std::size_t opening = switch_name.ends_with(']') ? switch_name.rfind(" [") : std::string_view::npos;
  if (opening != std::string_view::npos && opening > 0) {
    const std::string_view id = switch_name.substr(opening + 2, switch_name.size() - opening - 3);
    if (is_guid_id(id) || is_mac_id(id)) {
      return {switch_name.substr(0, opening), id};
    }
  }
  return {switch_name, {}};
}

void shorten_switch_names(std::span<SwitchPort* const> far_ends) {
  std::unordered_map<std::string, std::vector<SwitchPort*>> by_name;
  for (SwitchPort* far_end : far_ends) {
    if (const auto [name, id] = identity_of(far_end->switch_name); !id.empty()) {
      by_name[std::string(name)].push_back(far_end);
    }
  }
  for (const auto& [name, namesakes] : by_name) {
    if (is_one_switch(namesakes)) {
      for (SwitchPort* far_end : namesakes) {
        far_end->switch_name = name;
      }
    }
  }
}

SwitchPort without_id(SwitchPort far_end) {
  far_end.switch_name.resize(identity_of(far_end.switch_name).name.size());
  return far_end;
}

}  // namespace fabric_probe
