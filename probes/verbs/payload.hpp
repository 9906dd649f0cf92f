#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace fabric_probe {

/// Every 8-byte word depends on the flow and on its own offset, so neither stale nor misplaced data can pass.
void fill_payload(std::span<std::byte> bytes, std::uint64_t flow_id);

struct PayloadDamage {
  std::size_t first_offset = 0;
  std::size_t wrong_bytes = 0;
};

std::optional<PayloadDamage> check_payload(std::span<const std::byte> bytes, std::uint64_t flow_id);

}  // namespace fabric_probe
