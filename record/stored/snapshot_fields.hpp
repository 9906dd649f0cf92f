#pragma once

#include "record/dossier.hpp"
#include "record/far_end.hpp"
#include "record/flow_control.hpp"
#include "record/physical.hpp"
#include "record/snapshot.hpp"
#include "record/stored/field_rules.hpp"

// The stored members of what is read from a node's ports around the load, under the rules of fields.hpp.

namespace fabric_probe::stored {

void describe(auto& field, Of<AerCounts>) {
  field("correctable", &AerCounts::correctable);
  field("nonfatal", &AerCounts::nonfatal);
  field("fatal", &AerCounts::fatal);
}

void describe(auto& field, Of<HopSample>) {
  field("lower", &HopSample::lower, required);
  field("under_load", &HopSample::under_load);
  field("aer", &HopSample::aer);
}

void describe(auto& field, Of<FarEndReading>) {
  field("place", &FarEndReading::place);
  field("node_guid", &FarEndReading::node_guid, as_hex);
  field("counters", &FarEndReading::counters);
  field("unread_reason", &FarEndReading::unread_reason);
}

void describe(auto& field, Of<ModuleLimits>) {
  constexpr FieldRule any_unit = between(-1e6, 1e6);
  field("low_alarm", &ModuleLimits::low_alarm, any_unit);
  field("low_warning", &ModuleLimits::low_warning, any_unit);
  field("high_warning", &ModuleLimits::high_warning, any_unit);
  field("high_alarm", &ModuleLimits::high_alarm, any_unit);
}

void describe(auto& field, Of<ModuleReading>) {
  field("form", &ModuleReading::form);
  field("kind", &ModuleReading::kind);
  field("vendor", &ModuleReading::vendor);
  field("part", &ModuleReading::part);
  field("serial", &ModuleReading::serial);
  field("temperature_c", &ModuleReading::temperature_c, between(-1e6, 1e6));
  field("rx_mw", &ModuleReading::rx_mw);
  field("tx_mw", &ModuleReading::tx_mw);
  field("idle_lanes", &ModuleReading::idle_lanes);
  field("temperature_limits", &ModuleReading::temperature_limits);
  field("rx_limits", &ModuleReading::rx_limits);
  field("tx_limits", &ModuleReading::tx_limits);
  field("state", &ModuleReading::state);
  field("fault_cause", &ModuleReading::fault_cause);
  field("tx_disabled", &ModuleReading::tx_disabled);
  field("tx_fault", &ModuleReading::tx_fault);
}

void describe(auto& field, Of<PlrCounts>) {
  field("received_codes", &PlrCounts::received_codes);
  field("received_code_errors", &PlrCounts::received_code_errors);
  field("sent_codes", &PlrCounts::sent_codes);
  field("resent_codes", &PlrCounts::resent_codes);
}

void describe(auto& field, Of<BitErrors>) {
  field("since_clear_s", &BitErrors::since_clear);
  field("raw_ber", &BitErrors::raw_ber);
  field("effective_ber", &BitErrors::effective_ber);
  field("symbol_ber", &BitErrors::symbol_ber);
  field("effective_errors", &BitErrors::effective_errors);
  field("symbol_errors", &BitErrors::symbol_errors);
  field("raw_errors_by_lane", &BitErrors::raw_errors_by_lane);
  field("raw_ber_by_lane", &BitErrors::raw_ber_by_lane);
  field("plr", &BitErrors::plr);
  field("link_downs", &BitErrors::link_downs);
  field("link_recoveries", &BitErrors::link_recoveries);
}

void describe(auto& field, Of<Statistic>) {
  field("name", &Statistic::name);
  field("count", &Statistic::count);
}

void describe(auto& field, Of<ToolOutput>) {
  field("command", &ToolOutput::command);
  field("text", &ToolOutput::text);
}

void describe(auto& field, Of<Uncollected>) {
  field("what", &Uncollected::what);
  field("why", &Uncollected::why);
}

void describe(auto& field, Of<PhysicalReading>) {
  field("taken", &PhysicalReading::taken);
  field("link_up", &PhysicalReading::link_up);
  field("link_gbps", &PhysicalReading::link_rate);
  field("link_lanes", &PhysicalReading::link_lanes);
  field("fec", &PhysicalReading::fec);
  field("tool_advice", &PhysicalReading::tool_advice);
  field("status_opcode", &PhysicalReading::status_opcode);
  field("module", &PhysicalReading::module);
  field("errors", &PhysicalReading::errors);
  field("statistics", &PhysicalReading::statistics);
  field("outputs", &PhysicalReading::outputs);
  field("uncollected", &PhysicalReading::uncollected);
}

void describe(auto& field, Of<ProductData>) {
  field("name", &ProductData::name);
  field("part", &ProductData::part);
  field("revision", &ProductData::revision);
  field("serial", &ProductData::serial);
}

void describe(auto& field, Of<PortDossier>) {
  field("taken", &PortDossier::taken);
  field("uptime_s", &PortDossier::uptime);
  field("product", &PortDossier::product);
  field("product_gap", &PortDossier::product_gap);
  field("chassis_serial", &PortDossier::chassis_serial);
  field("chassis_gap", &PortDossier::chassis_gap);
  field("kernel_log", &PortDossier::kernel_log);
  field("kernel_log_gap", &PortDossier::kernel_log_gap);
}

void describe(auto& field, Of<QosSettings>) {
  field("pfc", &QosSettings::pfc);
  field("trust", &QosSettings::trust);
  field("dscp_priorities", &QosSettings::dscp_priorities);
  field("ecn_notifies", &QosSettings::ecn_notifies);
  field("ecn_reacts", &QosSettings::ecn_reacts);
  field("forced_traffic_class", &QosSettings::forced_traffic_class);
}

void describe(auto& field, Of<EthernetCount>) {
  field("event", &EthernetCount::event, required);
  field("priority", &EthernetCount::priority, between(0, highest_priority));
  field("count", &EthernetCount::count);
}

void describe(auto& field, Of<InterfaceReading>) {
  field("name", &InterfaceReading::name);
  field("settings", &InterfaceReading::settings);
  field("counts", &InterfaceReading::counts);
}

void describe(auto& field, Of<FlowControlReading>) {
  field("taken_s", &FlowControlReading::taken);
  field("interfaces", &FlowControlReading::interfaces);
  field("unread_reason", &FlowControlReading::unread_reason);
}

void describe(auto& field, Of<PortSnapshot>) {
  field("port", &PortSnapshot::port, required);
  field("state", &PortSnapshot::state);
  field("rate_gbps", &PortSnapshot::rate);
  field("counters", &PortSnapshot::counters);
  field("no_counters_reason", &PortSnapshot::no_counters_reason);
  field("physical", &PortSnapshot::physical);
  field("far_end", &PortSnapshot::far_end);
  field("dossier", &PortSnapshot::dossier);
  field("flow_control", &PortSnapshot::flow_control);
}

void describe(auto& field, Of<NodeSnapshot>) {
  field("ports", &NodeSnapshot::ports);
  field("hops", &NodeSnapshot::hops);
}

}  // namespace fabric_probe::stored
