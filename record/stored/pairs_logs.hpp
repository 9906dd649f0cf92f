#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "record/pairs_csv.hpp"
#include "record/stored/pairs_log_text.hpp"

namespace fabric_probe::stored {

struct PairLog {
  std::string name;  // within its folder
  std::vector<NcclTestRun> nccl_runs;
  std::vector<PerftestRun> perftest_runs;

  bool is_recognised() const { return !nccl_runs.empty() || !perftest_runs.empty(); }
};

/// Works out which pair each run is of, and sorts them into tests. Throws InputError where none is of a pair.
PairResults gather_pair_logs(const std::vector<PairLog>& logs, std::string_view source);

}  // namespace fabric_probe::stored
