#include "triage/formats/line_format.hpp"

#include <algorithm>

#include "triage/line_text.hpp"
#include "triage/phrase_index.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t shortest_format_phrase = 9;
constexpr int format_hash_bits = 16;
constexpr std::size_t needed_text_distance = 400;  // so that a huge line costs no more for each phrase in it

bool holds_needed_text(const LineFormat& format, std::string_view line, std::size_t at) {
  const std::size_t start = at - std::min(at, needed_text_distance);
  return format.details.needs.empty() || has(line.substr(start, 2 * needed_text_distance), format.details.needs);
}

}  // namespace

const std::vector<LineFormat>& line_formats() {
  static const std::vector<LineFormat> formats = [] {
    std::vector<LineFormat> all;
    for (const auto group :
         {rows::of_network_libraries(), rows::of_machines(), rows::of_frameworks(), rows::of_healthy_jobs()}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    return all;
  }();
  return formats;
}

FormatMatch match_format(std::string_view line) {
  static const std::vector<LineFormat>& formats = line_formats();
  static const auto index = [] {
    PhraseIndex<shortest_format_phrase, format_hash_bits> phrases;
    for (const LineFormat& format : formats) {
      phrases.note_typical(format.sample);
    }
    for (const LineFormat& format : formats) {
      phrases.add(format.phrase);
    }
    return phrases;
  }();
  FormatMatch match;
  index.scan(line, [&](std::size_t number, std::size_t at) {
    const LineFormat& format = formats[number];
    if (format.topic == Topic::nccl_info || format.topic == Topic::nccl_warning) {
      if (match.nccl_at) {
        match.next_nccl_at = at;
        return false;
      }
      match.nccl_at = at;
    }
    if ((match.format == nullptr || &format < match.format) && holds_needed_text(format, line, at)) {
      match.format = &format;
      match.at = at;
    }
    return true;
  });
  return match;
}

}  // namespace fabric_probe::logs
