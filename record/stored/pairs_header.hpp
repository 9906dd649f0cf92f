#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe::stored {

/// What the header of a pairs table says: which column is which, and in what unit.
struct PairsHeader {
  std::size_t line = 0;
  char separator = ',';
  std::vector<std::string> cells;
  std::size_t source = 0;
  std::size_t destination = 0;
  std::size_t rate = 0;
  double gbps_per_unit = 1;
  std::optional<std::size_t> latency;
  double micros_per_unit = 1;
};

/// The first line that names a source, a destination and a rate. It may be anywhere, since MPI ranks print in any
/// order. Throws InputError.
PairsHeader find_pairs_header(std::string_view text, std::string_view file_name);

bool names_pair_source(std::string_view heading);

}  // namespace fabric_probe::stored
