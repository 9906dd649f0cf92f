#include "record/hca_filter.hpp"

#include <algorithm>
#include <cstdlib>

#include "support/text.hpp"

namespace fabric_probe {

HcaFilter::HcaFilter(std::string_view text) {
  excludes_ = text.starts_with('^');
  text.remove_prefix(excludes_ ? 1 : 0);
  exact_ = text.starts_with('=');
  text.remove_prefix(exact_ ? 1 : 0);

  // Blanks are kept, and a port that is no number reads as 0: the audit must see what NCCL sees.
  constexpr std::size_t most_entries = 32;
  for (const std::string_view piece : split(text, ',')) {
    const auto fields = split(piece, ':');
    if (fields.front().empty() || entries_.size() == most_entries) {
      continue;
    }
    Entry entry{.name = std::string(fields.front())};
    if (fields.size() > 1 && !fields[1].empty()) {
      const auto port = static_cast<int>(std::strtol(std::string(fields[1]).c_str(), nullptr, 10));
      entry.port = port == -1 ? std::nullopt : std::optional(port);
    }
    entries_.push_back(std::move(entry));
  }
}

bool HcaFilter::selects(std::string_view device, int port) const {
  const auto matches = [&](const Entry& entry) {
    return (exact_ ? device == entry.name : device.starts_with(entry.name)) && entry.port.value_or(port) == port;
  };
  return (entries_.empty() || std::ranges::any_of(entries_, matches)) != excludes_;
}

}  // namespace fabric_probe
