#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

/// The pairs that ran one test, at one message size and GPU count, as an imported run: each endpoint is a node with
/// one active, unnamed port on rail 0, and each result a survey flow.
struct PairTest {
  std::string name;  // "alltoall_perf, 8 GPUs per node"; empty for a plain table
  RunRecord record;
};

/// Another tool's pairwise results.
struct PairResults {
  std::vector<PairTest> tests;  // at least one
  std::vector<Gap> not_covered;
};

/// From a table, a log of nccl-tests or perftest, or a folder of such logs. Throws InputError.
PairResults read_pair_results(const std::filesystem::path& path);
PairResults parse_pair_results(std::string_view text, std::string_view file_name);

/// The first test alone, which is all that a plain table has.
RunRecord read_pairs_csv(const std::filesystem::path& file);
RunRecord parse_pairs_csv(std::string_view text, std::string_view file_name);

/// An imported row has one latency. It fills every field of `Latency`, and only `p50` is reported.
constexpr bool has_tail_latency(Source source) {
  return source != Source::imported;
}

}  // namespace fabric_probe
