#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

// Synthetic jobs' logs, each labelled with the cause that it was generated from.

namespace fabric_probe::bench {

struct LabelledLogs {
  std::string_view situation;
  std::string_view group;       // healthy, fail-stop, fail-slow, fabric or configuration
  std::string_view code;        // of the one right finding; empty for a healthy run
  std::set<std::string> hosts;  // that it should name
  std::map<std::string, std::string> files;
};

std::size_t logged_situation_count();

/// The seed picks the situation in turn, and the job's size, names, NCCL version and launcher at random.
LabelledLogs generate_logs(std::uint64_t seed);

}  // namespace fabric_probe::bench
