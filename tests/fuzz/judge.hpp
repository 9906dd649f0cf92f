#pragma once

#include <sstream>

#include "diagnosis/diagnose.hpp"
#include "record/stored_files.hpp"
#include "reports/reports.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace fabric_probe {

/// Whatever a reader accepts must be safe to diagnose and to print.
inline void judge_and_print(const RunRecord& record) {
  const RunResult result = diagnose(record);
  std::ostringstream out;
  write_table(out, result, {});
  write_csv(out, result);
  write_result_json(out, result);
  require_that(out.str().find('\x1b') == std::string::npos, "no output holds a terminal escape");
}

}  // namespace fabric_probe
