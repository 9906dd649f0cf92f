#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "triage/fact_keeper.hpp"
#include "triage/formats/line_format.hpp"

namespace fabric_probe::logs {

/// One file's messages that go on in a later line. Other processes' lines may come between.
class OpenMessages {
 public:
  explicit OpenMessages(FactKeeper& keeper) : keeper_(keeper) {}

  /// Keeps the event back until its continuation can no longer come.
  void hold(LogEvent event, const LogLine& line);
  /// Gives the line's fields to its writer's open message. False where it has none.
  bool continue_message(const LineFormat& format, const LogLine& line, std::uint64_t previous_line);
  void finish();

  /// `line` is PyTorch's "Last error:", with nothing after it.
  void await_cause(const LogLine& line);
  /// Where the line's message starts, if it is the one after such a heading and states a cause.
  std::optional<std::size_t> take_cause(const LogLine& line);
  bool awaits_cause() const { return !headings_.empty(); }

 private:
  struct HeldEvent {
    LogEvent event;
    std::string text;
    std::size_t at = 0;
    std::uint64_t first_line = 0;
    std::uint64_t last_line = 0;
    std::string writer;
  };
  struct Heading {
    std::uint64_t line = 0;
    std::size_t prefix_size = 0;
    std::string writer;
  };

  void release_oldest();

  FactKeeper& keeper_;
  std::deque<HeldEvent> held_;
  std::deque<Heading> headings_;
};

}  // namespace fabric_probe::logs
