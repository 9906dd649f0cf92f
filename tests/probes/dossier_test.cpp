#include "probes/dossier.hpp"

#include <gmock/gmock.h>

#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

std::string vpd_resource(unsigned char tag, const std::string& body) {
  return std::string{static_cast<char>(tag), static_cast<char>(body.size() % 256),
                     static_cast<char>(body.size() / 256)} +
         body;
}

std::string vpd_keyword(const std::string& keyword, const std::string& value) {
  return keyword + static_cast<char>(value.size()) + value;
}

std::string adapter_vpd() {
  return vpd_resource(0x82, "Example 400G adapter  ") +
         vpd_resource(0x90, vpd_keyword("PN", "EX-400   ") + vpd_keyword("EC", "A6") + vpd_keyword("V2", "other") +
                                vpd_keyword("SN", std::string("SER123\0\0", 8))) +
         '\x78';
}

TEST(ProductData, IsReadWithoutItsPadding) {
  const ProductData product = parse_product_data(adapter_vpd());
  EXPECT_EQ(product.name, "Example 400G adapter");
  EXPECT_EQ(product.part, "EX-400");
  EXPECT_EQ(product.revision, "A6");
  EXPECT_EQ(product.serial, "SER123");
}

TEST(ProductData, CutAnywhereNeverGivesPartOfASerial) {
  const std::string whole = adapter_vpd();
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(parse_product_data(whole.substr(0, length)).serial, testing::AnyOf("", "SER123")) << length;
  }
  EXPECT_EQ(parse_product_data(std::string(64, '\xff')).serial, "");
}

TEST(KernelLine, IsKeptOnlyWhereTheKernelNamesTheDevice) {
  const std::vector<std::string> names{"mlx5_1", "", "0000:44:00.0"};
  EXPECT_EQ(kernel_line_about("6,812,73000042,-;infiniband mlx5_1: Port 1 down\n", names),
            "[   73.000042] infiniband mlx5_1: Port 1 down");
  EXPECT_EQ(kernel_line_about("3,9,5,-;module error\n SUBSYSTEM=pci\n DEVICE=+pci:0000:44:00.0\n", names),
            "[    0.000005] module error");
  EXPECT_EQ(kernel_line_about("6,812,73000042,-;infiniband mlx5_10: Port 1 down\n", names), std::nullopt);
  EXPECT_EQ(kernel_line_about("14,812,73000042,-;a program wrote mlx5_1\n", names), std::nullopt);
  EXPECT_EQ(kernel_line_about("mlx5_1 with no prefix\n", names), std::nullopt);
}

TEST(Dossier, HoldsTheAdaptersSerialAndKernelLines) {
  const ScratchFolder root;
  root.write("bus/pci/devices/0000:44:00.0/vpd", adapter_vpd());
  const auto kmsg = root.write("kmsg", "4,1,2000000,-;mlx5_core 0000:44:00.0: Cable unplugged\n");
  const PortDossier dossier = collect_dossier({.device = "mlx5_1", .pci = PciAddress{.bus = 0x44}}, root.path(), kmsg);
  EXPECT_EQ(dossier.product.serial, "SER123");
  EXPECT_THAT(dossier.kernel_log, testing::ElementsAre("[    2.000000] mlx5_core 0000:44:00.0: Cable unplugged"));
  EXPECT_EQ(dossier.product_gap + dossier.kernel_log_gap, "");
}

TEST(Dossier, TakesTheChassisSerialThatTheMakerFilledIn) {
  const ScratchFolder root;
  const auto dossier = [&] { return collect_dossier({}, root.path(), std::nullopt); };
  root.write("class/dmi/id/chassis_serial", "To Be Filled By O.E.M.\n");
  EXPECT_EQ(dossier().chassis_serial, "");
  EXPECT_THAT(dossier().chassis_gap, testing::HasSubstr("states none"));
  root.write("class/dmi/id/product_serial", "7XK29Q3\n");
  EXPECT_EQ(dossier().chassis_serial, "7XK29Q3");
  root.write("class/dmi/id/chassis_serial", "C8180KH12 \n");
  EXPECT_EQ(dossier().chassis_serial, "C8180KH12");
}

TEST(Dossier, SaysWhyEachPartIsMissing) {
  const ScratchFolder root;
  const PortDossier dossier =
      collect_dossier({.device = "mlx5_1", .pci = PciAddress{.bus = 0x44}}, root.path(), root.path() / "absent");
  EXPECT_THAT(dossier.product_gap, testing::HasSubstr("no PCI VPD"));
  EXPECT_THAT(dossier.kernel_log_gap, testing::HasSubstr("No such file"));
}

}  // namespace
}  // namespace fabric_probe
