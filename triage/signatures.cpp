#include "triage/signatures.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "support/text.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

// Past this, thousands of unrelated failures are grouped only where equal, rather than taking minutes.
constexpr std::size_t most_signature_comparisons = 20'000;

bool is_number_word(std::string_view word) {
  constexpr std::size_t shortest_bare_address = 8;
  const bool hex = word.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
  return is_digit(word[0]) || (hex && (word.size() >= shortest_bare_address || std::ranges::any_of(word, is_digit)));
}

}  // namespace

std::string normalise_signature(std::string_view text) {
  std::string signature;
  while (!text.empty()) {
    const auto in_word = [](char letter) { return is_letter(letter) || is_digit(letter) || letter == '_'; };
    const std::string_view word(text.begin(), std::ranges::find_if_not(text, in_word));
    if (!word.empty()) {
      signature += is_number_word(word) ? "#" : word;
    } else if (text[0] != ' ' || !signature.ends_with(' ')) {
      signature += text[0];
    }
    text.remove_prefix(std::max<std::size_t>(word.size(), 1));
  }
  return signature;
}

bool are_similar(std::string_view first, std::string_view second, double similarity) {
  const std::size_t longer = std::max(first.size(), second.size());
  const auto allowed = static_cast<std::size_t>(std::floor((1 - similarity) * static_cast<double>(longer) + 1e-9));
  return edit_distance(first, second, allowed) <= allowed;
}

std::vector<std::vector<std::size_t>> group_signatures(std::span<const std::string> signatures, double similarity) {
  using Group = std::vector<std::size_t>;
  std::vector<Group> equal;
  std::unordered_map<std::string_view, std::size_t> group_of;
  for (std::size_t index = 0; index < signatures.size(); ++index) {
    const auto [entry, is_new] = group_of.try_emplace(signatures[index], equal.size());
    equal.resize(equal.size() + (is_new ? 1 : 0));
    equal[entry->second].push_back(index);
  }
  const auto larger = [](const Group& a, const Group& b) { return a.size() > b.size(); };
  std::ranges::stable_sort(equal, larger);

  std::vector<Group> groups;
  std::size_t comparisons = 0;
  for (Group& members : equal) {
    auto home = groups.begin();
    for (; home != groups.end(); ++home) {
      if (++comparisons > most_signature_comparisons) {
        home = groups.end();
        break;
      }
      if (are_similar(signatures[home->front()], signatures[members.front()], similarity)) {
        break;
      }
    }
    if (home == groups.end()) {
      groups.push_back(std::move(members));
    } else {
      home->insert(home->end(), members.begin(), members.end());
    }
  }
  std::ranges::stable_sort(groups, larger);
  return groups;
}

}  // namespace fabric_probe::logs
