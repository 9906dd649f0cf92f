#include "record/stored/pairs_file_names.hpp"

#include <algorithm>
#include <map>

#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

bool is_name_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

bool is_all_digits(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, is_name_digit);
}

/// "n01", "gpu-7" or an IPv4 address; not a size, a date or the "mlx5" of a device.
bool could_be_host(std::string_view word) {
  const auto pieces = split(word, '.');
  return (pieces.size() == 4 && std::ranges::all_of(pieces, is_all_digits)) ||
         (!word.empty() && is_name_letter(word.front()) && std::ranges::any_of(word, is_name_digit) && word != "mlx4" &&
          word != "mlx5" && word != "hfi1");
}

/// With `at_dashes`, a dash also ends a word unless a bare number follows: "bw-gpu-01-gpu-02" has two hosts.
std::vector<std::string> host_like_words(std::string_view file_name, bool at_dashes) {
  const std::size_t dot = file_name.rfind('.');
  const bool has_extension =
      dot != std::string_view::npos && std::ranges::all_of(file_name.substr(dot + 1), is_name_letter);
  std::string name(has_extension ? file_name.substr(0, dot) : file_name);
  for (const std::string_view joint : {"-to-", "-vs-", "--"}) {
    for (std::size_t at = 0; (at = name.find(joint, at)) != std::string::npos;) {
      name.replace(at, joint.size(), "_");
    }
  }
  std::vector<std::string> words{""};
  for (std::size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    const bool joins =
        (letter == '-' || letter == '.') && (!at_dashes || (at + 1 < name.size() && is_name_digit(name[at + 1])));
    if (joins || is_name_letter(letter) || is_name_digit(letter)) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  std::erase_if(words, [](const std::string& word) { return !could_be_host(word); });
  return words;
}

std::optional<std::vector<HostPair>> two_words_of_each(const std::vector<std::string>& file_names, bool at_dashes) {
  std::vector<std::vector<std::string>> words;
  std::map<std::string, std::size_t> names_with_word;
  for (const std::string& name : file_names) {
    words.push_back(host_like_words(name, at_dashes));
    for (const std::string& word : std::set(words.back().begin(), words.back().end())) {
      ++names_with_word[word];
    }
  }
  std::vector<HostPair> pairs;
  for (std::vector<std::string>& found : words) {
    if (found.size() > 2) {
      std::erase_if(found, [&](const std::string& word) { return names_with_word[word] == file_names.size(); });
    }
    if (found.size() != 2) {
      return std::nullopt;
    }
    pairs.push_back({found[0], found[1]});
  }
  return pairs;
}

}  // namespace

std::optional<HostPair> known_hosts_in(std::string_view file_name, const std::set<std::string>& known_hosts) {
  const auto is_joint = [&](std::size_t at) {
    return at >= file_name.size() || !(is_name_letter(file_name[at]) || is_name_digit(file_name[at]));
  };
  std::vector<std::string> found;
  for (std::size_t start = 0; start < file_name.size(); ++start) {
    for (std::size_t end = file_name.size(); end > start && (start == 0 || is_joint(start - 1)); --end) {
      if (is_joint(end) && known_hosts.contains(std::string(file_name.substr(start, end - start)))) {
        found.emplace_back(file_name.substr(start, end - start));
        start = end;
        break;
      }
    }
  }
  return found.size() == 2 && found[0] != found[1] ? std::optional(HostPair{found[0], found[1]}) : std::nullopt;
}

LogNamePattern::LogNamePattern(std::string_view file_name, const HostPair& hosts) {
  const std::size_t second = file_name.rfind(hosts[1]);
  const std::size_t first = file_name.substr(0, second).rfind(hosts[0]);
  before = file_name.substr(0, first);
  between = file_name.substr(first + hosts[0].size(), second - first - hosts[0].size());
  after = file_name.substr(second + hosts[1].size());
}

std::optional<HostPair> LogNamePattern::hosts_in(std::string_view file_name) const {
  if (!file_name.starts_with(before) || !file_name.substr(before.size()).ends_with(after)) {
    return std::nullopt;
  }
  const std::string_view both = file_name.substr(before.size(), file_name.size() - before.size() - after.size());
  const std::size_t joint = both.find(between);
  if (joint == std::string_view::npos || joint != both.rfind(between)) {
    return std::nullopt;
  }
  const HostPair hosts{std::string(both.substr(0, joint)), std::string(both.substr(joint + between.size()))};
  return hosts[0] != hosts[1] && std::ranges::all_of(hosts, could_be_host) ? std::optional(hosts) : std::nullopt;
}

std::optional<std::vector<HostPair>> hosts_in_each(const std::vector<std::string>& file_names) {
  auto pairs = two_words_of_each(file_names, false);
  return pairs ? pairs : two_words_of_each(file_names, true);
}

}  // namespace fabric_probe::stored
