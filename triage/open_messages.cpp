#include "triage/open_messages.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/formats/fields.hpp"
#include "triage/line_prefix.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_open_messages = 32;
constexpr std::uint64_t most_lines_between = 64;

/// Equal for the lines of one process; empty where the prefix does not tell.
std::string writer_of(std::string_view prefix) {
  if (const auto tag = process_tag(prefix)) {
    return fmt::format("{}:{}", tag->host, tag->pid);
  }
  const std::string_view label = launcher_label(prefix);
  const auto rank = leading_number(after(prefix, "[rank"));
  return fmt::format("{}{}", std::ranges::any_of(label, is_digit) ? label : "", rank ? fmt::format("[{}]", *rank) : "");
}

/// A line that does not name its writer belongs only to the one just before it.
bool goes_on_from(const std::string& writer, std::uint64_t line, const std::string& earlier_writer,
                  std::uint64_t earlier_line) {
  return writer.empty() ? line == earlier_line + 1
                        : writer == earlier_writer && line <= earlier_line + most_lines_between;
}

}  // namespace

void OpenMessages::hold(LogEvent event, const LogLine& line) {
  if (held_.size() == most_open_messages) {
    release_oldest();
  }
  held_.push_back({std::move(event), std::string(line.prefix()).append(line.message()), line.prefix().size(),
                   line.number, line.number, writer_of(line.prefix())});
}

bool OpenMessages::continue_message(const LineFormat& format, const LogLine& line, std::uint64_t previous_line) {
  const std::string writer = writer_of(line.prefix());
  const auto open = std::find_if(held_.rbegin(), held_.rend(), [&](const HeldEvent& held) {
    const bool is_in_its_block = writer == held.writer && line.number <= held.last_line + format.details.within_lines;
    return held.event.kind == format.kind &&
           (is_in_its_block || goes_on_from(writer, previous_line + 1, held.writer, held.last_line));
  });
  if (open == held_.rend()) {
    return false;
  }
  read_fields(keeper_, format, line, open->event);
  open->last_line = line.number;
  return true;
}

void OpenMessages::release_oldest() {
  HeldEvent& held = held_.front();
  keeper_.add(std::move(held.event), {held.text, held.at, held.first_line});
  held_.pop_front();
}

void OpenMessages::finish() {
  while (!held_.empty()) {
    release_oldest();
  }
}

void OpenMessages::await_cause(const LogLine& line) {
  if (headings_.size() == most_open_messages) {
    headings_.pop_front();
  }
  headings_.push_back({line.number, line.at, writer_of(line.prefix())});
}

std::optional<std::size_t> OpenMessages::take_cause(const LogLine& line) {
  std::erase_if(headings_, [&](const Heading& heading) { return line.number > heading.line + most_lines_between; });
  const auto heading = std::ranges::find_if(headings_, [&](const Heading& open) {
    const std::string writer = writer_of(LogLine{line.text, std::min(open.prefix_size, line.text.size())}.prefix());
    return goes_on_from(writer, line.number, open.writer, open.line);
  });
  if (heading == headings_.end()) {
    return std::nullopt;
  }
  const std::size_t at = std::min(heading->prefix_size, line.text.size());
  headings_.erase(heading);
  // NCCL may have no last error, and then the rest of the exception follows.
  const std::string_view message = trim(line.text.substr(at));
  const bool states_cause =
      !message.empty() && !message.starts_with("Exception raised") && !message.starts_with("frame #");
  return states_cause ? std::optional(at) : std::nullopt;
}

}  // namespace fabric_probe::logs
