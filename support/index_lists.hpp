#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace fabric_probe {

/// For each key, the items filed under it, in order. Two flat arrays, since there can be a million items.
class IndexLists {
 public:
  IndexLists() = default;

  /// `list(file)` calls `file(key, item)` for every entry; it is run twice.
  template <typename Lister>
  IndexLists(std::size_t key_count, const Lister& list) : starts_(key_count + 1) {
    list([&](std::size_t key, std::uint32_t /*item*/) { ++starts_[key + 1]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_.resize(starts_.back());
    std::vector<std::uint32_t> next = starts_;
    list([&](std::size_t key, std::uint32_t item) { items_[next[key]++] = item; });
  }

  std::span<const std::uint32_t> operator[](std::size_t key) const {
    return std::span(items_).subspan(starts_[key], starts_[key + 1] - starts_[key]);
  }

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> items_;
};

}  // namespace fabric_probe
