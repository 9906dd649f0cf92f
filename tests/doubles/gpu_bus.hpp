#pragma once

#include "tests/doubles/cuda/cuda_double.hpp"

// The CUDA double, where the build has one. Without the Toolkit no address is a GPU's.

namespace fabric_probe {

#ifdef FABRIC_PROBE_CUDA_DOUBLE
inline constexpr bool have_cuda_double = true;
inline constexpr const char* cuda_double_library = FABRIC_PROBE_CUDA_DOUBLE;
#else
inline constexpr bool have_cuda_double = false;
inline constexpr const char* cuda_double_library = "";

namespace cuda_double {
// NOLINTNEXTLINE(performance-unnecessary-value-param): as the library declares it
inline void configure(Setup /*setup*/) {}
inline std::size_t live_objects() {
  return 0;
}
inline std::byte* bus_view(std::uint64_t /*address*/, std::size_t /*bytes*/) {
  return nullptr;
}
inline std::optional<Export> exported_range(int /*fd*/) {
  return std::nullopt;
}
inline void note_bus_write(std::uint64_t /*address*/) {}
inline void note_bus_read(std::uint64_t /*address*/) {}
}  // namespace cuda_double
#endif

}  // namespace fabric_probe
