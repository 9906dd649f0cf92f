#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "topology/maps/map_text.hpp"

namespace fabric_probe {

/// Expands Slurm's "r[1-2]n[01-04,07],login". The lists of one file share a limit on the names that they yield.
class HostListExpander {
 public:
  static constexpr std::size_t most_names = 250'000;

  /// Errors are laid on the current line of `lines`.
  explicit HostListExpander(const MapLines& lines) : lines_(lines) {}

  std::vector<std::string> expand(std::string_view list);

 private:
  std::vector<std::string> expand_entry(std::string_view entry) const;
  std::vector<std::string> expand_ranges(std::string_view ranges) const;
  void check_room(std::size_t names) const;

  const MapLines& lines_;
  std::size_t names_left_ = most_names;
};

}  // namespace fabric_probe
