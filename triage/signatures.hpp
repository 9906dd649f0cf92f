#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe::logs {

inline constexpr double default_similarity = 0.85;

/// Without what differs between two occurrences of one failure: numbers, addresses and runs of blanks.
std::string normalise_signature(std::string_view text);

/// Whether 1 - edit distance / longer length reaches `similarity`.
bool are_similar(std::string_view first, std::string_view second, double similarity);

/// Indices into `signatures`, the largest group first. Equal signatures are found by hashing; each distinct one then
/// joins the commonest that is similar to it.
std::vector<std::vector<std::size_t>> group_signatures(std::span<const std::string> signatures, double similarity);

}  // namespace fabric_probe::logs
