#pragma once

#include "record/stored/fields.hpp"
#include "record/switch_sweep.hpp"

// The stored form of a reading of the switches, by the rules of fields.hpp.

namespace fabric_probe::stored {

void describe(auto& field, Of<PortCounts>) {
  for (const PortCountInfo& count : port_count_table) {
    field(count.name, count.member);
  }
}

void describe(auto& field, Of<SweptPeer>) {
  field("type", &SweptPeer::kind);
  field("guid", &SweptPeer::guid, as_hex);
  field("place", &SweptPeer::place);
}

void describe(auto& field, Of<SweptPort>) {
  field("number", &SweptPort::number);
  field("name", &SweptPort::name);
  field("peer", &SweptPort::peer);
  field("state", &SweptPort::state);
  field("disabled", &SweptPort::disabled);
  field("lanes", &SweptPort::lanes);
  field("gbps", &SweptPort::rate);
  field("possible_gbps", &SweptPort::possible_rate);
  field("counts", &SweptPort::counts);
  field("raw_ber", &SweptPort::raw_ber, between(0, 1));
  field("effective_ber", &SweptPort::effective_ber, between(0, 1));
  field("symbol_ber", &SweptPort::symbol_ber, between(0, 1));
}

void describe(auto& field, Of<SweptNode>) {
  field("type", &SweptNode::kind);
  field("guid", &SweptNode::guid, as_hex);
  field("name", &SweptNode::name);
  field("ports", &SweptNode::ports);
  field("unread_reason", &SweptNode::unread_reason);
}

void describe(auto& field, Of<SwitchSweep>) {
  field("moment", &SwitchSweep::moment, required);
  field("file", &SwitchSweep::file);
  field("at_s", &SwitchSweep::at);
  field("nodes", &SwitchSweep::nodes);
  field("unlisted_counts", &SwitchSweep::unlisted_counts);
  field("ports_checked", &SwitchSweep::ports_checked);
  field("omissions", &SwitchSweep::omissions);
  field("queries", &SwitchSweep::queries);
  field("took_s", &SwitchSweep::took);
}

}  // namespace fabric_probe::stored
