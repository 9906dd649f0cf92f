#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "triage/log_facts.hpp"

namespace fabric_probe::logs {

/// Reads job logs, kernel logs and tables of step timings, one file after another, in chunks of any size.
/// Throws InputError only for a malformed table of step timings.
class LogReader {
 public:
  LogReader();
  ~LogReader();

  void begin_file(std::string name, bool named_by_user = true);
  void feed(std::string_view bytes);
  /// `damage` says why the rest of the file could not be read.
  void end_file(std::string damage = {});

  const LogFacts& facts() const;

 private:
  class OpenFile;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabric_probe::logs
