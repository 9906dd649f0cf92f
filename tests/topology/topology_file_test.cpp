#include "topology/topology_file.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/input.hpp"
#include "tests/topology/sysfs_tree.hpp"
#include "topology/affinity.hpp"

namespace fabric_probe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

NodeInventory map_of_xml(const std::string& xml) {
  return map_machine(parse_topology("node.xml", xml), {}).node;
}

std::string refusal_of_xml(const std::string& xml) {
  try {
    parse_topology("node.xml", xml);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string fixture_xml(const char* name) {
  return read_text(source_path("tests/topology/files") / name, mebibyte);
}

std::string with_replaced(std::string text, std::string_view old_text, std::string_view new_text) {
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

TEST(HwlocFile, MapsGpusWithoutOsDevicesAcrossDomains) {
  const NodeInventory node = map_of_xml(fixture_xml("two-sockets.hwloc.xml"));
  EXPECT_EQ(node.host, "example");
  EXPECT_THAT(gpu_map(node), ElementsAre("ibp4s0 PIX", "ibp4s0 SYS"));
  EXPECT_THAT(ports_used_as(node, PortUse::nvswitch), ElementsAre("ibp3s0"));
  EXPECT_EQ(node.ports.at(1).state, PortState::down);
  EXPECT_EQ(node.ports[1].guid, 0x0200000000000004U);
  EXPECT_EQ(node.gpus[1].numa_node, 8);
}

TEST(HwlocFile, VersionOneNestsPackagesInNumaNodes) {
  const std::string sets = R"(cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1")";
  const NodeInventory node = map_of_xml(fmt::format(R"(<topology><object type="Machine" os_index="0" {0}>
    <object type="NUMANode" os_index="0" {0}>
      <object type="Socket" os_index="0" {0}><object type="PU" os_index="0" {0}/></object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-00]">
        <object type="PCIDev" pci_busid="0000:00:01.0" pci_type="0302 [10de:20b0] [0000:0000] a1"/>
        <object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0207 [15b3:101b] [0000:0000] 00"/>
      </object></object></object></topology>)",
                                                    sets));
  EXPECT_THAT(gpu_map(node), ElementsAre("0000:00:02.0 PHB"));
}

TEST(HwlocFile, EditedByOtherToolsReadsTheSame) {
  const std::string xml =
      with_replaced(fixture_xml("two-sockets.hwloc.xml"), R"(<info name="HostName" value="example"/>)",
                    "<!-- note --><info\n name = 'HostName' value='a>b'></info>");
  EXPECT_THAT(gpu_map(map_of_xml("$ lstopo --of xml\n" + xml + "$ exit\n")), ElementsAre("ibp4s0 PIX", "ibp4s0 SYS"));
}

TEST(HwlocFile, UnreadableVersionAndInconsistentContentAreRefused) {
  const std::string xml = fixture_xml("two-sockets.hwloc.xml");
  EXPECT_THAT(refusal_of_xml(with_replaced(xml, R"(version="2.0")", R"(version="9.0")")), HasSubstr("version 9.0"));
  EXPECT_THAT(refusal_of_xml(R"(<topology version="2.0"><object type="Machine"/></topology>)"),
              HasSubstr("hwloc rejects"));
  EXPECT_THAT(refusal_of_xml("<topology/>"), HasSubstr("hwloc rejects"));
}

TEST(NcclFile, MapsNamelessDevicesDumpedNetsAndAmdGpus) {
  const NodeInventory node = map_of_xml(fixture_xml("mixed.nccl.xml"));
  EXPECT_THAT(gpu_map(node), ElementsAre("0101:00:00.0 PIX", "0102:00:00.0 PIX", "mlx5_1 PHB", "mlx5_2 PHB"));
  EXPECT_THAT(ports_used_as(node, PortUse::storage_or_management), ElementsAre("eth0", "mlx5_0"));
  EXPECT_EQ(node.gpus[2].vendor, GpuVendor::amd);
}

TEST(NcclFile, DumpOfSeveralHostsMapsTheFirst) {
  const NodeInventory node = map_of_xml(R"(<system>
    <cpu host_hash="0x1" numaid="0"><pci busid="0000:01:00.0" class="0x030200"/></cpu>
    <cpu host_hash="0x2" numaid="0"><pci busid="0000:01:00.0" class="0x030200"/></cpu></system>)");
  EXPECT_EQ(node.gpus.size(), 1U);
  EXPECT_THAT(node.warnings, ElementsAre(HasSubstr("2 hosts")));
}

TEST(TopologyFile, EveryTruncationIsRefused) {
  for (const char* name : {"two-sockets.hwloc.xml", "mixed.nccl.xml"}) {
    const std::string xml = fixture_xml(name);
    for (std::size_t length = 0; length < xml.rfind('>'); length += 7) {
      EXPECT_THAT(refusal_of_xml(xml.substr(0, length)), testing::StartsWith("node.xml:")) << name << length;
    }
    EXPECT_THAT(refusal_of_xml(xml.substr(0, xml.size() / 2)), HasSubstr("truncated"));
  }
}

TEST(TopologyFile, ForeignOrDamagedFileIsRefusedWithItsCause) {
  EXPECT_THAT(refusal_of_xml("GPU0 X PIX"), HasSubstr("is not XML"));
  EXPECT_THAT(refusal_of_xml("<graphs/>"), HasSubstr("starts with <graphs>"));
  EXPECT_THAT(refusal_of_xml("<system><users/></system>"), HasSubstr("no <cpu>"));
  EXPECT_THAT(refusal_of_xml("<system><cpu>\n\n<pci busid='one'/></cpu></system>"), HasSubstr("node.xml:3: busid"));
  EXPECT_THAT(refusal_of_xml("<system>\n<cpu></gpu></system>"), HasSubstr("node.xml:2: malformed"));

  std::string deep;
  std::string many;
  for (int count = 0; count < 600; ++count) {
    deep = "<pci>" + deep.append("</pci>");
    many += fmt::format("<pci busid='{:x}:00:00.0' class='0x030200'/>", count);
  }
  EXPECT_THAT(refusal_of_xml("<system><cpu>" + deep + "</cpu></system>"), HasSubstr("levels deep"));
  EXPECT_THAT(refusal_of_xml("<system><cpu>" + many + "</cpu></system>"), HasSubstr("limit of 512"));
}

}  // namespace
}  // namespace fabric_probe
