#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/baseline.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// Why the header's baseline cannot judge this run (another source, other probe settings), or nothing if it can.
std::optional<std::string> baseline_mismatch(const RunHeader& header);

/// What the baseline expects of one link.
struct LinkExpectation {
  const BaselineLink* own = nullptr;  // this very port, where the baseline knows it
  // Medians over approved ports of the same model and trained rate, so that new nodes are judged too.
  std::optional<Gbps> model_throughput;
  std::optional<Gbps> model_gpu_throughput;
  std::optional<Micros> model_latency_p50;
};

/// By LinkIndex.
std::vector<LinkExpectation> match_baseline(const RunRecord& record, const Baseline& baseline);

/// The active links that the baseline lacks, and models that --expect-gbps names and no adapter has.
std::vector<Gap> unmet_expectations(const RunRecord& record, std::span<const LinkExpectation> expectations);

struct JudgedRun {
  std::string name;
  RunRecord record;
  RunResult result;
};

/// Medians over the runs. Throws InputError where they differ in source or settings, or one is not healthy and
/// `force` is off.
Baseline approve_runs(std::span<const JudgedRun> runs, bool force, UtcTime now);

enum class Approving {
  healthy_runs,
  healthy_links,  // of any run: those whose latest test is ok
  everything
};

struct Approval {
  Baseline baseline;
  std::vector<std::string> left_out;  // link ids, like the next two
  std::vector<std::string> untested;  // approved as present, with no rates
  std::vector<std::string> blamed;    // approved as they are
};

/// As approve_runs, and says what became of each link that is not ok.
Approval approve_links(std::span<const JudgedRun> runs, Approving which, UtcTime now);

/// Keeps the links of `earlier` that `approved` has no better figures for. Throws InputError, naming `file`, where the
/// two differ in source or settings.
void keep_other_links(Baseline& approved, const Baseline& earlier, std::string_view file);

/// An earlier flap count older than this says nothing about the port today.
inline constexpr std::chrono::days port_history_lifetime{7};

/// The flap counts to hand to the next run: this run's, and the earlier ones of ports that it did not see.
std::vector<PortHistory> port_history_after(const RunRecord& record);

}  // namespace fabric_probe
