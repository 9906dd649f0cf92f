#pragma once

#include "record/messages.hpp"
#include "record/stored/fields.hpp"

// As fields.hpp, for the structs that only cross the wire. Both ends are one build, so these keys may change.

namespace fabric_probe::stored {

void describe(auto& field, Of<FlowEnd>) {
  field("flow_id", &FlowEnd::flow_id);
  field("role", &FlowEnd::role);
  field("port", &FlowEnd::port);
  field("gpu", &FlowEnd::gpu);
  field("gid_index", &FlowEnd::gid_index, between(-1e9, 1e9));
  field("pkey_index", &FlowEnd::pkey_index);
  field("duration_s", &FlowEnd::duration);
  field("message_bytes", &FlowEnd::message_bytes);
  field("flow_label", &FlowEnd::flow_label);
  field("one_route", &FlowEnd::one_route);
  field("kind", &FlowEnd::kind);
  field("bond_member", &FlowEnd::bond_member);
  field("payload_id", &FlowEnd::payload_id);
  field("patience_s", &FlowEnd::patience);
}

void describe(auto& field, Of<EceOptions>) {
  field("vendor", &EceOptions::vendor, as_hex);
  field("options", &EceOptions::options, as_hex);
}

void describe(auto& field, Of<EndAddress>) {
  field("port_guid", &EndAddress::port_guid, as_hex);
  field("lid", &EndAddress::lid);
  field("gid", &EndAddress::gid);
  field("pkey", &EndAddress::pkey);
  field("mtu_bytes", &EndAddress::mtu_bytes);
  field("needs_global_route", &EndAddress::needs_global_route);
  field("gpu_memory", &EndAddress::gpu_memory);
  field("queue_pairs", &EndAddress::queue_pairs);
  field("first_sequence_number", &EndAddress::first_sequence_number);
  field("buffer_address", &EndAddress::buffer_address);
  field("buffer_bytes", &EndAddress::buffer_bytes);
  field("remote_key", &EndAddress::remote_key);
  field("ece", &EndAddress::ece);
}

void describe(auto& field, Of<DiscoverRequest>) {
  field("settings", &DiscoverRequest::settings);
}

void describe(auto& field, Of<SnapshotRequest>) {
  field("closing", &SnapshotRequest::closing);
  field("ports_in_question", &SnapshotRequest::ports_in_question);
}

void describe(auto& field, Of<PrepareRequest>) {
  field("ends", &PrepareRequest::ends);
}

void describe(auto& field, Of<PreparedEnd>) {
  field("address", &PreparedEnd::address);
  field("failure", &PreparedEnd::failure);
}

void describe(auto& field, Of<ConnectRequest>) {
  field("peers", &ConnectRequest::peers);
}

void describe(auto& field, Of<ConnectedEnd>) {
  field("failure", &ConnectedEnd::failure);
  field("accepted_ece", &ConnectedEnd::accepted_ece);
}

void describe(auto& field, Of<MeasureRequest>) {
  field("go", &MeasureRequest::go);
}

void describe(auto& field, Of<MeasuredEnd>) {
  field("measured", &MeasuredEnd::measured);
  field("failure", &MeasuredEnd::failure);
  field("bytes_to_verify", &MeasuredEnd::bytes_to_verify);
}

void describe(auto& field, Of<FinishRequest>) {
  field("bytes_to_verify", &FinishRequest::bytes_to_verify);
}

void describe(auto& field, Of<FinishedEnd>) {
  field("counter_changes", &FinishedEnd::counter_changes);
  field("failure", &FinishedEnd::failure);
  field("detail", &FinishedEnd::detail);
}

void describe(auto& field, Of<ChangeoverRequest>) {
  field("finish", &ChangeoverRequest::finish);
  field("prepare", &ChangeoverRequest::prepare);
}

void describe(auto& field, Of<Changeover>) {
  field("finished", &Changeover::finished);
  field("prepared", &Changeover::prepared);
}

void describe(auto& field, Of<RouteQuery>) {
  field("port", &RouteQuery::port);
  field("peer", &RouteQuery::peer);
  field("flow_label", &RouteQuery::flow_label);
  field("check_hashing", &RouteQuery::check_hashing);
}

void describe(auto& field, Of<TraceRequest>) {
  field("queries", &TraceRequest::queries);
  field("limit_s", &TraceRequest::limit);
}

void describe(auto& field, Of<NodeError>) {
  field("what", &NodeError::what);
}

}  // namespace fabric_probe::stored
