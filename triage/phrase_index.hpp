#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe::logs {

/// Finds many phrases in one pass. A phrase of `shortest` bytes covers a whole 4-gram at some multiple of the stride,
/// wherever it starts, so only those positions are looked up, in a table of 2^hash_bits entries.
template <std::size_t shortest, int hash_bits>
class PhraseIndex {
 public:
  /// Phrases are numbered from 0 in the order added. The text must outlive the index.
  void add(std::string_view phrase) {
    if (phrase.size() < shortest) {
      throw std::logic_error("too short to index: " + std::string(phrase));
    }
    for (std::size_t offset = 0; offset < stride; ++offset) {
      const std::uint32_t bytes = gram_at(&phrase[offset]);
      std::uint16_t& first = first_[gram_hash(bytes)];
      grams_.push_back({phrase, bytes, count_, static_cast<std::uint16_t>(offset), first});
      first = static_cast<std::uint16_t>(grams_.size() - 1);
    }
    ++count_;
  }

  /// Calls `found(number, position)` for each occurrence, roughly from left to right, until it returns false.
  template <typename Found>
  void scan(std::string_view line, Found found) const {
    const std::uint16_t* const first = first_.data();
    for (std::size_t probe = 0; probe + gram_bytes <= line.size(); probe += stride) {
      const std::uint32_t bytes = gram_at(line.data() + probe);
      for (std::uint16_t entry = first[gram_hash(bytes)]; entry != 0; entry = grams_[entry].next) {
        const Gram& gram = grams_[entry];
        const std::size_t at = probe - gram.offset;
        if (gram.bytes == bytes && gram.offset <= probe && is_at(gram.phrase, line, at) && !found(gram.number, at)) {
          return;
        }
      }
    }
  }

 private:
  static constexpr std::size_t gram_bytes = sizeof(std::uint32_t);
  static constexpr std::size_t stride = shortest - gram_bytes + 1;

  struct Gram {
    std::string_view phrase;
    std::uint32_t bytes = 0;
    std::uint16_t number = 0;
    std::uint16_t offset = 0;
    std::uint16_t next = 0;  // with the same hash; 0 ends the list
  };

  static std::uint32_t gram_at(const char* text) {
    std::uint32_t bytes = 0;
    std::memcpy(&bytes, text, gram_bytes);
    return bytes;
  }

  static std::uint32_t gram_hash(std::uint32_t bytes) { return (bytes * 0x9e3779b1U) >> (32 - hash_bits); }

  /// The two ends rule out nearly all others, without a call to memcmp.
  static bool is_at(std::string_view phrase, std::string_view line, std::size_t at) {
    const std::size_t last = phrase.size() - gram_bytes;
    return at + phrase.size() <= line.size() && gram_at(line.data() + at + last) == gram_at(phrase.data() + last) &&
           gram_at(line.data() + at) == gram_at(&phrase.front()) &&
           std::memcmp(line.data() + at, phrase.data(), phrase.size()) == 0;
  }

  std::vector<std::uint16_t> first_ = std::vector<std::uint16_t>(std::size_t{1} << hash_bits);
  std::vector<Gram> grams_ = std::vector<Gram>(1);
  std::uint16_t count_ = 0;
};

}  // namespace fabric_probe::logs
