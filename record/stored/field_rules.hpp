#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "record/counters.hpp"

// The terms in which fields.hpp describes a stored struct.

namespace fabric_probe::stored {

/// Rates, times and sizes are never negative, and the upper limits keep later arithmetic in range.
struct FieldRule {
  bool required = false;  // always written, and refused when missing
  bool hex = false;
  double lowest = 0;
  std::optional<double> highest;  // absent: what the type allows
};

inline constexpr FieldRule required{.required = true};
inline constexpr FieldRule as_hex{.hex = true};
inline constexpr FieldRule rail_number{.required = true, .highest = 65535};

constexpr FieldRule between(double lowest, double highest) {
  return {.lowest = lowest, .highest = highest};
}

template <typename Struct>
struct Of {};

template <typename Value>
inline constexpr bool is_optional = false;
template <typename Value>
inline constexpr bool is_optional<std::optional<Value>> = true;
template <typename Value>
inline constexpr bool is_shared = false;
template <typename Value>
inline constexpr bool is_shared<std::shared_ptr<const Value>> = true;  // null is left out, so a list may hold none
template <typename Value>
inline constexpr bool is_list = false;
template <typename Value>
inline constexpr bool is_list<std::vector<Value>> = !std::is_same_v<Value, CounterValue>;

}  // namespace fabric_probe::stored
