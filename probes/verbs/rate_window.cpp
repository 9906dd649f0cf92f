#include "probes/verbs/rate_window.hpp"

#include <algorithm>
#include <cmath>

namespace fabric_probe {
namespace {

constexpr Seconds usual_window_part{0.1};
constexpr double fewest_window_parts = 5;
constexpr double most_window_parts = 2000;
constexpr double marks_per_window_part = 64;

}  // namespace

RateWindow::RateWindow(Seconds duration) : duration_(duration) {
  const double parts = std::clamp(std::round(duration / usual_window_part), fewest_window_parts, most_window_parts);
  part_length_ = duration / parts;
  mark_spacing_ = part_length_ / marks_per_window_part;
  next_mark_ = mark_spacing_;
  marks_.reserve(static_cast<std::size_t>(parts * marks_per_window_part) + 3);
  marks_.push_back({Seconds{0}, 0});
}

Gbps RateWindow::average() const {
  const Seconds length = marks_.back().time;
  const Seconds edge = std::min(part_length_, length / 3);
  const auto opening_end = std::ranges::upper_bound(marks_, edge, {}, &Mark::time);
  const auto closing_begin = std::ranges::lower_bound(marks_, length - edge, {}, &Mark::time);

  // Lateness is measured against the rate, and the rate between the least late marks: this settles in a few passes.
  Gbps rate = rate_of(marks_.back().bytes, length);
  for (int pass = 0; pass < 4; ++pass) {
    const auto lead = [rate](const Mark& mark) { return static_cast<double>(mark.bytes) - bytes_in(rate, mark.time); };
    const auto first = std::ranges::max_element(marks_.begin(), opening_end, {}, lead);
    const auto last = std::ranges::max_element(closing_begin, marks_.end(), {}, lead);
    rate = rate_of(last->bytes - first->bytes, last->time - first->time);
  }
  return rate;
}

Gbps RateWindow::slowest_part() const {
  Gbps slowest = rate_of(marks_.back().bytes, marks_.back().time);
  auto end = marks_.begin();
  for (const Mark& start : marks_) {
    end = std::ranges::lower_bound(end, marks_.end(), start.time + part_length_, {}, &Mark::time);
    if (end == marks_.end()) {
      break;
    }
    slowest = std::min(slowest, rate_of(end->bytes - start.bytes, end->time - start.time));
  }
  return slowest;
}

std::optional<Throughput> RateWindow::throughput(std::uint32_t message_bytes) const {
  if (marks_.size() < 2) {
    return std::nullopt;
  }
  const Gbps rate = average();
  return Throughput{.rate = rate, .worst_window = std::min(rate, slowest_part()), .message_bytes = message_bytes};
}

}  // namespace fabric_probe
