#include "support/shell_words.hpp"

#include <string_view>

namespace fabric_probe {

std::string shell_words(const std::vector<std::string>& words) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+:,./@%";
  std::string line;
  for (const std::string& word : words) {
    std::string inner;
    for (const char letter : word) {
      inner += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
    line += line.empty() ? "" : " ";
    line += !word.empty() && word.find_first_not_of(plain) == std::string::npos ? word : '\'' + inner + '\'';
  }
  return line;
}

}  // namespace fabric_probe
