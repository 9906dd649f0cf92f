#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "triage/byte_blocks.hpp"

namespace fabric_probe::logs {

/// Finds many phrases in one pass. A phrase of `shortest` bytes covers a whole 4-gram at some multiple of the stride,
/// wherever it starts, so only those positions are looked up, in a table of 2^hash_bits entries.
template <std::size_t shortest, int hash_bits>
class PhraseIndex {
 public:
  /// Phrases that are added later are indexed by the part of them that such lines have least in common with.
  void note_typical(std::string_view line) {
    for (std::size_t at = 0; at + gram_bytes <= line.size(); ++at) {
      ++occurrences_[gram_hash(gram_at(&line[at]))];
    }
  }

  /// Phrases are numbered from 0 in the order added. The text must outlive the index.
  void add(std::string_view phrase) {
    if (phrase.size() < shortest) {
      throw std::logic_error("too short to index: " + std::string(phrase));
    }
    const std::size_t start = rarest_part(phrase);
    for (std::size_t offset = start; offset < start + stride; ++offset) {
      std::uint16_t& first = first_[gram_hash(gram_at(&phrase[offset]))];
      grams_.push_back({phrase, count_, static_cast<std::uint16_t>(offset), first});
      first = static_cast<std::uint16_t>(grams_.size() - 1);
    }
    ++count_;
  }

  /// Calls `found(number, position)` for each occurrence, roughly from left to right, until it returns false.
  template <typename Found>
  void scan(std::string_view line, Found found) const {
    const std::uint16_t* const first = first_.data();
    const auto entry_at = [&](std::size_t probe) { return first[gram_hash(gram_at(line.data() + probe))]; };
    const std::size_t end = line.size() < gram_bytes ? 0 : line.size() - gram_bytes + 1;
    for (std::size_t probe = 0; probe < end; probe += stride) {
      while (probe + 2 * stride < end && (entry_at(probe) | entry_at(probe + stride)) == 0) {
        probe += 2 * stride;  // two at a time, since most find nothing
      }
      for (std::uint16_t entry = entry_at(probe); entry != 0; entry = grams_[entry].next) {
        const Gram& gram = grams_[entry];
        const std::size_t at = probe - gram.offset;
        if (gram.offset <= probe && is_at(gram.phrase, line, at) && !found(gram.number, at)) {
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
    std::uint16_t number = 0;
    std::uint16_t offset = 0;
    std::uint16_t next = 0;  // with the same hash; 0 ends the list
  };

  static std::uint32_t gram_at(const char* text) { return bytes_at<std::uint32_t>(text); }
  static std::uint32_t gram_hash(std::uint32_t bytes) { return (bytes * 0x9e3779b1U) >> (32 - hash_bits); }

  /// Where it starts. Any `shortest` bytes of a phrase will do.
  std::size_t rarest_part(std::string_view phrase) const {
    std::pair<std::size_t, std::size_t> rarest{std::numeric_limits<std::size_t>::max(), 0};  // occurrences, start
    for (std::size_t start = 0; start + shortest <= phrase.size(); ++start) {
      std::size_t occurrences = 0;
      for (std::size_t offset = start; offset < start + stride; ++offset) {
        occurrences += occurrences_[gram_hash(gram_at(&phrase[offset]))];
      }
      rarest = std::min(rarest, {occurrences, start});
    }
    return rarest.second;
  }

  static bool is_at(std::string_view phrase, std::string_view line, std::size_t at) {
    return at + phrase.size() <= line.size() && same_bytes(line.data() + at, phrase.data(), phrase.size());
  }

  std::vector<std::uint16_t> first_ = std::vector<std::uint16_t>(std::size_t{1} << hash_bits);
  std::vector<std::uint16_t> occurrences_ = first_;  // in typical lines
  std::vector<Gram> grams_ = std::vector<Gram>(1);
  std::uint16_t count_ = 0;
};

}  // namespace fabric_probe::logs
