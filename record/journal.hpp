#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "record/run_record.hpp"

namespace fabric_probe {

/// Writes record.jsonl: one JSON object a line, append-only.
class JournalWriter {
 public:
  /// Creates or replaces the file. Throws std::system_error.
  explicit JournalWriter(const std::filesystem::path& file);
  ~JournalWriter();

  /// Appends and flushes whatever the record has gained since the last call. Throws std::system_error.
  void catch_up(const RunRecord& record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Reads up to a torn last line, and decompresses a .zst file. Every index in the result is in range. Throws
/// InputError.
RunRecord read_journal(const std::filesystem::path& file);
RunRecord parse_journal(std::string_view text, std::string_view file_name);

}  // namespace fabric_probe
