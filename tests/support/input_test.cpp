#include "support/input.hpp"

#include <gmock/gmock.h>

#include "support/text_decoder.hpp"
#include "tests/common/files.hpp"
#include "tests/common/refusal.hpp"

namespace fabric_probe {
namespace {

using namespace std::string_literals;

TEST(Input, EveryEncodingAndLineEndBecomesPlainUtf8) {
  for (const std::string& bytes : {"\xEF\xBB\xBFx\r\ny\r\n"s, "x\ry\r"s, "x\r\r\ny\n"s, "\xFF\xFEx\0\r\0\n\0y\0\n\0"s,
                                   "\xFE\xFF\0x\0\n\0y\0\n"s}) {
    EXPECT_EQ(normalise_text(bytes), "x\ny\n");
  }
}

TEST(Input, UnreadableAndOversizedFilesAreNamed) {
  const ScratchFolder folder;
  const auto refusal = [](const std::filesystem::path& file) { return refusal_from([&] { read_bytes(file, 4); }); };
  EXPECT_EQ(read_bytes(folder.write("fits", "1234"), 4), "1234");
  EXPECT_THAT(refusal(folder.write("long", "12345")), testing::HasSubstr("long: larger than the limit"));
  EXPECT_THAT(refusal("/dev/zero"), testing::HasSubstr("larger than the limit"));
  EXPECT_THAT(refusal(folder.path() / "absent"), testing::HasSubstr("absent: cannot be read: No such file"));
  EXPECT_THAT(refusal(folder.path()), testing::HasSubstr("is a folder"));
}

TEST(Input, DecodingIsTheSameInChunksOfAnySize) {
  std::string wide = "\xFF\xFE";
  std::string expected;
  for (int repeat = 0; repeat < 5000; ++repeat) {
    wide += "n\0\x53\x01\x3D\xD8\x00\xDE"s;
    expected += "n\u0153\U0001F600";
  }
  const std::vector<std::pair<std::string, std::string>> files{
      {wide, expected}, {"\xEF\xBB\xBFn\u0153", "n\u0153"}, {"raw \xFF bytes", "raw \xFF bytes"}, {"x", "x"}, {"", ""}};
  for (const auto& [bytes, text] : files) {
    for (const std::size_t chunk : {1, 3, 7, 1 << 20}) {
      TextDecoder decoder;
      std::string decoded;
      for (std::size_t at = 0; at < bytes.size(); at += chunk) {
        decoded += decoder.feed(std::string_view(bytes).substr(at, chunk));
      }
      decoded += decoder.finish();
      EXPECT_TRUE(decoded == text) << bytes.size() << " bytes in chunks of " << chunk;
    }
  }
}

}  // namespace
}  // namespace fabric_probe
