#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "record/result.hpp"

namespace fabric_probe {

/// One line of the table: a link, or the folded links of one rail that share a status.
struct LinkLine {
  std::vector<const LinkResult*> links;

  bool folded() const { return links.size() > 1; }
  const LinkResult& first() const { return *links.front(); }
  /// The id, or "rail 3: 47 links".
  std::string label() const;
};

/// Worst first. Every link is on one line, but those that --link left out. The lines point into the result.
std::vector<LinkLine> arrange_links(const RunResult& result, bool all_links);

}  // namespace fabric_probe
