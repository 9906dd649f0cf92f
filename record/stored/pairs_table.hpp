#pragma once

#include <string_view>

#include "record/pairs_csv.hpp"
#include "record/stored/pairs_header.hpp"

namespace fabric_probe::stored {

/// The rows under and around `header`. Throws InputError, naming the bad rows.
PairResults parse_pairs_table(std::string_view text, const PairsHeader& header, std::string_view file_name);

}  // namespace fabric_probe::stored
