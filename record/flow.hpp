#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/counters.hpp"
#include "record/flow_control.hpp"
#include "record/inventory.hpp"
#include "record/units.hpp"

namespace fabric_probe {

using LinkIndex = std::uint32_t;  // into RunRecord::links

/// Why a flow ran, which says how it may be judged.
enum class FlowPurpose : std::uint8_t {
  survey,      // a scheduled round, with all rails loaded
  retest,      // asked for by diagnosis, with its neighbours quiet
  loopback,    // turns round inside one adapter: tests no cable
  size_sweep,  // a fixed message size
  duplex,      // beside the opposite flow of the same pair
  soak,
  gid_trial,  // does another GID index reach the peer?
  rail_trial  // does the port reach another rail?
};
constexpr auto spellings(FlowPurpose) {
  return std::array{"survey", "retest", "loopback", "size-sweep", "duplex", "soak", "gid-trial", "rail-trial"};
}

/// What a flow does. The figures of one kind do not compare with another's, so all but plain writes are kept apart, in
/// `RunRecord::special_flows`, where only their own judge looks. A further kind needs its rounds and that judge.
enum class FlowKind : std::uint8_t {
  write,       // alone on both of its ports
  incast,      // beside the other flows of its round to the same receiver
  bond_member  // over one member of a bond at either end
};
constexpr auto spellings(FlowKind) {
  return std::array{"write", "incast", "bond-member"};
}

struct FlowEndpoint {
  LinkIndex link = 0;
  std::optional<GpuIndex> gpu;             // absent: host memory
  std::optional<std::uint16_t> gid_index;  // absent: the one that the job would use

  friend bool operator==(const FlowEndpoint&, const FlowEndpoint&) = default;
};

/// RDMA writes in one direction, for a time.
struct FlowPlan {
  FlowEndpoint sender;
  FlowEndpoint receiver;
  FlowPurpose purpose = FlowPurpose::survey;
  Seconds duration{0};
  std::optional<std::uint32_t> message_bytes;  // absent: as the settings say
  std::uint32_t flow_label = 0;                // RoCE: 1-16383 fixes the path; QP n adds n. 0 leaves it to the adapter
  bool one_route = false;   // every QP takes `flow_label` itself, so the whole flow follows one route
  bool undirected = false;  // imported from a test that loads both directions, so either end may be called the sender
  FlowKind kind = FlowKind::write;
  std::optional<MemberIndex> bond_member;  // by which a bond sends; absent: its first active one

  bool uses_gpu() const { return sender.gpu || receiver.gpu; }
};

/// The rungs of the ladder, in the order that a flow climbs them.
enum class FlowStage : std::uint8_t { resources, addressing, tiny_write, full_write, latency, bandwidth, payload };
constexpr auto spellings(FlowStage) {
  return std::array{"resources", "addressing", "tiny-write", "full-write", "latency", "bandwidth", "payload"};
}

enum class FailureCause : std::uint8_t {
  memlock,
  qp_exhausted,
  gpu_memory,  // could not be allocated or registered
  bad_gid,     // the index is empty, or the adapter refused it
  no_shared_pkey,
  no_answer,   // retries exhausted, address resolution timed out, or silence until the deadline
  protection,  // completion status 4
  rejected,    // by the peer: completion status 9, 10 or 11
  port_down,
  corrupt_data,
  peer_lost,  // its node stopped answering: says nothing about either link
  interrupted,
  other
};
constexpr auto spellings(FailureCause) {
  return std::array{"memlock",   "qp-exhausted", "gpu-memory", "bad-gid",   "no-shared-pkey",
                    "no-answer", "protection",   "rejected",   "port-down", "corrupt-data",
                    "peer-lost", "interrupted",  "other"};
}

enum class FlowRole : std::uint8_t { sender, receiver };
constexpr auto spellings(FlowRole) {
  return std::array{"sender", "receiver"};
}

struct FlowFailure {
  FlowStage stage = FlowStage::resources;
  FailureCause cause = FailureCause::other;
  FlowRole seen_at = FlowRole::sender;
  std::optional<int> completion_status;                // the first bad one, never the flushes after it
  std::optional<std::uint32_t> largest_working_bytes;  // when small writes pass and full ones do not
  std::string detail;                                  // the call, its error and any counts
};

/// Half the round trip of a small write, as perftest reports it.
struct Latency {
  Micros p50{0};
  Micros p99{0};
  Micros max{0};
};

struct Throughput {
  Gbps rate;          // over the timed window, from completion to completion
  Gbps worst_window;  // its slowest part
  std::uint32_t message_bytes = 0;
};

/// What the sender measured.
struct FlowMeasurement {
  std::optional<Throughput> throughput;
  std::optional<Latency> latency;
  std::uint64_t packets = 0;  // data packets between the two counter readings, resends aside
  Seconds active{0};          // how long it was sending them
};

struct FlowSample {
  FlowPlan plan;
  std::uint32_t round = 0;
  Seconds started{0};  // since the run began
  FlowMeasurement measured;
  std::optional<FlowFailure> failure;
  // What changed at each end. Absent where the port has no readable counters, or its node was lost.
  std::optional<CounterSet> sender_counters;
  std::optional<CounterSet> receiver_counters;
};

/// What one end reads around a flow that is not a plain write. It costs too much to read around every flow.
struct EndDetail {
  std::vector<EthernetCount> counts;       // what changed; of the whole port, so of all flows to an incast's receiver
  std::optional<MemberIndex> bond_member;  // that carried the flow, where that is known
  std::string pin_refusal;                 // why the QPs could not be pinned to a member
};

struct SpecialFlow {
  FlowSample sample;
  EndDetail sender;
  EndDetail receiver;
};

}  // namespace fabric_probe
