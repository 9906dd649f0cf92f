#pragma once

#include "record/repair.hpp"
#include "record/run_record.hpp"
#include "record/stored/field_rules.hpp"
#include "record/stored/inventory_fields.hpp"
#include "record/stored/snapshot_fields.hpp"

// The one description of each stored struct, which the journal, baseline, port history and wire all read and write
// by. To store a new member, add its line. A key is never renamed or given another meaning, and a member that starts
// at zero keeps that default, because zeros are left out.

namespace fabric_probe::stored {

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

void describe(auto& field, Of<StartUpTimes>) {
  field("mpi_s", &StartUpTimes::mpi);
  field("discovery_s", &StartUpTimes::discovery);
  field("adapters_s", &StartUpTimes::adapters);
  field("gpus_s", &StartUpTimes::gpus);
  field("counters_s", &StartUpTimes::counters);
}

void describe(auto& field, Of<RunEnd>) {
  field("ending", &RunEnd::ending, required);
  field("elapsed_s", &RunEnd::elapsed);
  field("start_up", &RunEnd::start_up);
}

}  // namespace fabric_probe::stored
