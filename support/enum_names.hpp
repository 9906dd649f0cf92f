#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace fabric_probe {

// An enum gets its printed and stored names from a `spellings(Enum)` function beside it, in enumerator order.

template <typename Enum>
concept SpelledEnum = requires(Enum value) { spellings(value); };

template <SpelledEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return spellings(value).at(static_cast<std::size_t>(value));
}

template <SpelledEnum Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  constexpr auto names = spellings(Enum{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (name == names[index]) {
      return static_cast<Enum>(index);
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
