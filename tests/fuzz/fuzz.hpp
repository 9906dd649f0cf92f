#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string_view>

#include "support/input.hpp"

// Declared here so that lint accepts libFuzzer's spelling once.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace fabric_probe {

inline std::string_view fuzzed_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// What `parse` returns, or nothing where it refuses the input. Any other exception is a failure.
auto unless_refused(const auto& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

inline void require_that(bool holds, std::string_view property) {
  if (!holds) {
    std::cerr << "broken property: " << property << '\n';
    std::abort();
  }
}

}  // namespace fabric_probe
