#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Comparing 16 bytes at once. The vector types of GCC and Clang compile to SSE2 or NEON alike.

namespace fabric_probe::logs {

static_assert(std::endian::native == std::endian::little, "a word's lowest byte must come first in the text");

inline constexpr std::size_t block_bytes = 16;
/// Comparing one with a character gives a block of hits: all ones where they are equal.
using ByteBlock = signed char __attribute__((vector_size(block_bytes)));
using BlockHalves = std::uint64_t __attribute__((vector_size(block_bytes)));

template <typename Value>
[[gnu::always_inline]] inline Value bytes_at(const char* text) {
  Value value{};
  std::memcpy(&value, text, sizeof value);
  return value;
}

/// As memcmp's equality, whose call costs more than comparing a phrase.
[[gnu::always_inline]] inline bool same_bytes(const char* first, const char* second, std::size_t size) {
  const auto same = [&]<typename Word>(Word, std::size_t at) {
    return bytes_at<Word>(first + at) == bytes_at<Word>(second + at);
  };
  if (size < 4) {
    return size == 0 || (same(char{}, 0) && same(char{}, size / 2) && same(char{}, size - 1));
  }
  if (size < 8) {
    return same(std::uint32_t{}, 0) && same(std::uint32_t{}, size - 4);
  }
  for (std::size_t at = 0; at + 8 < size; at += 8) {
    if (!same(std::uint64_t{}, at)) {
      return false;
    }
  }
  return same(std::uint64_t{}, size - 8);
}

[[gnu::always_inline]] inline ByteBlock hits_of(char letter, ByteBlock block) {
  // Spread by multiplying: GCC 12 would pass a single byte through memory, and stall.
  const std::uint64_t word = std::uint64_t{0x0101010101010101} * static_cast<unsigned char>(letter);
  return block == std::bit_cast<ByteBlock>(BlockHalves{word, word});
}

/// `block_bytes` where there is none.
[[gnu::always_inline]] inline std::size_t first_hit(ByteBlock hits) {
  const auto halves = std::bit_cast<BlockHalves>(hits);
  if (halves[0] != 0) {
    return static_cast<std::size_t>(std::countr_zero(halves[0])) / 8;
  }
  return halves[1] != 0 ? 8 + static_cast<std::size_t>(std::countr_zero(halves[1])) / 8 : block_bytes;
}

}  // namespace fabric_probe::logs
