#pragma once

#include <mutex>

#include "record/run_record.hpp"
#include "runner/run/clock.hpp"

namespace fabric_probe {

/// A copy of the coordinator's record, to report from if the coordinator never returns. Thread-safe.
class LastRecord {
 public:
  explicit LastRecord(const RunHeader& header) : record_{.header = header} {}

  void note_end_of_start_up();
  /// Copies only what is new.
  void catch_up(const RunRecord& record);
  RunRecord ended(Ending ending) const;

 private:
  mutable std::mutex mutex_;
  RunRecord record_;
  std::optional<Stopwatch> since_start_up_;
};

}  // namespace fabric_probe
