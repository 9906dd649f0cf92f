#include "record/stored/json_value.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/common/refusal.hpp"

namespace fabric_probe::stored {
namespace {

std::string json_refusal(std::string_view text, const std::function<void(const JsonValue&)>& use) {
  return refusal_from([&] { read_json(text, "j", 1, use); });
}

TEST(JsonValues, EveryMemberIsFoundAndTheLastOfARepeatedKeyCounts) {
  for (const std::uint32_t size : {3U, JsonNode::most_unsorted_members - 1, JsonNode::most_unsorted_members, 500U}) {
    std::string text = R"({"k2":[-1])";
    for (std::uint32_t member = size; member > 0; --member) {
      text += fmt::format(R"(,"k{0}":[{0}])", member);
    }
    read_json(text + "}", "j", 1, [&](const JsonValue& json) {
      EXPECT_EQ(json.keys().size(), size);
      for (std::uint32_t member = 1; member <= size; ++member) {
        EXPECT_EQ(json.at(fmt::format("k{}", member)).item(0).count(), member);
      }
      EXPECT_FALSE(json.find("") || json.find("k") || json.find("k0") || json.find("z"));
    });
  }
}

TEST(JsonValues, NumbersAreExactUpTo64Bits) {
  read_json("[18446744073709551615, -7, 7.0, 0.1, 1e23]", "j", 1, [](const JsonValue& json) {
    EXPECT_EQ(json.item(0).count(), UINT64_MAX);
    EXPECT_EQ(json.item(1).integer(-10, 10), -7);
    EXPECT_EQ(json.item(2).count(), 7U);
    EXPECT_EQ(json.item(3).number(0, 1), 0.1);
    EXPECT_EQ(json.item(4).number(0, 1e30), 1e23);
  });
  EXPECT_THAT(json_refusal("18446744073709551616", [](const JsonValue&) {}), testing::HasSubstr("more than 64 bits"));
}

TEST(JsonValues, WrongValueIsShownWithItsPlace) {
  const auto second = [](const JsonValue& json) { json.at("a").item(1).number(0, 1); };
  for (const std::string_view value : {"null", "true", "-3", "2", "2.5", "\"two\""}) {
    EXPECT_EQ(json_refusal(fmt::format("{{\"a\": [0,\n{}]}}", value), second),
              fmt::format("j:2: a[1]: must be a number from 0 to 1, not {}", value));
  }
  EXPECT_EQ(json_refusal(R"({"a": [0]})", second), "j:1: a: has no entry 1");
}

TEST(JsonValues, NestingIsLimitedTo64Levels) {
  const auto nested = [](std::size_t depth) {
    return json_refusal(std::string(depth, '[') + std::string(depth, ']'), [](const JsonValue&) {});
  };
  EXPECT_EQ(nested(64), "accepted");
  EXPECT_THAT(nested(65), testing::HasSubstr("nested deeper"));
  EXPECT_THAT(nested(5000), testing::HasSubstr("nested deeper"));
}

}  // namespace
}  // namespace fabric_probe::stored
