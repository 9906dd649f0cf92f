#pragma once

#include <cstddef>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "support/input.hpp"
#include "triage/fact_keeper.hpp"

namespace fabric_probe::logs {

/// Where a table of step timings keeps what.
struct StepColumns {
  char separator = ',';
  std::size_t rank = 0;
  std::optional<std::size_t> host;
  std::size_t step = 0;
  std::size_t compute = 0;
  std::size_t communication = 0;
  double compute_unit_s = 1;
  double communication_unit_s = 1;
};

/// Absent where the line is no such table's header. Throws InputError where it is one that lacks a column.
std::optional<StepColumns> step_columns(const LogLine& line, std::string_view file);

/// Reads the rows under one header. Throws InputError for a bad row, unless it is the last: the job may have died
/// while writing it.
class StepRows {
 public:
  StepRows(FactKeeper& keeper, const StepColumns& columns) : keeper_(keeper), columns_(columns) {}

  void read(const LogLine& line);
  void finish() const;

 private:
  void keep(int rank, std::string_view host, const StepSample& sample, const LogLine& line);

  FactKeeper& keeper_;
  StepColumns columns_;
  std::optional<InputError> bad_row_;
  bool any_row_ = false;
  std::minstd_rand sampler_;
};

}  // namespace fabric_probe::logs
