#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "record/repair.hpp"
#include "record/result.hpp"
#include "record/settings.hpp"
#include "record/thresholds.hpp"

// What `history` needs of a judged run. It is kept beside the journal, so that no run is judged twice.

namespace fabric_probe {

/// Enough to order and group runs before any is read further.
struct RunHeading {
  Source source = Source::measured;
  UtcTime started;
  ProbeSettings settings;
  std::vector<std::string> command;  // tells apart two jobs that started together
  std::uint64_t journal_bytes = 0;   // of the journal that was summarised
  bool has_fault = false;
  std::vector<std::string> forgotten;  // no run at all: a person struck these hosts, links or parts from the history
};

struct NodeSummary {
  std::string host;
  bool tested = false;   // every one of its active links was
  int device_count = 0;  // RDMA ports and GPUs
  std::string kernel;
  std::string gpu_driver_version;
};

struct LinkSummary {
  std::string id;
  std::uint64_t guid = 0;
  NodeIndex node = 0;  // into RunSummary::nodes
  int rail = 0;
  std::string switch_name;
  LinkStatus status = LinkStatus::untested;
  Readings readings = 0;
  bool bad_signal = false;  // its light or error rates showed a fault
  int gpus_tested = 0;
  std::optional<Gbps> port_rate;
  std::optional<Gbps> tx;
  std::optional<Gbps> rx;
  std::optional<Gbps> gpu_tx;  // of its slowest GPU
  std::optional<Gbps> gpu_rx;
  std::optional<double> retries_per_s;
  std::optional<double> dimmest_lane_mw;  // received
  std::string firmware;
  std::string driver_version;
  std::string cable_serial;
};

struct SwitchLinkSummary {
  std::string id;
  LinkStatus status = LinkStatus::untested;
};

/// Two links, the lower index first, with a flow in each direction between them.
struct TestedPair {
  LinkIndex one = 0;
  LinkIndex other = 0;

  friend auto operator<=>(const TestedPair&, const TestedPair&) = default;
};

/// The result's long lists. History shows each part as its latest test did, so most runs' lists are never read.
struct RunDetails {
  std::vector<LinkResult> links;
  std::vector<SwitchLinkResult> switch_links;
};

struct RunSummary {
  RunHeading heading;
  Thresholds thresholds;
  bool completed = false;
  RunResult result;  // without its details
  std::vector<NodeSummary> nodes;
  std::vector<LinkSummary> links;
  std::vector<SwitchLinkSummary> switch_links;
  bool tested_all_pairs = false;
  std::vector<TestedPair> pairs;  // sorted; listed only for a small run
  /// In the order of the lists above. Empty where they can no longer be read.
  std::function<RunDetails()> read_details;

  const std::string& host_of(const LinkSummary& link) const { return nodes[link.node].host; }
};

}  // namespace fabric_probe
