#include <gmock/gmock.h>

#include <deque>
#include <random>
#include <set>

#include "triage/fingerprint.hpp"
#include "triage/line_text.hpp"
#include "triage/phrase_index.hpp"

// The searches that work on blocks of bytes, against the standard library's.

namespace fabric_probe::logs {
namespace {

/// Of few letters, so that near misses abound. A vector has no spare bytes to hide a read past its end.
std::vector<char> random_letters(std::mt19937& random, std::size_t size, std::string_view letters) {
  std::vector<char> text(size);
  std::ranges::generate(text, [&] { return letters[random() % letters.size()]; });
  return text;
}

TEST(FastText, SearchesAgreeWithTheStandardOnesAtEveryLength) {
  std::mt19937 random(1);
  for (std::size_t trial = 0; trial < 4000; ++trial) {
    const std::vector<char> bytes = random_letters(random, trial % 70, "aaaaaaaaaaaaaaaabbbbbbbb\xe9 :");
    const std::vector<char> sought = random_letters(random, random() % 12, "aaaaaab");
    const std::string_view text(bytes.data(), bytes.size());
    const std::string_view part(sought.data(), sought.size());
    ASSERT_EQ(position_of(text, part), text.find(part)) << text << " " << part;
    ASSERT_EQ(until(text, " :"), text.substr(0, text.find_first_of(" :"))) << text;
    ASSERT_EQ(last_position_of(text, ':'), text.rfind(':')) << text;
  }
}

TEST(FastText, TheIndexFindsEveryOccurrenceWhicheverPartOfAPhraseItChose) {
  const std::vector<std::string_view> phrases{"aaaaaaaaa", "aaaaaaaaaaab", "abaaaaaaaaaaa"};
  PhraseIndex<9, 8> index;
  index.note_typical("aaaaaaaa");
  for (const std::string_view phrase : phrases) {
    index.add(phrase);
  }
  std::mt19937 random(1);
  for (std::size_t trial = 0; trial < 500; ++trial) {
    const std::vector<char> bytes = random_letters(random, trial % 50, "aaaaaaaab");
    const std::string_view text(bytes.data(), bytes.size());
    std::multiset<std::pair<std::size_t, std::size_t>> expected;
    for (std::size_t number = 0; number < phrases.size(); ++number) {
      for (std::size_t at = 0; (at = text.find(phrases[number], at)) != std::string_view::npos; ++at) {
        expected.emplace(number, at);
      }
    }
    decltype(expected) found;
    index.scan(text, [&](std::size_t number, std::size_t at) { return found.emplace(number, at) != found.end(); });
    ASSERT_EQ(found, expected) << text;
  }
}

TEST(FastText, TheShortcutToAnAddressGivesItsKeyOrNothing) {
  EXPECT_EQ(leading_ipv4_address("::ffff:192.0.2.2 and more text"), address_key("::ffff:192.0.2.2"));
  EXPECT_EQ(leading_ipv4_address("198.151.100.200<4> and more"), "198.151.100.200");
  for (const std::string_view other :
       {"10.1.2.3.example.org is a name", "1234 is no address at all", "fe80::1 and more text"}) {
    EXPECT_EQ(leading_ipv4_address(other), "") << other;
  }
}

TEST(FastText, SimilarNamesHaveTheirOwnFingerprintsAndTheIndexKeepsThemAsItGrows) {
  std::deque<std::string> names;
  FingerprintIndex<std::string> index;
  for (std::size_t number = 0; number < 3000; ++number) {
    std::string& name = names.emplace_back(std::string(number % 20, 'n') + std::to_string(number / 20));
    ASSERT_EQ(index.find(fingerprint_of(name)), nullptr) << name;
    index.add(fingerprint_of(name), name);
  }
  for (std::string& name : names) {
    ASSERT_EQ(index.find(fingerprint_of(name)), &name);
  }
  EXPECT_NE(Fingerprint().add("ab").add("").value(), Fingerprint().add("a").add("b").value());
}

}  // namespace
}  // namespace fabric_probe::logs
