#include "support/hostlist.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// "1-3,7" from numbers ordered by length, then value. A range keeps the zero padding of its first number.
std::string hostlist_ranges(const std::vector<std::string>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() &&
           numbers[last + 1] == fmt::format("{:0{}}", *parse_unsigned(numbers[last]) + 1, numbers[first].size())) {
      ++last;
    }
    ranges.push_back(last == first ? numbers[first] : numbers[first] + "-" + numbers[last]);
    first = last + 1;
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

}  // namespace

std::string to_hostlist(const std::vector<std::string>& hosts) {
  constexpr std::size_t most_digits = 9;
  std::set<std::string> entries;
  std::map<std::string, std::vector<std::string>> numbers_by_prefix;
  for (const std::string& host : std::set(hosts.begin(), hosts.end())) {
    const std::size_t prefix = host.find_last_not_of("0123456789") + 1;  // 0 where all are digits
    if (prefix == 0 || prefix == host.size() || host.size() - prefix > most_digits) {
      entries.insert(host);
    } else {
      numbers_by_prefix[host.substr(0, prefix)].push_back(host.substr(prefix));
    }
  }
  for (auto& [prefix, numbers] : numbers_by_prefix) {
    std::ranges::stable_sort(numbers, {}, [](const std::string& number) { return number.size(); });
    entries.insert(numbers.size() == 1 ? prefix + numbers.front()
                                       : fmt::format("{}[{}]", prefix, hostlist_ranges(numbers)));
  }
  return fmt::format("{}", fmt::join(entries, ","));
}

std::vector<std::string> HostlistExpander::expand(std::string_view list) {
  std::vector<std::string> names;
  while (!list.empty()) {
    std::size_t end = 0;
    for (bool in_brackets = false; end < list.size() && (in_brackets || list[end] != ','); ++end) {
      in_brackets = list[end] == '[' || (in_brackets && list[end] != ']');
    }
    if (end > 0) {
      std::vector<std::string> more = expand_entry(list.substr(0, end));
      check_room(more.size());
      names_left_ -= more.size();
      std::ranges::move(more, std::back_inserter(names));
    }
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return names;
}

std::vector<std::string> HostlistExpander::expand_entry(std::string_view entry) const {
  std::vector<std::string> names{""};
  while (!entry.empty()) {
    const bool is_range = entry.starts_with('[');
    const std::size_t end = is_range ? entry.find(']') : entry.find_first_of("[]");
    if (end == 0 || (is_range && end == std::string_view::npos)) {
      throw UnpairedBracket();
    }
    const std::vector<std::string> endings =
        is_range ? expand_ranges(entry.substr(1, end - 1)) : std::vector{std::string(entry.substr(0, end))};
    entry.remove_prefix(is_range ? end + 1 : std::min(end, entry.size()));
    check_room(names.size() * endings.size());
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& ending : endings) {
        if (longer.emplace_back(name + ending).size() > longest_name) {
          throw HostlistError(fmt::format("a name is longer than {} characters", longest_name));
        }
      }
    }
    names = std::move(longer);
  }
  return names;
}

std::vector<std::string> HostlistExpander::expand_ranges(std::string_view ranges) const {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto bounds = split(range, '-');
    const auto first = parse_unsigned(bounds.front());
    const auto last = parse_unsigned(bounds.back());
    if (bounds.size() > 2 || !first || !last || *last < *first || bounds.front().size() > longest_name) {
      throw HostlistError(fmt::format("'{}' is not a number or a rising range such as 01-16", range.substr(0, 40)));
    }
    check_room(numbers.size() + std::min<std::uint64_t>(*last - *first, most_names) + 1);
    for (std::uint64_t step = 0; step <= *last - *first; ++step) {
      numbers.push_back(fmt::format("{:0{}}", *first + step, bounds.front().size()));
    }
  }
  return numbers;
}

void HostlistExpander::check_room(std::size_t names) const {
  if (names > names_left_) {
    throw TooManyNames(fmt::format("the lists expand to more than the limit of {} names", limit_));
  }
}

}  // namespace fabric_probe
