#include "record/counters.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "record/counter_table.hpp"

namespace fabric_probe {
namespace {

class CounterRegistry {
 public:
  Counter intern(DriverFamily family, CounterGroup group, std::string_view name) {
    const std::scoped_lock lock(mutex_);
    auto& known = by_name_.at(static_cast<std::size_t>(family)).at(static_cast<std::size_t>(group));
    if (const auto found = known.find(name); found != known.end()) {
      return found->second;
    }
    const CounterInfo& info = counters_.emplace_back(describe_counter(family, group, name));
    known.emplace(info.name, &info);
    return &info;
  }

 private:
  using Names = std::unordered_map<std::string_view, Counter>;

  std::mutex mutex_;
  std::deque<CounterInfo> counters_;  // never moves an element
  std::array<std::array<Names, spellings(CounterGroup{}).size()>, spellings(DriverFamily{}).size()> by_name_;
};

std::uint64_t counter_maximum(const CounterInfo& info) {
  return info.bits >= 64 ? UINT64_MAX : (std::uint64_t{1} << info.bits) - 1;
}

CounterValue counter_change(const CounterValue& before, const CounterValue& after) {
  const Counter counter = after.counter;
  if (after.absent || before.absent) {
    return {counter, 0, after.absent ? after.absent : before.absent};
  }
  const std::uint64_t maximum = counter_maximum(*counter);
  // Any counter may turn out to stick, and adapters without extended counters keep their totals in 32 bits.
  const bool stuck = before.count == after.count && (after.count == maximum || after.count == UINT32_MAX);
  if (stuck || (counter->saturates && after.count == maximum)) {
    return {counter, 0, Absence::saturated};
  }
  if (after.count >= before.count) {
    return {counter, after.count - before.count};
  }
  // A fall is a wrap only from the very top of the range to the very bottom. Taking a reset for one would invent
  // billions of errors.
  const std::uint64_t wrapped = (after.count - before.count) & maximum;
  if (!counter->saturates && before.count <= maximum && wrapped <= maximum >> 12) {
    return {counter, wrapped};
  }
  return {counter, 0, Absence::reset};
}

/// Two readings of a port nearly always have the same order, so `position` is tried first.
const CounterValue* same_counter_in(const CounterSet& values, Counter counter, std::size_t position) {
  if (position < values.size() && values[position].counter == counter) {
    return &values[position];
  }
  const auto found = std::ranges::find(values, counter, &CounterValue::counter);
  return found == values.end() ? nullptr : &*found;
}

bool counter_moves_at(const CounterInfo& info, CounterSide side) {
  return side == CounterSide::either || info.side == CounterSide::either || info.side == side;
}

}  // namespace

Counter counter_named(DriverFamily family, CounterGroup group, std::string_view name) {
  static CounterRegistry registry;
  return registry.intern(family, group, name);
}

CounterSet counter_changes(const CounterSet& before, const CounterSet& after) {
  CounterSet changes;
  std::size_t matched = 0;
  for (std::size_t position = 0; position < after.size(); ++position) {
    const CounterValue& now = after[position];
    const CounterValue* earlier = same_counter_in(before, now.counter, position);
    matched += earlier != nullptr ? 1 : 0;
    if (earlier != nullptr && (earlier->count | now.count) == 0 && !earlier->absent && !now.absent) {
      continue;  // most error counters of most ports
    }
    const CounterValue change =
        earlier != nullptr ? counter_change(*earlier, now) : CounterValue{now.counter, 0, Absence::unreadable};
    if (change.count != 0 || change.absent) {
      changes.push_back(change);
    }
  }
  for (std::size_t position = 0; matched < before.size() && position < before.size(); ++position) {
    if (same_counter_in(after, before[position].counter, position) == nullptr) {
      changes.push_back({before[position].counter, 0, Absence::unreadable});
    }
  }
  return changes;
}

std::uint64_t counter_total(std::span<const CounterValue> values, CounterKind kind, CounterSide side) {
  std::uint64_t total = 0;
  for (const CounterValue& value : values) {
    if (value.counter->kind == kind && !value.absent && counter_moves_at(*value.counter, side)) {
      total += value.count;
    }
  }
  return total;
}

std::optional<std::uint64_t> retry_count(std::span<const CounterValue> sender_changes) {
  std::uint64_t with_cause = 0;
  std::uint64_t without_cause = 0;
  for (const CounterValue& value : sender_changes) {
    if (!counts_resends(*value.counter)) {
      continue;
    }
    if (value.absent) {
      return std::nullopt;
    }
    (value.counter->kind == CounterKind::retransmit ? without_cause : with_cause) += value.count;
  }
  return std::max(with_cause, without_cause);
}

std::optional<std::uint64_t> link_down_count(std::span<const CounterValue> values) {
  std::optional<std::uint64_t> most;  // not the sum: two counters may tell of the same event
  for (const CounterValue& value : values) {
    if (value.counter->kind == CounterKind::link_down && !value.absent) {
      most = std::max(most.value_or(0), value.count);
    }
  }
  return most;
}

bool counts_resends(const CounterInfo& info) {
  const bool is_resend = info.kind == CounterKind::sequence_error || info.kind == CounterKind::timeout ||
                         info.kind == CounterKind::retransmit;
  return is_resend && counter_moves_at(info, CounterSide::sender);
}

}  // namespace fabric_probe
