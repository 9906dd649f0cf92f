#include "reports/link_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_set>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::ptrdiff_t largest_unfolded_run = 32;
constexpr std::size_t most_blamed_links_listed = 32;
constexpr std::size_t most_bystanders_listed = 8;  // of `affected`, and of `untested`

double slower_direction(const LinkResult& link) {
  constexpr Gbps unmeasured{std::numeric_limits<double>::infinity()};
  return std::min(link.tx.value_or(unmeasured), link.rx.value_or(unmeasured)).value;
}

/// Links that nobody blames go by name, since their differences are noise.
bool listed_before(const LinkResult* a, const LinkResult* b) {
  if (a->status != b->status) {
    return a->status > b->status;
  }
  if ((a->interest == Interest::asked_for) != (b->interest == Interest::asked_for)) {
    return a->interest == Interest::asked_for;
  }
  if (a->status >= LinkStatus::suspect && slower_direction(*a) != slower_direction(*b)) {
    return slower_direction(*a) < slower_direction(*b);
  }
  return natural_less(a->id, b->id);
}

/// The links that keep a line of their own in a large run: the worst of those blamed, and bystanders when few.
std::unordered_set<const LinkResult*> links_to_single_out(const RunResult& result) {
  std::unordered_set<std::string_view> named;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::note && finding.links.size() <= most_bystanders_listed) {
      named.insert(finding.links.begin(), finding.links.end());
    }
  }
  std::vector<const LinkResult*> blamed;
  std::map<LinkStatus, std::vector<const LinkResult*>> bystanders;
  for (const LinkResult& link : result.links) {
    if (link.status >= LinkStatus::suspect || named.contains(link.id) || link.interest == Interest::asked_for) {
      blamed.push_back(&link);
    } else if (link.status != LinkStatus::ok) {
      bystanders[link.status].push_back(&link);
    }
  }
  std::ranges::stable_sort(blamed, listed_before);
  blamed.resize(std::min(blamed.size(), most_blamed_links_listed));
  std::unordered_set<const LinkResult*> singled_out(blamed.begin(), blamed.end());
  for (const auto& [status, links] : bystanders) {
    if (links.size() <= most_bystanders_listed) {
      singled_out.insert(links.begin(), links.end());
    }
  }
  return singled_out;
}

}  // namespace

std::string LinkLine::label() const {
  if (!folded()) {
    return first().id;
  }
  const std::string count = count_of(links.size(), "link");
  return first().rail ? fmt::format("rail {}: {}", *first().rail, count) : count;
}

std::vector<LinkLine> arrange_links(const RunResult& result, bool all_links) {
  const auto is_shown = [&](const LinkResult& link) { return all_links || link.interest != Interest::left_out; };
  const bool folds = !all_links && std::ranges::count_if(result.links, is_shown) > largest_unfolded_run;
  const auto singled_out = links_to_single_out(result);
  std::vector<const LinkResult*> listed;
  std::map<std::pair<LinkStatus, std::optional<int>>, LinkLine> rails;
  for (const LinkResult& link : result.links) {
    if (is_shown(link)) {
      (!folds || singled_out.contains(&link) ? listed : rails[{link.status, link.rail}].links).push_back(&link);
    }
  }
  std::ranges::stable_sort(listed, listed_before);

  std::vector<LinkLine> lines;
  lines.reserve(listed.size() + rails.size());
  for (const LinkResult* link : listed) {
    lines.push_back({{link}});
  }
  for (auto& [status_and_rail, line] : rails) {
    lines.push_back(std::move(line));
  }
  std::ranges::stable_sort(lines, std::greater{}, [](const LinkLine& line) { return line.first().status; });
  return lines;
}

}  // namespace fabric_probe
