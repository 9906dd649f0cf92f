#include "probes/routes/packet_format.hpp"

#include <gmock/gmock.h>

#include <vector>

namespace fabric_probe {
namespace {

/// An IPv4 error whose extension has no checksum and these objects.
std::vector<std::uint8_t> error_with(const std::vector<std::uint8_t>& objects) {
  std::vector<std::uint8_t> quoted(104);
  quoted[100] = 0x20;
  for (const std::uint8_t byte : objects) {
    quoted.push_back(byte);
  }
  return quoted;
}

TEST(TracePackets, TheSourcePortFoldsTheLabelAsTheKernelDoes) {
  EXPECT_EQ(udp_source_port_of(1), 49153);
  EXPECT_EQ(udp_source_port_of(16383), 65535);
  EXPECT_EQ(udp_source_port_of(0x4003), 49154);
}

TEST(TracePackets, ASerialIsReadOnlyFromAWholeQuote) {
  const TracePayload payload = payload_of({.serial = 0x01020304, .queue_pair = 7});
  EXPECT_EQ(serial_in(payload), 0x01020304U);
  EXPECT_FALSE(serial_in(std::span(payload).first(60)));
  EXPECT_FALSE(serial_in(std::vector<std::uint8_t>(128)));
}

TEST(TracePackets, ThePortNameIsThatOfTheIncomingInterface) {
  const auto quoted = error_with({0, 8,  1, 1,    0, 0,   0,   0,    // an MPLS label
                                  0, 8,  2, 0x82, 4, 'o', 'u', 't',  // the outgoing interface
                                  0, 16, 2, 0x0a, 0, 0,   0,   9,   8, 's', 'w', 'p', '7', 0, 0, 0});
  EXPECT_EQ(incoming_port_name_in(quoted, true), "swp7");
  for (std::size_t size = 0; size < quoted.size(); ++size) {
    EXPECT_EQ(incoming_port_name_in(std::span(quoted).first(size), true), "") << size;
  }
}

TEST(TracePackets, ADamagedExtensionNamesNoPort) {
  EXPECT_EQ(incoming_port_name_in(error_with({0, 8, 2, 2, 64, 'a', 'b', 'c'}), true), "");
  EXPECT_EQ(incoming_port_name_in(error_with({0, 0, 1, 1, 0, 8, 2, 2, 4, 'a', 'b', 'c'}), true), "");
  auto quoted = error_with({0, 8, 2, 2, 4, 'a', 'b', 'c'});
  quoted[103] = 1;
  EXPECT_EQ(incoming_port_name_in(quoted, true), "") << "its checksum is wrong";
}

TEST(TracePackets, ANameCannotControlATerminal) {
  EXPECT_THAT(incoming_port_name_in(error_with({0, 8, 2, 2, 4, 0x1b, '[', 'H'}), true),
              testing::AllOf(testing::EndsWith("[H"), testing::Not(testing::HasSubstr("\x1b"))));
}

}  // namespace
}  // namespace fabric_probe
