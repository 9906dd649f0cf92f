#pragma once

#include <vector>

#include "diagnosis/blame.hpp"
#include "diagnosis/layout.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

struct Audit {
  std::vector<Blame> blames;
  std::vector<Gap> gaps;
};

/// All that inventories, snapshots and counters show without comparing the rates of flows. `baseline` is the one
/// that applies, or null.
Audit audit_hosts(const RunRecord& record, const Baseline* baseline);
Audit audit_hosts(const RunRecord& record, const Baseline* baseline, const Layout& layout);

}  // namespace fabric_probe
