#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/fabric_map.hpp"
#include "record/finding_codes.hpp"
#include "record/flow.hpp"
#include "record/pci.hpp"
#include "record/start_up.hpp"
#include "record/units.hpp"
#include "support/enum_names.hpp"

namespace fabric_probe {

enum class Source { measured, simulated, imported };
constexpr auto spellings(Source) {
  return std::array{"measured", "simulated", "imported"};
}

/// The values are the exit codes.
enum class Verdict { healthy = 0, suspect = 1, fault = 2, incomplete = 3 };
constexpr auto spellings(Verdict) {
  return std::array{"healthy", "suspect", "fault", "incomplete"};
}

/// From best to worst.
enum class LinkStatus { ok, untested, affected, suspect, degraded, down };
constexpr auto spellings(LinkStatus) {
  return std::array{"ok", "untested", "affected", "suspect", "degraded", "down"};
}

enum class Severity { note, suspect, fault };
constexpr auto spellings(Severity) {
  return std::array{"note", "suspect", "fault"};
}

enum class Scope { link, gpu_path, node, path, network_switch, switch_link, rail, fabric };
constexpr auto spellings(Scope) {
  return std::array{"link", "gpu-path", "node", "path", "switch", "switch-link", "rail", "fabric"};
}

enum class CauseClass { hardware, config, congestion, software, unknown };
constexpr auto spellings(CauseClass) {
  return std::array{"hardware", "config", "congestion", "software", "unknown"};
}

enum class Direction { tx, rx, both };
constexpr auto spellings(Direction) {
  return std::array{"tx", "rx", "both"};
}

struct Finding {
  FindingCode code = FindingCode::slow;
  Scope scope = Scope::link;
  CauseClass cause_class = CauseClass::unknown;
  Severity severity = Severity::note;
  std::vector<std::string> links;  // where the cause lies: never partners or victims
  std::vector<std::string> hosts;
  std::optional<std::string> part;  // the switch, switch link, rail, GPU or bridge
  std::optional<Direction> direction;
  std::vector<std::string> candidates;  // the parts that the evidence cannot tell apart; empty where it names one
  std::vector<SwitchLinkEnd> ends;      // of a switch link: two, and the one that sends the harmed traffic first
  std::vector<PlanLabel> labels;        // what the cabling plan adds about the cable
  std::string summary;
  std::vector<std::string> evidence;
  std::string next_step;
};

/// Whether a bad cable or optic would show as this finding.
inline bool may_be_the_cable(const Finding& finding) {
  return info_of(finding.code).site == FaultSite::cable && finding.scope != Scope::gpu_path &&
         finding.cause_class != CauseClass::config;
}

struct GpuResult {
  PciAddress pci;
  std::optional<Gbps> tx;
  std::optional<Gbps> rx;
  std::optional<Latency> latency;
};

struct SizeResult {
  std::uint32_t message_bytes = 0;
  Gbps rate;
};

/// What --link makes of a link. Its partners stay ordinary.
enum class Interest { ordinary, asked_for, left_out };

/// What the link can do from host memory, not dragged down by a bad partner. Unmeasured values are absent.
struct LinkResult {
  std::string id;
  std::string host;
  std::optional<int> rail;
  std::optional<std::string> switch_port;
  std::optional<Gbps> port_rate;
  LinkStatus status = LinkStatus::untested;
  std::optional<Gbps> tx;
  std::optional<Gbps> rx;
  std::optional<Latency> latency;
  std::optional<double> retries_per_s;
  std::vector<GpuResult> gpus;
  std::optional<Gbps> loopback;           // one-node jobs: through the adapter and no cable
  std::optional<Gbps> duplex_tx;          // nightly: sending while it receives
  std::optional<Gbps> incast_rx;          // nightly, on Ethernet: from several senders at once
  std::optional<double> incast_fairness;  // the slowest of them, as a share of their mean
  std::vector<SizeResult> by_size;        // nightly
  std::optional<double> bit_error_bound;  // 95% upper bound on uncorrected errors per bit, where none was seen
  Interest interest = Interest::ordinary;
};

struct SwitchLinkResult {
  SwitchLink link;
  LinkStatus status = LinkStatus::untested;
};

/// Something that the run did not see, and why.
struct Gap {
  std::string what;
  std::string why;
  bool expected = false;  // it should have been tested, so the run is incomplete
};

/// The least harm to a typical link that the run would have found. Absent where it could have found none.
struct Sensitivity {
  std::optional<double> slow_share;
  std::optional<double> loss_per_packet;
  std::optional<double> gpu_slow_share;  // GPUs may differ more than links do
};

/// How much of the fabric the run's flows crossed. A pair is two links of one rail, in either order.
struct Coverage {
  std::uint64_t pairs_tested = 0;
  std::uint64_t pairs_possible = 0;
  std::uint64_t switch_links_tested = 0;
  std::uint64_t switch_links_known = 0;
};

struct ModuleSummary;  // record/physical.hpp
struct RepairCheck;    // record/repair.hpp

/// What was judged, which decides how the verdict is worded.
enum class Subject { probe, local_check, optics, logs, history, switches };
constexpr auto spellings(Subject) {
  return std::array{"probe", "local", "optics", "logs", "history", "switches"};
}

struct RunResult {
  Subject subject = Subject::probe;
  Source source = Source::measured;
  Verdict verdict = Verdict::incomplete;
  std::optional<UtcTime> started;
  std::optional<Seconds> elapsed;
  StartUpTimes start_up;
  std::size_t node_count = 0;
  std::size_t rail_count = 0;
  std::vector<LinkResult> links;  // in the order of RunRecord::links
  std::vector<SwitchLinkResult> switch_links;
  std::vector<Finding> findings;  // worst first
  std::vector<Gap> not_covered;
  Sensitivity sensitivity;
  std::optional<Coverage> coverage;    // absent where no flows were judged
  std::optional<double> loaded_share;  // mean rate of healthy links with all rails loaded, over that in isolation
  std::shared_ptr<const ModuleSummary> module;
  std::vector<std::shared_ptr<const RepairCheck>> repairs;
};

}  // namespace fabric_probe
