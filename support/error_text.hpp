#pragma once

#include <exception>
#include <new>

namespace fabric_probe {

/// The error's own words, except that "std::bad_alloc" tells a user nothing.
inline const char* error_text(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr
             ? "out of memory; raise the limit (ulimit -v, or the job's --mem), or use a machine with more"
             : error.what();
}

}  // namespace fabric_probe
