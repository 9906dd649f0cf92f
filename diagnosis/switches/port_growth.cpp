#include "diagnosis/switches/port_growth.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fabric_probe {
namespace {

constexpr std::array damage_counts{&PortCounts::symbol_errors, &PortCounts::receive_errors,
                                   &PortCounts::integrity_errors, &PortCounts::uncorrectable_blocks};
constexpr std::array link_event_counts{&PortCounts::link_recoveries, &PortCounts::link_downs,
                                       &PortCounts::transmit_discards};

/// Fabrics change a little between two runs of ibqueryerrors. Much fewer ports mean a run on part of one.
constexpr double least_share_of_ports_checked = 0.9;

bool tells_of_trouble(PortCount count) {
  return std::ranges::count(damage_counts, count) + std::ranges::count(link_event_counts, count) > 0;
}

bool is_at_its_maximum(const PortCountInfo& count, std::uint64_t value) {
  return value == UINT64_MAX || value == UINT32_MAX || value == UINT64_MAX >> (64 - count.narrow_bits);
}

const PortCounts* counts_before(const SweptEnd& end, const SweepPair& sweeps) {
  if (end.before != nullptr || sweeps.before == nullptr) {
    return end.before != nullptr ? &end.before->counts : nullptr;
  }
  const bool was_as_wide = static_cast<double>(sweeps.before->ports_checked) >=
                           least_share_of_ports_checked * static_cast<double>(sweeps.after->ports_checked);
  return sweeps.before->unlisted_counts && was_as_wide ? &*sweeps.before->unlisted_counts : nullptr;
}

const PortCounts* counts_after(const SweptEnd& end, const SweepPair& sweeps) {
  if (end.after != nullptr) {
    return &end.after->counts;
  }
  const bool was_checked = sweeps.covers_the_map && end.kind == NodeKind::network_switch;
  return sweeps.after->unlisted_counts && was_checked ? &*sweeps.after->unlisted_counts : nullptr;
}

}  // namespace

std::optional<Seconds> SweepPair::interval() const {
  return before != nullptr && before->at && after->at > before->at ? std::optional(*after->at - *before->at)
                                                                   : std::nullopt;
}

std::optional<std::uint64_t> PortGrowth::damage() const {
  std::optional<std::uint64_t> most;
  for (const PortCount count : damage_counts) {
    most = std::max(most, grown.*count);
  }
  return most;
}

PortGrowth growth_at(const SweptEnd& end, const SweepPair& sweeps) {
  PortGrowth growth;
  const PortCounts* const before = counts_before(end, sweeps);
  const PortCounts* const after = counts_after(end, sweeps);
  for (const PortCountInfo& count : after == nullptr ? std::span<const PortCountInfo>() : port_count_table) {
    const auto now = after->*count.member;
    const auto earlier = before == nullptr ? std::nullopt : before->*count.member;
    const bool matters = tells_of_trouble(count.member);
    if (!now) {
      continue;
    }
    if (!earlier) {
      const auto& unlisted = sweeps.after->unlisted_counts;
      const bool is_clean = now <= (unlisted ? *unlisted.*count.member : 0);
      PortCounts& counts = is_clean ? growth.grown : growth.undated;  // named, or GCC 12 assigns to a copy
      counts.*count.member = !matters ? std::nullopt : is_clean ? 0 : now;
    } else if (now < earlier) {
      growth.blindness =
          matters ? "their counters fell: they were reset, or the readings are in the wrong order" : growth.blindness;
    } else if (now == earlier && is_at_its_maximum(count, *now)) {
      growth.blindness = matters ? "a counter is stuck at its maximum until someone clears it" : growth.blindness;
    } else {
      growth.grown.*count.member = *now - *earlier;
    }
  }
  const bool was_down = (end.after != nullptr && end.after->state == PortState::down);
  if (!growth.damage() && growth.blindness.empty() && !was_down) {
    growth.blindness = end.unread_reason;
  }
  return growth;
}

std::string list_error_counts(const PortCounts& counts, std::string_view sign) {
  std::string text;
  for (const PortCountInfo& count : port_count_table) {
    if (const auto value = counts.*count.member; value > 0U && tells_of_trouble(count.member)) {
      text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ", count.name, sign, *value);
    }
  }
  return text;
}

}  // namespace fabric_probe
