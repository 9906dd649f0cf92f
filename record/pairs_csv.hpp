#pragma once

#include <filesystem>
#include <string_view>

#include "record/run_record.hpp"

namespace fabric_probe {

/// Another tool's pairwise results as an imported run: each endpoint is a node with one active, unnamed port on
/// rail 0, and each row a survey flow. Throws InputError.
RunRecord read_pairs_csv(const std::filesystem::path& file);
RunRecord parse_pairs_csv(std::string_view text, std::string_view file_name);

/// An imported row has one latency. It fills every field of `Latency`, and only `p50` is reported.
constexpr bool has_tail_latency(Source source) {
  return source != Source::imported;
}

}  // namespace fabric_probe
