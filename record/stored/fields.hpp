#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "record/dossier.hpp"
#include "record/far_end.hpp"
#include "record/physical.hpp"
#include "record/repair.hpp"
#include "record/run_record.hpp"

// The one description of each stored struct, which the journal, baseline, port history and wire all read and write
// by. To store a new member, add its line. A key is never renamed or given another meaning, and a member that starts
// at zero keeps that default, because zeros are left out.

namespace fabric_probe::stored {

/// Rates, times and sizes are never negative, and the upper limits keep later arithmetic in range.
struct FieldRule {
  bool required = false;  // always written, and refused when missing
  bool hex = false;
  double lowest = 0;
  std::optional<double> highest;  // absent: what the type allows
};

inline constexpr FieldRule required{.required = true};
inline constexpr FieldRule as_hex{.hex = true};
inline constexpr FieldRule rail_number{.required = true, .highest = 65535};

constexpr FieldRule between(double lowest, double highest) {
  return {.lowest = lowest, .highest = highest};
}

template <typename Struct>
struct Of {};

template <typename Value>
inline constexpr bool is_optional = false;
template <typename Value>
inline constexpr bool is_optional<std::optional<Value>> = true;
template <typename Value>
inline constexpr bool is_shared = false;
template <typename Value>
inline constexpr bool is_shared<std::shared_ptr<const Value>> = true;  // null is left out, so a list may hold none
template <typename Value>
inline constexpr bool is_list = false;
template <typename Value>
inline constexpr bool is_list<std::vector<Value>> = !std::is_same_v<Value, CounterValue>;

void describe(auto& field, Of<PcieLink>) {
  field("gt_per_s", &PcieLink::gigatransfers_per_s, between(0, 1e6));
  field("lanes", &PcieLink::lanes, between(0, 65535));
}

void describe(auto& field, Of<PcieHop>) {
  field("lower", &PcieHop::lower, required);
  field("upper", &PcieHop::upper);
  field("current", &PcieHop::current);
  field("lower_max", &PcieHop::lower_max);
  field("upper_max", &PcieHop::upper_max);
}

void describe(auto& field, Of<GidEntry>) {
  field("index", &GidEntry::index, required);
  field("gid", &GidEntry::gid);
  field("type", &GidEntry::type);
}

void describe(auto& field, Of<PkeyEntry>) {
  field("index", &PkeyEntry::index, required);
  field("pkey", &PkeyEntry::pkey, as_hex);
}

void describe(auto& field, Of<BondMember>) {
  field("netdev", &BondMember::netdev);
  field("pci", &BondMember::pci, required);
  field("state", &BondMember::state);
  field("rate_gbps", &BondMember::rate);
}

void describe(auto& field, Of<PortInventory>) {
  field("device", &PortInventory::device);
  field("number", &PortInventory::number);
  field("use", &PortInventory::use);
  field("use_reason", &PortInventory::use_reason);
  field("family", &PortInventory::family);
  field("software", &PortInventory::software);
  field("supports_rc", &PortInventory::supports_rc);
  field("model", &PortInventory::model);
  field("firmware", &PortInventory::firmware);
  field("driver_version", &PortInventory::driver_version);
  field("guid", &PortInventory::guid, as_hex);
  field("link_layer", &PortInventory::link_layer);
  field("state", &PortInventory::state);
  field("physical_state", &PortInventory::physical_state);
  field("rate_gbps", &PortInventory::rate);
  field("mtu_bytes", &PortInventory::mtu_bytes, between(0, 1 << 20));
  field("lid", &PortInventory::lid);
  field("gids", &PortInventory::gids);
  field("gid_index", &PortInventory::gid_index, between(-1e9, 1e9));  // the job's setting, however wrong
  field("pkeys", &PortInventory::pkeys);
  field("subnet", &PortInventory::subnet);
  field("netdev", &PortInventory::netdev);
  field("neighbour", &PortInventory::neighbour);
  field("bond_members", &PortInventory::bond_members);
  field("pci", &PortInventory::pci);
  field("data_direct_pci", &PortInventory::data_direct_pci);
  field("data_direct_path", &PortInventory::data_direct_path);
  field("numa_node", &PortInventory::numa_node, between(-1, 1e9));
  field("pcie_path", &PortInventory::pcie_path);
  field("background_gbps", &PortInventory::background_traffic);
}

void describe(auto& field, Of<GpuInventory>) {
  field("pci", &GpuInventory::pci, required);
  field("vendor", &GpuInventory::vendor);
  field("model", &GpuInventory::model);
  field("numa_node", &GpuInventory::numa_node, between(-1, 1e9));
  field("on_c2c", &GpuInventory::on_c2c);
  field("port", &GpuInventory::port);
  field("other_ports", &GpuInventory::other_ports);
  field("distance", &GpuInventory::distance);
  field("pcie_path", &GpuInventory::pcie_path);
  field("acs", &GpuInventory::acs);
  field("redirecting_bridges", &GpuInventory::redirecting_bridges);
  field("access", &GpuInventory::access);
  field("access_reason", &GpuInventory::access_reason);
  field("copy_to_gpu_gbps", &GpuInventory::copy_to_gpu);
  field("copy_from_gpu_gbps", &GpuInventory::copy_from_gpu);
}

void describe(auto& field, Of<SharedLimit>) {
  field("what", &SharedLimit::what);
  field("capacity_gbps", &SharedLimit::capacity, required);
  field("ports", &SharedLimit::ports);
  field("host_memory_only", &SharedLimit::host_memory_only);
}

void describe(auto& field, Of<NodeInventory>) {
  field("host", &NodeInventory::host, required);
  field("kernel", &NodeInventory::kernel);
  field("boot_id", &NodeInventory::boot_id);
  field("gpu_driver_version", &NodeInventory::gpu_driver_version);
  field("virtual_machine", &NodeInventory::virtual_machine);
  field("iommu", &NodeInventory::iommu);
  field("ports", &NodeInventory::ports);
  field("gpus", &NodeInventory::gpus);
  field("shared_limits", &NodeInventory::shared_limits);
  field("nccl_settings", &NodeInventory::nccl_settings);
  field("memlock_limit_bytes", &NodeInventory::memlock_limit_bytes);
  field("buffers_shrunk", &NodeInventory::buffers_shrunk);
  field("warnings", &NodeInventory::warnings);
}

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

void describe(auto& field, Of<FlowEndpoint>) {
  field("link", &FlowEndpoint::link, required);
  field("gpu", &FlowEndpoint::gpu);
  field("gid_index", &FlowEndpoint::gid_index);
}

void describe(auto& field, Of<FlowPlan>) {
  field("sender", &FlowPlan::sender, required);
  field("receiver", &FlowPlan::receiver, required);
  field("purpose", &FlowPlan::purpose);
  field("duration_s", &FlowPlan::duration);
  field("message_bytes", &FlowPlan::message_bytes);
  field("flow_label", &FlowPlan::flow_label);
  field("one_route", &FlowPlan::one_route);
  field("undirected", &FlowPlan::undirected);
  field("kind", &FlowPlan::kind);
  field("bond_member", &FlowPlan::bond_member);
}

void describe(auto& field, Of<FlowFailure>) {
  field("stage", &FlowFailure::stage);
  field("cause", &FlowFailure::cause);
  field("seen_at", &FlowFailure::seen_at);
  field("completion_status", &FlowFailure::completion_status);
  field("largest_working_bytes", &FlowFailure::largest_working_bytes);
  field("detail", &FlowFailure::detail);
}

void describe(auto& field, Of<Latency>) {
  field("p50_us", &Latency::p50, required);
  field("p99_us", &Latency::p99, required);
  field("max_us", &Latency::max);
}

void describe(auto& field, Of<Throughput>) {
  field("gbps", &Throughput::rate, required);
  field("worst_window_gbps", &Throughput::worst_window);
  field("message_bytes", &Throughput::message_bytes);
}

void describe(auto& field, Of<FlowMeasurement>) {
  field("throughput", &FlowMeasurement::throughput);
  field("latency", &FlowMeasurement::latency);
  field("packets", &FlowMeasurement::packets);
  field("active_s", &FlowMeasurement::active);
}

void describe(auto& field, Of<FlowSample>) {
  field("plan", &FlowSample::plan, required);
  field("round", &FlowSample::round);
  field("started_s", &FlowSample::started);
  field("measured", &FlowSample::measured);
  field("failure", &FlowSample::failure);
  field("sender_counters", &FlowSample::sender_counters);
  field("receiver_counters", &FlowSample::receiver_counters);
}

void describe(auto& field, Of<EndDetail>) {
  field("counts", &EndDetail::counts);
  field("bond_member", &EndDetail::bond_member);
  field("pin_refusal", &EndDetail::pin_refusal);
}

void describe(auto& field, Of<SpecialFlow>) {
  field("sample", &SpecialFlow::sample, required);
  field("sender", &SpecialFlow::sender);
  field("receiver", &SpecialFlow::receiver);
}

void describe(auto& field, Of<GpuOverride>) {
  field("gpu", &GpuOverride::gpu, required);
  field("hca", &GpuOverride::hca, required);
}

void describe(auto& field, Of<DiscoverySettings>) {
  field("sysfs_root", &DiscoverySettings::sysfs_root);
  field("hca_filter", &DiscoverySettings::hca_filter);
  field("gpu_overrides", &DiscoverySettings::gpu_overrides);
}

void describe(auto& field, Of<ProbeSettings>) {
  field("profile", &ProbeSettings::profile);
  field("deadline_s", &ProbeSettings::deadline);
  field("flow_duration_s", &ProbeSettings::flow_duration);
  field("fixed_duration", &ProbeSettings::fixed_duration);
  field("message_bytes", &ProbeSettings::message_bytes);
  field("queue_pairs", &ProbeSettings::queue_pairs);
  field("queue_depth", &ProbeSettings::queue_depth);
  field("memory", &ProbeSettings::memory);
  field("only_links", &ProbeSettings::only_links);
  field("skip_mlxlink", &ProbeSettings::skip_mlxlink);
  field("switch_counters", &ProbeSettings::switch_counters);
  field("seed", &ProbeSettings::seed);
  field("discovery", &ProbeSettings::discovery);
}

void describe(auto& field, Of<ModelRate>) {
  field("model", &ModelRate::model, required);
  field("gbps", &ModelRate::rate, required);
}

void describe(auto& field, Of<Thresholds>) {
  for (const ThresholdKey& key : threshold_keys) {
    field(key.name, key.member, between(key.lowest, key.highest));
  }
  field("expect-gbps", &Thresholds::expected_rate);
  field("expect-gbps-by-model", &Thresholds::expected_model_rates);
  field("expect-ports", &Thresholds::expected_ports);
  field("expect-oversubscription", &Thresholds::expected_oversubscription);
}

void describe(auto& field, Of<BaselineGpu>) {
  field("pci", &BaselineGpu::pci, required);
  field("model", &BaselineGpu::model);
  field("tx_gbps", &BaselineGpu::tx);
  field("rx_gbps", &BaselineGpu::rx);
}

void describe(auto& field, Of<BaselineLink>) {
  field("guid", &BaselineLink::guid, as_hex);
  field("host", &BaselineLink::host, required);
  field("device", &BaselineLink::device);
  field("port", &BaselineLink::port);
  field("pci", &BaselineLink::pci);
  field("model", &BaselineLink::model);
  field("firmware", &BaselineLink::firmware);
  field("driver_version", &BaselineLink::driver_version);
  field("kernel", &BaselineLink::kernel);
  field("rate_gbps", &BaselineLink::rate);
  field("tx_gbps", &BaselineLink::tx);
  field("rx_gbps", &BaselineLink::rx);
  field("latency_p50_us", &BaselineLink::latency_p50);
  field("gpus", &BaselineLink::gpus);
  field("leaf_uplinks_gbps", &BaselineLink::leaf_uplinks);
}

void describe(auto& field, Of<Baseline>) {
  field("source", &Baseline::source, required);
  field("approved", &Baseline::approved);
  field("runs", &Baseline::runs);
  field("loaded_share", &Baseline::loaded_share);
  field("settings", &Baseline::settings, required);
  field("links", &Baseline::links, required);
}

void describe(auto& field, Of<PortHistory>) {
  field("guid", &PortHistory::guid, as_hex);
  field("boot_id", &PortHistory::boot_id);
  field("link_downs", &PortHistory::link_downs, required);
  field("seen", &PortHistory::seen);
}

void describe(auto& field, Of<NeighbourPort>) {
  field("link", &NeighbourPort::link, required);
  field("port_gbps", &NeighbourPort::port_rate);
}

void describe(auto& field, Of<EarlierFault>) {
  field("link", &EarlierFault::link, required);
  field("seen", &EarlierFault::seen);
  field("code", &EarlierFault::code, required);
  field("scope", &EarlierFault::scope, required);
  field("severity", &EarlierFault::severity, required);
  field("direction", &EarlierFault::direction);
  field("other_end", &EarlierFault::other_end);
  field("gbps", &EarlierFault::rate);
  field("profile", &EarlierFault::profile);
  field("cable_serial", &EarlierFault::cable_serial);
  field("flow_duration_s", &EarlierFault::flow_duration);
  field("readings", &EarlierFault::readings);
  field("gpus_tested", &EarlierFault::gpus_tested);
  field("in_gpu_memory", &EarlierFault::in_gpu_memory);
  field("rate_was_normal", &EarlierFault::rate_was_normal);
  field("shortfall_share", &EarlierFault::shortfall_share);
  field("port_gbps", &EarlierFault::port_rate);
  field("retries_per_s", &EarlierFault::retries_per_s);
  field("threshold", &EarlierFault::threshold);
  field("neighbours", &EarlierFault::neighbours);
  field("other_faults", &EarlierFault::other_faults);
}

void describe(auto& field, Of<RunHeader>) {
  field("source", &RunHeader::source, required);
  field("tool_version", &RunHeader::tool_version);
  field("started", &RunHeader::started);
  field("command", &RunHeader::command);
  field("settings", &RunHeader::settings);
  field("thresholds", &RunHeader::thresholds);
  field("baseline", &RunHeader::baseline);
  field("earlier_ports", &RunHeader::earlier_ports);
  field("earlier_faults", &RunHeader::earlier_faults);
}

void describe(auto& field, Of<SwitchPort>) {
  field("switch", &SwitchPort::switch_name, required);
  field("port", &SwitchPort::port);
  field("port_name", &SwitchPort::port_name);
}

void describe(auto& field, Of<PlanLabel>) {
  field("name", &PlanLabel::name, required);
  field("value", &PlanLabel::value);
}

void describe(auto& field, Of<SwitchLinkEnd>) {
  field("place", &SwitchLinkEnd::place);
  field("address", &SwitchLinkEnd::address);
  field("node_guid", &SwitchLinkEnd::node_guid, as_hex);
}

void describe(auto& field, Of<SwitchLink>) {
  field("id", &SwitchLink::id, required);
  field("one_end", &SwitchLink::one_end);
  field("other_end", &SwitchLink::other_end);
  field("gbps", &SwitchLink::rate);
  field("labels", &SwitchLink::labels);
}

void describe(auto& field, Of<RouteHop>) {
  field("address", &RouteHop::address);
  field("port_name", &RouteHop::port_name);
}

void describe(auto& field, Of<Trace>) {
  field("outcome", &Trace::outcome);
  field("hops", &Trace::hops);
  field("reason", &Trace::reason);
}

void describe(auto& field, Of<TracedRoute>) {
  field("sender", &TracedRoute::sender, required);
  field("receiver", &TracedRoute::receiver, required);
  field("flow_label", &TracedRoute::flow_label);
  field("trace", &TracedRoute::trace);
}

void describe(auto& field, Of<Link>) {
  field("node", &Link::node, required);
  field("port", &Link::port, required);
  field("rail", &Link::rail, rail_number);
  field("position_rail", &Link::position_rail, rail_number);
  field("switch_port", &Link::switch_port);
  field("labels", &Link::labels);
}

void describe(auto& field, Of<TakenSnapshot>) {
  field("node", &TakenSnapshot::node, required);
  field("moment", &TakenSnapshot::moment, required);
  field("snapshot", &TakenSnapshot::snapshot);
}

void describe(auto& field, Of<LostNode>) {
  field("node", &LostNode::node, required);
  field("at_s", &LostNode::at);
  field("reason", &LostNode::reason);
}

void describe(auto& field, Of<RunEnd>) {
  field("ending", &RunEnd::ending, required);
  field("elapsed_s", &RunEnd::elapsed);
}

}  // namespace fabric_probe::stored
