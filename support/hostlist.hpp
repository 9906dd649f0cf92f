#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Slurm's notation for lists of names.

namespace fabric_probe {

/// "n[1-3,7],gpu[009-010]".
std::string to_hostlist(const std::vector<std::string>& hosts);

/// Gives the cause; the caller adds the file or flag.
class HostlistError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Set apart because a file that was cut short ends this way.
class UnpairedBracket : public HostlistError {
 public:
  UnpairedBracket() : HostlistError("the brackets in a list of names must pair up") {}
};

class TooManyNames : public HostlistError {
 public:
  using HostlistError::HostlistError;
};

/// Expands "r[1-2]n[01-04,07],login". All the lists given to one expander share a limit on the names that they yield.
class HostlistExpander {
 public:
  static constexpr std::size_t most_names = 250'000;
  static constexpr std::size_t longest_name = 255;

  HostlistExpander() = default;
  explicit HostlistExpander(std::size_t limit) : limit_(limit), names_left_(limit) {}

  /// Throws HostlistError.
  std::vector<std::string> expand(std::string_view list);

 private:
  std::vector<std::string> expand_entry(std::string_view entry) const;
  std::vector<std::string> expand_ranges(std::string_view ranges) const;
  void check_room(std::size_t names) const;

  std::size_t limit_ = most_names;
  std::size_t names_left_ = most_names;
};

}  // namespace fabric_probe
