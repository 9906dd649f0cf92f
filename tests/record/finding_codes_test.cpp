#include "record/finding_codes.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/input.hpp"
#include "support/text.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

TEST(FindingCodes, TheSchemaListsEachOnce) {
  const auto schema = nlohmann::json::parse(read_text(source_path("docs/result.schema.json"), mebibyte));
  const std::vector<std::string> listed = schema.at("/$defs/finding/properties/code/enum"_json_pointer);
  EXPECT_THAT(listed, testing::UnorderedElementsAreArray(spellings(FindingCode{})));
}

TEST(FindingCodes, TheManualHasOneRowForEach) {
  const std::string manual = read_text(source_path("docs/findings.md"), mebibyte);
  std::vector<std::string> rows;
  for (const std::string_view line : split(manual, '\n')) {
    if (line.starts_with("| `")) {
      rows.emplace_back(split(line, '`').at(1));
    }
  }
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(spellings(FindingCode{})));
}

}  // namespace
}  // namespace fabric_probe
