#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "record/inventory.hpp"

namespace fabric_probe {

/// The sysfs folder that holds the counter.
enum class CounterGroup { port, hardware };
constexpr auto spellings(CounterGroup) {
  return std::array{"counters", "hw_counters"};
}

/// The end of a flow at which the counter moves.
enum class CounterSide { sender, receiver, either };

enum class CounterKind {
  sequence_error,  // a gap in the data: the one transport event that gives the direction of loss
  timeout,         // an ACK timer fired: loss either way, or a stalled peer
  retransmit,      // a resend of unstated cause; may count the two above again
  duplicate,
  retries_exceeded,
  physical_error,  // damaged symbols or packets received by this port
  discard,
  link_down,
  link_recovery,
  congestion,  // transmit waits, CNPs, ECN marks
  software_error,
  data_words,  // units of 4 bytes
  data_bytes,
  packets,
  other
};

struct CounterInfo {
  DriverFamily family;
  CounterGroup group;
  std::string name;
  CounterSide side;
  CounterKind kind;
  int bits;
  bool saturates;  // sticks at all ones; otherwise it wraps
};

/// Interned for the life of the process, so a large run holds each name once and handles compare by address.
using Counter = const CounterInfo*;

/// From the table of driver families; an unlisted name is classified by its wording. Thread-safe.
Counter counter_named(DriverFamily family, CounterGroup group, std::string_view name);

enum class Absence : std::uint8_t { unreadable, saturated, reset, needs_root };
constexpr auto spellings(Absence) {
  return std::array{"unreadable", "saturated", "reset", "needs-root"};
}

/// A reading or a change: a number, or absent with a reason.
struct CounterValue {
  Counter counter = nullptr;
  std::uint64_t count = 0;
  std::optional<Absence> absent;
};

using CounterSet = std::vector<CounterValue>;

/// What moved between two readings, by each counter's width. Unchanged counters are left out; one that is
/// unreadable, saturated or was reset is kept, with its reason.
CounterSet counter_changes(const CounterSet& before, const CounterSet& after);

/// Whether a flow's samples include this kind: traffic totals cost a firmware command each and say nothing new.
constexpr bool sampled_per_flow(CounterKind kind) {
  return kind < CounterKind::data_words;
}

/// Sum of the known values of this kind that move at `side` (or at either).
std::uint64_t counter_total(std::span<const CounterValue> values, CounterKind kind,
                            CounterSide side = CounterSide::either);

/// Resends by a sender, with no event counted twice; absent when one of the counters that it needs is.
std::optional<std::uint64_t> retry_count(std::span<const CounterValue> sender_changes);

}  // namespace fabric_probe
