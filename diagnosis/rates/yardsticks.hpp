#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnosis/rates/rate_table.hpp"

namespace fabric_probe {

/// A rate from outside this run, which catches a fault that hits every link alike.
struct Yardstick {
  Gbps rate;
  double least_deficit = 0;
  std::string name;
};

/// Links that should all reach the same rate: one model, trained rate, MTU and ceiling.
struct LikeLinks {
  std::vector<LinkIndex> links;
  std::optional<Gbps> typical;         // absent where none of them met a partner as fast
  std::optional<Yardstick> yardstick;  // the strictest that applies
};

/// Sorts the unexplained links into likes, and sets what the table expects of each side.
std::vector<LikeLinks> set_expected_rates(const Inquiry& inquiry, RateTable& table);

}  // namespace fabric_probe
