#pragma once

#include <string_view>

#include "record/counters.hpp"

namespace fabric_probe {

/// What a counter means: from the table of driver families, else from the wording of its name.
CounterInfo describe_counter(DriverFamily family, CounterGroup group, std::string_view name);

/// Whether `retry_count` is made from this counter.
bool counts_resends(const CounterInfo& info);

/// How often the link went down, by a reading or a change; absent where no counter says.
std::optional<std::uint64_t> link_down_count(std::span<const CounterValue> values);

}  // namespace fabric_probe
