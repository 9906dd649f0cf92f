#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "triage/byte_blocks.hpp"

namespace fabric_probe::logs {

/// A 64-bit hash that stands for what was added. Among the few names and errors that are kept, two are not expected to
/// share one. Every line needs one or two, and std::hash would cost as much as the rest of its reading.
class Fingerprint {
 public:
  [[gnu::always_inline]] Fingerprint& add(std::uint64_t word) {
    __extension__ using Product = unsigned __int128;
    const Product product = Product{value_ ^ word} * multiplier;
    value_ = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
    return *this;
  }

  [[gnu::always_inline]] Fingerprint& add(std::string_view text) {
    const char* const start = text.data();
    const std::size_t size = text.size();
    value_ = std::rotl(value_, 1) + size * multiplier;  // as add(size) would, with no wait for a product
    if (size >= 8) {
      for (std::size_t at = 0; at + 8 < size; at += 8) {
        add(bytes_at<std::uint64_t>(start + at));
      }
      add(bytes_at<std::uint64_t>(start + size - 8));
    } else if (size >= 4) {
      add(std::uint64_t{bytes_at<std::uint32_t>(start)} << 32 | bytes_at<std::uint32_t>(start + size - 4));
    } else if (size >= 2) {
      add(std::uint64_t{bytes_at<std::uint16_t>(start)} << 16 | bytes_at<std::uint16_t>(start + size - 2));
    } else if (size == 1) {
      add(bytes_at<std::uint8_t>(start));
    }
    return *this;
  }

  std::uint64_t value() const { return value_; }

 private:
  static constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15U;

  std::uint64_t value_ = 0x243f6a8885a308d3U;  // any but 0, which adding zeros would not change
};

inline std::uint64_t fingerprint_of(std::string_view text) {
  return Fingerprint().add(text).value();
}

/// From fingerprints to what they stand for. One array, so that a look-up costs one cache miss and not four.
template <typename Target>
class FingerprintIndex {
 public:
  /// Null where it has none.
  Target* find(std::uint64_t fingerprint) const { return slots_[slot_of(fingerprint)].target; }
  std::size_t size() const { return size_; }

  /// The fingerprint must be new, and the target must outlive the index.
  void add(std::uint64_t fingerprint, Target& target) {
    if (++size_ > slots_.size() / 2) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.target != nullptr) {
          slots_[slot_of(slot.fingerprint)] = slot;
        }
      }
    }
    slots_[slot_of(fingerprint)] = {fingerprint, &target};
  }

 private:
  struct Slot {
    std::uint64_t fingerprint = 0;
    Target* target = nullptr;
  };

  /// Its own, or the free one that it would take.
  std::size_t slot_of(std::uint64_t fingerprint) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = fingerprint & mask;
    while (slots_[at].target != nullptr && slots_[at].fingerprint != fingerprint) {
      at = (at + 1) & mask;
    }
    return at;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);  // a power of two
  std::size_t size_ = 0;
};

}  // namespace fabric_probe::logs
