#include "support/text.hpp"

#include <gmock/gmock.h>

namespace fabric_probe {
namespace {

TEST(Text, SplitKeepsEmptyPiecesAndTrimTakesEveryBlank) {
  EXPECT_THAT(split(",a,", ','), testing::ElementsAre("", "a", ""));
  EXPECT_EQ(trim("\t a b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
}

TEST(Text, NumbersMustFillTheText) {
  EXPECT_EQ(parse_unsigned(" 0xFF\n", 16), 255U);
  EXPECT_EQ(parse_number("+1.5e3"), 1500);
  for (const char* text : {"", "-1", "12x", "18446744073709551616"}) {
    EXPECT_EQ(parse_unsigned(text), std::nullopt) << text;
  }
  for (const char* text : {"", "nan", "inf", "1e999", "1,5", "4 GT/s"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST(Text, NamesSortByTheirNumbers) {
  const std::vector<std::string_view> ordered{"", "n", "n01", "n1", "n2", "n2:mlx5_2", "n2:mlx5_10", "n10", "o1"};
  for (std::size_t a = 0; a < ordered.size(); ++a) {
    for (std::size_t b = 0; b < ordered.size(); ++b) {
      EXPECT_EQ(natural_less(ordered[a], ordered[b]), a < b) << ordered[a] << " and " << ordered[b];
    }
  }
}

TEST(Text, PrintableKeepsLettersAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("n\u0153ud \u8282"), "n\u0153ud \u8282");
  EXPECT_EQ(printable("\x1b[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae") << "right-to-left override";
  EXPECT_EQ(printable("\xc0\xaf\xed\xa0\x80\xe2"), "\\xc0\\xaf\\xed\\xa0\\x80\\xe2") << "overlong, surrogate, cut";
}

TEST(Text, ListsCountsAndSharesReadAsProse) {
  const std::vector<std::string> names{"a", "b", "c"};
  EXPECT_EQ(list_some(names), "a, b and c");
  EXPECT_EQ(list_some(names, 2), "a, b and 1 more");
  EXPECT_EQ(count_of(1, "link") + ", " + count_of(0, "link"), "1 link, 0 links");
  EXPECT_EQ(percent(0.1844) + ", " + percent(0.126, 0), "18.4%, 13%");
}

TEST(Text, EditDistanceCountsInsertionsDeletionsAndReplacements) {
  EXPECT_EQ(edit_distance("", "qps"), 3U);
  EXPECT_EQ(edit_distance("deadline", "dedline"), 1U);
  EXPECT_EQ(edit_distance("profile", "porfiles"), 3U);
  EXPECT_EQ(edit_distance("profile", "porfiles", 3), 3U);
  EXPECT_GT(edit_distance("profile", "timeout", 2), 2U);
}

}  // namespace
}  // namespace fabric_probe
