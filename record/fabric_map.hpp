#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/units.hpp"

namespace fabric_probe {

struct SwitchPort {
  std::string switch_name;
  std::optional<int> port;  // some maps give only the leaf
  std::string port_name;    // where the switch names its ports: "Ethernet1/13"
};

/// "leaf3-0:p13".
inline std::string to_text(const SwitchPort& where) {
  if (!where.port_name.empty()) {
    return where.switch_name + ":" + where.port_name;
  }
  return where.port ? where.switch_name + ":p" + std::to_string(*where.port) : where.switch_name;
}

/// A further column of a cabling plan, such as the rack or the cable's label.
struct PlanLabel {
  std::string name;
  std::string value;
};

/// A map names the adapter's end by GUID, by host and device, or by host alone.
struct Cable {
  std::uint64_t port_guid = 0;
  SwitchPort far_end;
  std::string host;
  std::string device;
  std::optional<int> port;
  std::vector<PlanLabel> labels;
};

/// One end of a cable between switches. Whatever is unknown is empty.
struct SwitchLinkEnd {
  SwitchPort place;
  std::string address;          // the port's own IP address
  std::uint64_t node_guid = 0;  // of an InfiniBand switch
};

/// "leaf3-0:p33", or else the address.
inline std::string to_text(const SwitchLinkEnd& end) {
  return end.place.switch_name.empty() ? end.address : to_text(end.place);
}

/// A cable between two switches.
struct SwitchLink {
  std::string id;
  SwitchLinkEnd one_end;
  SwitchLinkEnd other_end;
  std::optional<Gbps> rate;
  std::vector<PlanLabel> labels;
};

/// "leaf0:p33--spine1:p2", whichever end is given first.
inline std::string switch_link_id(const SwitchLinkEnd& one_end, const SwitchLinkEnd& other_end) {
  const std::string one = to_text(one_end);
  const std::string other = to_text(other_end);
  return one < other ? one + "--" + other : other + "--" + one;
}

/// Where each adapter port is plugged in, and the cables between switches. Empty where the user gave no map.
struct FabricMap {
  std::vector<Cable> cables;
  std::vector<SwitchLink> switch_links;
};

}  // namespace fabric_probe
