#include "diagnosis/switches/swept_cables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "diagnosis/switches/switch_naming.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// A port's number and a port's name cannot be compared.
bool could_be_one_port(const SwitchPort& one, const SwitchPort& other) {
  if (one.port && other.port) {
    return one.port == other.port;
  }
  return one.port || other.port || one.port_name.empty() || other.port_name.empty() ||
         to_lower(one.port_name) == to_lower(other.port_name);
}

std::string adapter_description(const Cable& cable) {
  return std::string(trim(cable.host + " " + cable.device));
}

/// A host describes its adapter as "HOST DEVICE". A longer description is the firmware's own, and names no host.
void name_host_link(SweptCable& cable) {
  const SwitchLinkEnd& adapter = cable.ends[1].where;
  const auto words = split(adapter.place.switch_name, ' ');
  const bool names_host = words.size() <= 2 && !words.front().empty();
  cable.host = names_host ? words.front() : "";
  cable.id = names_host && words.size() == 2
                 ? fmt::format("{}:{}:{}", words[0], words[1], adapter.place.port.value_or(1))
             : names_host             ? cable.host
             : adapter.node_guid != 0 ? guid_text(adapter.node_guid)
                                      : to_text(cable.ends[0].where);
}

class PortJoiner {
 public:
  PortJoiner(std::span<const SwitchSweep* const> sweeps, const FabricMap& plan) : naming_(sweeps, plan) {
    for (const SwitchSweep* sweep : sweeps) {
      add_ports(*sweep, sweep == sweeps.front());
    }
    for (const SwitchSweep* sweep : sweeps) {
      add_cables(*sweep);
    }
    std::ranges::for_each(plan.switch_links, [this](const SwitchLink& link) { match(link); });
    std::ranges::for_each(plan.cables, [this](const Cable& cable) { match(cable); });
  }

  std::vector<SweptCable> cables() {
    std::vector<Port*> without_far_end;  // listed first, since adding a port invalidates iterators
    for (Port& port : ports_) {
      const SweptPort* seen = port.end.after;
      if (port.cable == nullptr && seen != nullptr && seen->state != PortState::down) {
        without_far_end.push_back(&port);
      }
    }
    for (Port* port : without_far_end) {
      connect(*port, unnamed_port());
    }
    std::vector<SweptCable> cables;
    for (auto& [cable, ports] : cables_) {
      cable.ends = {ports[0]->end, ports[1]->end};
      const bool is_inside_a_switch = cable.ends[1].where.place.switch_name.ends_with("Aggregation Node");
      if (cable.is_of_a_host() && cable.id.empty()) {
        name_host_link(cable);
      } else if (cable.id.empty()) {
        cable.id = cable.ends[1].kind == NodeKind::unknown ? to_text(cable.ends[0].where)
                                                           : switch_link_id(cable.ends[0].where, cable.ends[1].where);
      }
      if (!is_inside_a_switch) {
        cables.push_back(std::move(cable));
      }
    }
    return cables;
  }

 private:
  struct Joined;
  struct Port {
    SweptEnd end;
    Joined* cable = nullptr;
  };
  struct Joined {
    SweptCable cable;
    std::array<Port*, 2> ports;

    const SweptEnd& across_from(const Port& port) const { return ports[ports[0] == &port ? 1 : 0]->end; }
  };

  Port& unnamed_port() { return ports_.emplace_back(); }

  Port& port_at(const std::string& key, const SweptEnd& end) {
    Port*& port = by_key_[key];
    if (port == nullptr) {
      port = &ports_.emplace_back(Port{end});
    }
    port->end.where.node_guid = port->end.where.node_guid != 0 ? port->end.where.node_guid : end.where.node_guid;
    return *port;
  }

  Port& switch_port(const SwitchLinkEnd& where) {
    if (!names_a_port(where.place)) {
      return ports_.emplace_back(Port{{NodeKind::network_switch, where}});
    }
    const SwitchPort& place = where.place;
    return port_at(place.switch_name + "\n" + (place.port ? std::to_string(*place.port) : to_lower(place.port_name)),
                   {NodeKind::network_switch, where});
  }

  static std::string adapter_key(const SwitchPort& described) {
    return fmt::format("\n{} {}", to_lower(described.switch_name), described.port.value_or(1));
  }

  /// Many adapters share a description, so it is a key only for those without a GUID, and a way to look one up.
  Port& adapter_port(std::uint64_t guid, const SwitchPort& described) {
    Port& port = port_at(guid != 0 ? guid_text(guid) : adapter_key(described),
                         {NodeKind::adapter, {.place = described, .node_guid = guid}});
    const auto [entry, is_new] = by_description_.try_emplace(adapter_key(described), &port);
    entry->second = entry->second == &port ? &port : nullptr;
    return port;
  }

  Port& swept_port(NodeKind stated, std::uint64_t guid, SwitchPort place) {
    if (naming_.kind_of(stated, guid) == NodeKind::adapter) {
      return adapter_port(guid, place);
    }
    place.switch_name = naming_.of_swept(guid, place.switch_name);
    return switch_port({.place = std::move(place), .node_guid = guid});
  }

  Port& swept_port(const SweptNode& node, const SweptPort& port) {
    return swept_port(node.kind, node.guid, {node.name, port.number, port.name});
  }

  void add_ports(const SwitchSweep& sweep, bool is_after) {
    for (const SweptNode& node : sweep.nodes) {
      for (const SweptPort& port : node.ports) {
        SweptEnd& end = swept_port(node, port).end;
        (is_after ? end.after : end.before) = &port;
        end.unread_reason = end.unread_reason.empty() ? node.unread_reason : end.unread_reason;
      }
    }
  }

  void add_cables(const SwitchSweep& sweep) {
    for (const SweptNode& node : sweep.nodes) {
      for (const SweptPort& port : node.ports) {
        if (Port& near_end = swept_port(node, port); port.peer && near_end.cable == nullptr) {
          if (Port& far_end = swept_port(port.peer->kind, port.peer->guid, port.peer->place);
              far_end.cable == nullptr && &far_end != &near_end) {
            connect(near_end, far_end);
          }
        }
      }
    }
  }

  SweptCable& connect(Port& one, Port& other) {
    const bool reversed = one.end.kind == NodeKind::adapter;
    Joined& joined = cables_.emplace_back(Joined{.ports = {reversed ? &other : &one, reversed ? &one : &other}});
    one.cable = other.cable = &joined;
    return joined.cable;
  }

  /// Where the map and the sweep each have a name that the other lacks, these may be one switch.
  bool could_be(const SweptEnd& seen, const SwitchPort& planned) const {
    const std::string& name = seen.where.place.switch_name;
    const bool is_alias = !naming_.is_planned(name) && !naming_.is_swept(planned.switch_name);
    return seen.kind == NodeKind::network_switch && (name == planned.switch_name || is_alias) &&
           could_be_one_port(seen.where.place, planned);
  }

  void match(SwitchLink link) {
    for (SwitchLinkEnd* end : {&link.one_end, &link.other_end}) {
      end->place.switch_name = naming_.of_planned(identified_switch(*end));
    }
    Port& one = switch_port(link.one_end);
    Port& other = switch_port(link.other_end);
    SweptCable* found = one.cable == nullptr && other.cable == nullptr ? &connect(one, other) : nullptr;
    for (const auto& [port, far_end] : {std::pair(&one, &other), std::pair(&other, &one)}) {
      Joined* const seen = port->cable;
      if (found != nullptr || seen == nullptr || seen->cable.is_planned) {
        continue;
      }
      if (seen == far_end->cable || could_be(seen->across_from(*port), far_end->end.where.place)) {
        found = &seen->cable;
      } else if (seen->cable.against_the_plan.empty()) {
        seen->cable.against_the_plan =
            fmt::format("The map cables {} to {}.", to_text(port->end.where), to_text(far_end->end.where));
      }
    }
    if (found != nullptr) {
      one.end.where.address = link.one_end.address;
      other.end.where.address = link.other_end.address;
      found->id = std::move(link.id);
      found->planned_rate = link.rate;
      found->labels = std::move(link.labels);
      found->is_planned = true;
    }
  }

  Port* find_adapter(const Cable& cable) {
    if (const auto found = by_key_.find(guid_text(cable.port_guid)); found != by_key_.end()) {
      return found->second;
    }
    const auto found = by_description_.find(adapter_key({adapter_description(cable), cable.port}));
    return found == by_description_.end() || cable.device.empty() ? nullptr : found->second;
  }

  void match(const Cable& cable) {
    Port* const adapter = find_adapter(cable);
    SwitchPort planned = cable.far_end;
    planned.switch_name = naming_.of_planned(planned.switch_name);
    SweptCable* found = adapter != nullptr && adapter->cable != nullptr ? &adapter->cable->cable : nullptr;
    if (found != nullptr) {
      if (const SweptEnd& seen = adapter->cable->across_from(*adapter);
          names_a_port(planned) && !could_be(seen, planned)) {
        found->against_the_plan = fmt::format("The map cables it to {}.", to_text(planned));
      }
    } else if (Port& leaf = switch_port({planned});
               leaf.cable == nullptr && (adapter != nullptr || names_a_port(planned))) {
      found = &connect(
          leaf, adapter != nullptr
                    ? *adapter
                    : ports_.emplace_back(
                          Port{{NodeKind::adapter, {{adapter_description(cable), cable.port}, "", cable.port_guid}}}));
    } else if (leaf.cable != nullptr && leaf.cable->across_from(leaf).kind == NodeKind::adapter) {
      leaf.cable->cable.labels = cable.labels;  // of the cable, whichever adapter is on it now
    }
    if (found != nullptr) {
      found->is_planned = true;
      found->labels = cable.labels;
      if (!cable.host.empty() && !cable.device.empty()) {
        found->host = cable.host;
        found->id = fmt::format("{}:{}:{}", cable.host, cable.device, cable.port.value_or(1));
      }
    }
  }

  SwitchNaming naming_;
  std::deque<Port> ports_;
  std::deque<Joined> cables_;
  std::unordered_map<std::string, Port*> by_key_;
  std::unordered_map<std::string, Port*> by_description_;  // null where several share it
};

}  // namespace

SwitchLink SweptCable::as_switch_link() const {
  const SweptPort* seen = ends[0].after != nullptr ? ends[0].after : ends[1].after;
  return {id, ends[0].where, ends[1].where, seen != nullptr && seen->rate ? seen->rate : planned_rate, labels};
}

std::vector<SweptCable> join_swept_ports(const SwitchSweep* before, const SwitchSweep& after, const FabricMap& plan) {
  const std::array sweeps{&after, before};
  return PortJoiner(std::span(sweeps).first(before == nullptr ? 1 : 2), plan).cables();
}

FabricMap plan_of_run(const RunRecord& record) {
  FabricMap plan{.switch_links = record.switch_links};
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    const PortInventory& port = record.port_of(link);
    plan.cables.push_back({port.guid, record.links[link].switch_port.value_or(SwitchPort{}), record.node_of(link).host,
                           port.device, port.number, record.links[link].labels});
  }
  return plan;
}

}  // namespace fabric_probe
