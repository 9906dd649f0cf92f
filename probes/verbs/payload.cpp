#include "probes/verbs/payload.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace fabric_probe {
namespace {

using PayloadWord = std::array<std::byte, sizeof(std::uint64_t)>;

/// The SplitMix64 finaliser, a bijection: distinct flows and offsets give distinct words.
PayloadWord payload_word(std::uint64_t flow_id, std::size_t offset) {
  std::uint64_t word = ((flow_id + 1) << 32) + offset;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return std::bit_cast<PayloadWord>(word ^ (word >> 31));
}

}  // namespace

void fill_payload(std::span<std::byte> bytes, std::uint64_t flow_id) {
  std::size_t offset = 0;
  for (; offset + sizeof(PayloadWord) <= bytes.size(); offset += sizeof(PayloadWord)) {
    std::memcpy(&bytes[offset], payload_word(flow_id, offset).data(), sizeof(PayloadWord));
  }
  std::copy_n(payload_word(flow_id, offset).data(), bytes.size() - offset, bytes.data() + offset);
}

std::optional<PayloadDamage> check_payload(std::span<const std::byte> bytes, std::uint64_t flow_id) {
  std::optional<PayloadDamage> damage;
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(PayloadWord)) {
    const PayloadWord expected = payload_word(flow_id, offset);
    const std::size_t length = std::min(expected.size(), bytes.size() - offset);
    if (length == expected.size() && std::memcmp(&bytes[offset], expected.data(), expected.size()) == 0) {
      continue;
    }
    for (std::size_t index = 0; index < length; ++index) {
      if (bytes[offset + index] != expected[index]) {
        damage = damage.value_or(PayloadDamage{.first_offset = offset + index});
        ++damage->wrong_bytes;
      }
    }
  }
  return damage;
}

}  // namespace fabric_probe
