#include <gmock/gmock.h>

#include "record/ceiling.hpp"
#include "record/pci.hpp"

namespace fabric_probe {
namespace {

TEST(Units, RatesBelowOneGigabitAreInMegabits) {
  EXPECT_EQ(to_text(Gbps{391.24}) + ", " + to_text(Gbps{0.0197}), "391.2 Gb/s, 19.7 Mb/s");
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
