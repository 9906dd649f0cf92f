#include <gmock/gmock.h>

#include "record/ceiling.hpp"
#include "record/pci.hpp"
#include "support/input.hpp"
#include "support/text.hpp"
#include "tests/record/refusal.hpp"
#include "tests/support/files.hpp"

namespace fabric_probe {
namespace {

using namespace std::string_literals;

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

TEST(Text, ListsCountsAndRatesReadAsProse) {
  const std::vector<std::string> names{"a", "b", "c"};
  EXPECT_EQ(list_some(names), "a, b and c");
  EXPECT_EQ(list_some(names, 2), "a, b and 1 more");
  EXPECT_EQ(count_of(1, "link") + ", " + count_of(0, "link"), "1 link, 0 links");
  EXPECT_EQ(to_text(Gbps{391.24}) + ", " + to_text(Gbps{0.0197}), "391.2 Gb/s, 19.7 Mb/s");
}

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

TEST(Pci, SysfsCudaAndLspciSpellingsAreOneAddress) {
  for (const char* text : {"0000:4a:00.1", "00000000:4A:00.1", "4a:00.1\n"}) {
    EXPECT_EQ(to_text(parse_pci_address(text).value()), "0000:4a:00.1");
  }
  for (const char* text : {"", "mlx5_0", "4a:00", "100:00.0", "0:0:4a:00.1"}) {
    EXPECT_FALSE(parse_pci_address(text)) << text;
  }
}

TEST(Ceiling, PcieLineRateFollowsEachGenerationsCoding) {
  EXPECT_DOUBLE_EQ(pcie_line_rate({5, 8}).value, 32);
  EXPECT_NEAR(pcie_line_rate({16, 16}).value, 252.06, 0.01);
  EXPECT_DOUBLE_EQ(pcie_line_rate({64, 16}).value, 968);
}

TEST(Ceiling, SlowSlotLimitsBareMetalButNotAVirtualMachine) {
  const PortInventory port{
      .link_layer = LinkLayer::infiniband,
      .rate = Gbps{400},
      .pcie_path = {{.current = PcieLink{2.5, 16}, .lower_max = PcieLink{32, 16}, .upper_max = PcieLink{16, 16}}}};
  EXPECT_NEAR(host_ceiling({}, port)->value, 230.5, 0.1);
  EXPECT_NEAR(host_ceiling({.virtual_machine = true}, port)->value, 397.5, 0.1);
}

TEST(Ceiling, SmallFramesCostMoreAndSoftwareDevicesHaveNone) {
  EXPECT_NEAR(wire_ceiling({.link_layer = LinkLayer::ethernet, .rate = Gbps{100}, .mtu_bytes = 1024})->value, 92.6,
              0.1);
  EXPECT_FALSE(wire_ceiling({.software = true, .rate = Gbps{10}}));
  EXPECT_FALSE(wire_ceiling({}));
}

}  // namespace
}  // namespace fabric_probe
