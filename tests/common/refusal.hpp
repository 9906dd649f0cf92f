#pragma once

#include <string>
#include <string_view>

#include "support/input.hpp"

namespace fabric_probe {

/// The message of the InputError that `read` throws, or "accepted".
std::string refusal_from(const auto& read) {
  try {
    read();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

/// With the first `from`, which must be there, replaced.
inline std::string edited(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace fabric_probe
