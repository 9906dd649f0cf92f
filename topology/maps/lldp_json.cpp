// In lldpd's `json`, a name becomes the key of its object and a list of one becomes its item. `json0` does neither,
// and wraps every text in {"value": ...}.

#include "topology/maps/lldp_json.hpp"

#include <algorithm>
#include <map>

#include "record/stored/json_value.hpp"
#include "record/switch_identity.hpp"
#include "support/text.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

using stored::JsonValue;

void for_each_lldp_item(const JsonValue& owner, std::string_view key, const auto& visit) {
  const auto found = owner.find(key);
  if (found && found->is_list()) {
    for (std::size_t index = 0; index < found->list_size(); ++index) {
      visit(found->item(index));
    }
  } else if (found) {
    visit(*found);
  }
}

std::string lldp_text(const JsonValue& owner, std::string_view key) {
  std::string text;
  for_each_lldp_item(owner, key, [&](const JsonValue& item) {
    const auto value = item.is_object() ? item.find("value") : std::optional(item);
    text = value ? trim(value->text()).substr(0, longest_map_name) : "";
  });
  return text;
}

/// Visits each item under `key` with its name. One that has `member` is the thing itself, not a table of names.
void for_each_named_lldp_item(const JsonValue& owner, std::string_view key, std::string_view member,
                              const auto& visit) {
  for_each_lldp_item(owner, key, [&](const JsonValue& item) {
    if (item.find(member)) {
      visit(lldp_text(item, "name"), item);
      return;
    }
    for (const std::string_view name : item.keys()) {
      visit(std::string(name.substr(0, longest_map_name)), item.at(name));
    }
  });
}

struct HeardNeighbour {
  SwitchPort place;
  bool forwards = false;  // it calls itself a bridge or a router
};

HeardNeighbour heard_neighbour(const JsonValue& interface) {
  HeardNeighbour heard;
  for_each_named_lldp_item(interface, "chassis", "id", [&](const std::string& name, const JsonValue& chassis) {
    heard.place.switch_name = identified_switch(name, lldp_text(chassis, "id"));
    for_each_lldp_item(chassis, "capability", [&](const JsonValue& capability) {
      const std::string type = lldp_text(capability, "type");
      const auto enabled = capability.find("enabled");
      heard.forwards = heard.forwards || ((type == "Bridge" || type == "Router") && enabled && enabled->boolean());
    });
  });
  for_each_lldp_item(interface, "port", [&](const JsonValue& port) {
    std::string id_type;
    for_each_lldp_item(port, "id", [&](const JsonValue& id) { id_type = lldp_text(id, "type"); });
    // Nobody finds a port by its address or by an index of the switch's own.
    const std::string id = lldp_text(port, "id");
    const bool is_opaque = id_type == "mac" || (id_type == "local" && parse_unsigned(id));
    const std::string description = lldp_text(port, "descr");
    heard.place.port_name = (is_opaque || id.empty()) && !description.empty() ? description : id;
  });
  return heard;
}

/// Other hosts are heard through a switch that passes their frames on, and one switch may speak CDP as well.
std::optional<SwitchPort> only_switch_among(std::vector<HeardNeighbour> heard) {
  if (std::ranges::any_of(heard, &HeardNeighbour::forwards)) {
    std::erase_if(heard, [](const HeardNeighbour& one) { return !one.forwards; });
  }
  const auto same_as_first = [&](const HeardNeighbour& one) {
    return to_text(without_id(one.place)) == to_text(without_id(heard.front().place));
  };
  return std::ranges::all_of(heard, same_as_first) ? std::optional(heard.front().place) : std::nullopt;
}

}  // namespace

std::vector<Cable> parse_lldp_neighbours(std::string_view text, std::string_view source_name) {
  std::map<std::string, std::vector<HeardNeighbour>> by_interface;
  stored::read_json(text, source_name, 1, [&](const JsonValue& root) {
    if (!root.is_object() || !root.find("lldp")) {
      throw InputError(source_name, "is JSON, but not lldpd's list of neighbours");
    }
    for_each_lldp_item(root, "lldp", [&](const JsonValue& lldp) {
      for_each_named_lldp_item(lldp, "interface", "chassis", [&](const std::string& name, const JsonValue& interface) {
        if (HeardNeighbour heard = heard_neighbour(interface); !name.empty() && !heard.place.switch_name.empty()) {
          by_interface[name].push_back(std::move(heard));
        }
      });
    });
  });
  std::vector<Cable> cables;
  for (auto& [interface, heard] : by_interface) {
    if (const auto place = only_switch_among(std::move(heard))) {
      cables.push_back({.far_end = *place, .device = interface});
    }
  }
  return cables;
}

}  // namespace fabric_probe
