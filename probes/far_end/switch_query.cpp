#include "probes/far_end/switch_query.hpp"

#include <infiniband/mad.h>

#include <algorithm>

#include "probes/far_end/management_port.hpp"
#include "record/switch_identity.hpp"

namespace fabric_probe {
namespace {

constexpr std::chrono::seconds switch_query_limit{1};

// Of the performance class's first capability mask.
constexpr std::uint32_t has_transmit_wait = 1U << 12;

struct SwitchCounterField {
  const char* name;
  MAD_FIELDS narrow;  // in PortCounters, where it sticks at its maximum
  MAD_FIELDS wide;    // in PortCountersExtended
};

constexpr auto switch_counter_fields = std::to_array<SwitchCounterField>({
    {"symbol_error", IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F},
    {"port_rcv_errors", IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F},
    {"local_link_integrity_errors", IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F},
    {"port_rcv_remote_physical_errors", IB_PC_ERR_PHYSRCV_F, IB_PC_EXT_ERR_PHYSRCV_F},
    {"excessive_buffer_overrun_errors", IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F},
    {"link_error_recovery", IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F},
    {"link_downed", IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F},
    {"port_xmit_discards", IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F},
    {"port_xmit_constraint_errors", IB_PC_ERR_XMTCONSTR_F, IB_PC_EXT_ERR_XMTCONSTR_F},
    {"port_rcv_constraint_errors", IB_PC_ERR_RCVCONSTR_F, IB_PC_EXT_ERR_RCVCONSTR_F},
    {"port_rcv_switch_relay_errors", IB_PC_ERR_SWITCH_REL_F, IB_PC_EXT_ERR_SWITCH_REL_F},
    {"port_xmit_wait", IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F},
});

CounterSet read_switch_counters(ManagementPort& management, int lid, int port) {
  ManagementData abilities = management.ask_counters(lid, port, CLASS_PORT_INFO);
  const bool has_wait = (mad_get_field(abilities.data(), 0, IB_CPI_CAPMASK_F) & has_transmit_wait) != 0;
  const bool is_wide = (mad_get_field(abilities.data(), 0, IB_CPI_CAPMASK2_F) & has_wide_error_counters) != 0;
  ManagementData data = management.ask_counters(lid, port, is_wide ? IB_GSI_PORT_COUNTERS_EXT : IB_GSI_PORT_COUNTERS);
  CounterSet counters;
  for (const SwitchCounterField& field : switch_counter_fields) {
    if (field.narrow != IB_PC_XMT_WAIT_F || has_wait) {
      counters.push_back(
          {counter_named(DriverFamily::other, CounterGroup::port, field.name),
           is_wide ? mad_get_field64(data.data(), 0, field.wide) : mad_get_field(data.data(), 0, field.narrow)});
    }
  }
  return counters;
}

void fill_far_end(const PortInventory& port, FarEndDetail detail, FarEndReading& reading) {
  ManagementPort management(port, std::chrono::steady_clock::now() + switch_query_limit);
  ManagementData node = management.ask_neighbour(IB_ATTR_NODE_INFO);
  const auto far_port = static_cast<int>(mad_get_field(node.data(), 0, IB_NODE_LOCAL_PORT_F));
  const ManagementData description = management.ask_neighbour(IB_ATTR_NODE_DESC);
  const std::string name(description.begin(), std::ranges::find(description, 0));
  reading.node_guid = mad_get_field64(node.data(), 0, IB_NODE_GUID_F);
  reading.place = without_id({identified_switch(name, guid_text(reading.node_guid)), far_port});
  if (detail == FarEndDetail::place) {
    return;
  }
  // A switch has one address, on port 0. An adapter cabled back to back has one for each port.
  const bool is_switch = mad_get_field(node.data(), 0, IB_NODE_TYPE_F) == IB_NODE_SWITCH;
  ManagementData address = management.ask_neighbour(IB_ATTR_PORT_INFO, is_switch ? 0 : far_port);
  const auto lid = static_cast<int>(mad_get_field(address.data(), 0, IB_PORT_LID_F));
  if (lid == 0 || lid > IB_MAX_UCAST_LID || port.state != PortState::active) {
    throw ManagementError("no subnet manager has brought the link up");
  }
  reading.counters = read_switch_counters(management, lid, far_port);
}

}  // namespace

FarEndReading query_switch(const PortInventory& port, FarEndDetail detail) {
  FarEndReading reading;
  try {
    fill_far_end(port, detail, reading);
  } catch (const ManagementError& error) {
    reading.unread_reason = error.what();
  }
  return reading;
}

}  // namespace fabric_probe
