#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "record/flow.hpp"
#include "record/route.hpp"
#include "record/settings.hpp"
#include "record/snapshot.hpp"

// What the coordinator asks of a node, and the answers. A round is four steps, each finished on every node before
// the next begins: prepare, connect, measure, finish. Every list in a round has one entry for each end that was
// prepared, in that order. A port has at most one sending end in a round, and one receiving end unless they are those
// of an incast. Where a sender offers ECE options, the connect step goes first to receivers and then to senders. One
// round's finish and the next one's prepare go out together.

namespace fabric_probe {

/// One node's end of a flow.
struct FlowEnd {
  std::uint64_t flow_id = 0;  // unique in the run and the same at both ends; seeds the payload
  FlowRole role = FlowRole::sender;
  PortIndex port = 0;
  std::optional<GpuIndex> gpu;
  std::optional<int> gid_index;  // absent: resolve it afresh, since tables move after a flap
  int pkey_index = 0;
  Seconds duration{0};
  std::optional<std::uint32_t> message_bytes;  // beats the settings
  std::uint32_t flow_label = 0;
  bool one_route = false;
  FlowKind kind = FlowKind::write;
  std::optional<MemberIndex> bond_member;
  std::optional<std::uint64_t> payload_id;  // replaces `flow_id` as the seed, where flows share a receiver's buffer
  std::optional<Seconds> patience;          // for the first writes, where that is less than the transport's retries
};

/// The options of enhanced connection establishment, which only the adapters' vendor understands.
struct EceOptions {
  std::uint32_t vendor = 0;
  std::uint32_t options = 0;
};

/// What the other end needs in order to connect and write.
struct EndAddress {
  std::uint64_t port_guid = 0;
  std::uint32_t lid = 0;
  Gid gid{};
  std::uint16_t pkey = 0;
  int mtu_bytes = 0;
  bool needs_global_route = false;
  bool gpu_memory = false;
  std::vector<std::uint32_t> queue_pairs;
  std::uint32_t first_sequence_number = 0;
  std::uint64_t buffer_address = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint32_t remote_key = 0;
  std::vector<EceOptions> ece;  // by QP: what a sender offers, or its receiver accepted; or empty
};

struct DiscoverRequest {
  ProbeSettings settings;
};

struct SnapshotRequest {
  bool closing = false;
  std::vector<PortIndex> ports_in_question;  // named by a finding or by --link: worth slower, bulkier evidence
};

/// Creates each end's QPs. Drops whatever an unfinished round left.
struct PrepareRequest {
  std::vector<FlowEnd> ends;
};
struct PreparedEnd {
  std::optional<EndAddress> address;  // exactly one of the two
  std::optional<FlowFailure> failure;
};

/// Brings the QPs to ready-to-send and takes the opening counter readings.
struct ConnectRequest {
  std::vector<std::optional<EndAddress>> peers;  // absent: the flow is off
};
struct ConnectedEnd {
  std::optional<FlowFailure> failure;
  std::vector<EceOptions> accepted_ece;  // by a receiver
};

/// Runs all ends at once: the ladder, latency, then bandwidth. Receivers answer the latency test.
struct MeasureRequest {
  std::vector<bool> go;  // false: the flow is off
};
struct MeasuredEnd {
  FlowMeasurement measured;  // empty at a receiver
  std::optional<FlowFailure> failure;
  std::uint64_t bytes_to_verify = 0;  // the start of the receiver's buffer that now must hold the payload
};

/// Checks payloads, takes the closing counter readings and destroys the QPs.
struct FinishRequest {
  std::vector<std::uint64_t> bytes_to_verify;  // the sender's figure at a receiver, else 0
};
struct FinishedEnd {
  std::optional<CounterSet> counter_changes;  // absent where the port has no readable transport counters
  std::optional<FlowFailure> failure;
  std::optional<EndDetail> detail;  // absent for plain writes
};

struct ChangeoverRequest {
  FinishRequest finish;
  PrepareRequest prepare;
};
struct Changeover {
  std::vector<FinishedEnd> finished;
  std::vector<PreparedEnd> prepared;
};

/// The route that RoCE packets with this flow label take from a port to another of the job's ports.
struct RouteQuery {
  PortIndex port = 0;
  Gid peer{};
  std::uint32_t flow_label = 0;
  bool check_hashing = false;  // also repeat it, and with other queue pair numbers, to see whether the route holds
};

/// Between rounds. The answer has a trace for each query; a hop that had not answered within `limit` is silent.
struct TraceRequest {
  std::vector<RouteQuery> queries;
  Seconds limit{1};
};

/// A request that threw. The node takes no further part.
struct NodeError {
  std::string what;
};

using Request = std::variant<DiscoverRequest, SnapshotRequest, PrepareRequest, ConnectRequest, MeasureRequest,
                             FinishRequest, ChangeoverRequest, TraceRequest>;
using Reply = std::variant<NodeError, NodeInventory, NodeSnapshot, std::vector<PreparedEnd>, std::vector<ConnectedEnd>,
                           std::vector<MeasuredEnd>, std::vector<FinishedEnd>, Changeover, std::vector<Trace>>;

/// How long a node may spend measuring beyond the flow's duration: ladder, latency, warm-up and drain, on a dead path.
inline constexpr Seconds measure_overrun_limit{3};

// The wire form, between ranks of one build. Decoding throws InputError.
std::string encode(const Request& request);
std::string encode(const Reply& reply);
Request decode_request(std::string_view bytes);
Reply decode_reply(std::string_view bytes);

}  // namespace fabric_probe
