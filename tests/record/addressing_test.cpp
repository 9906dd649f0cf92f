#include "record/addressing.hpp"

#include <gtest/gtest.h>

namespace fabric_probe {
namespace {

GidEntry gid_entry(int index, const char* address, GidType type = GidType::roce_v2) {
  return {index, parse_gid(address).value(), type};
}

std::optional<int> roce_choice(const std::map<std::string, std::string>& settings) {
  const std::vector gids{gid_entry(0, "fe80::1", GidType::roce_v1),
                         gid_entry(1, "fe80::1"),
                         gid_entry(5, "2001:db8::1"),
                         gid_entry(8, "::ffff:192.0.2.1", GidType::roce_v1),
                         gid_entry(9, "::ffff:192.0.2.1"),
                         gid_entry(41, "::ffff:198.51.100.129")};
  return choose_gid_index(LinkLayer::ethernet, gids, settings);
}

TEST(GidChoice, SparseTableGivesTheFirstRoutableIpv4RoceV2Entry) {
  EXPECT_EQ(roce_choice({}), 9);
}

TEST(GidChoice, FollowsFamilyRangeAndVersion) {
  EXPECT_EQ(roce_choice({{"NCCL_IB_ADDR_FAMILY", "AF_INET6"}}), 5);
  EXPECT_EQ(roce_choice({{"NCCL_IB_ADDR_RANGE", "198.51.100.128/25"}}), 41);
  EXPECT_EQ(roce_choice({{"NCCL_IB_ADDR_RANGE", "198.51.100.0/25"}}), 0);
  EXPECT_EQ(roce_choice({{"NCCL_IB_ADDR_RANGE", "198.51.100.0/33"}}), 9);
  EXPECT_EQ(roce_choice({{"NCCL_IB_ROCE_VERSION_NUM", "1"}}), 8);
}

TEST(GidChoice, IndexFromTheEnvironmentWinsEvenWhereItsEntryIsEmpty) {
  EXPECT_EQ(roce_choice({{"NCCL_IB_GID_INDEX", "3"}}), 3);
  EXPECT_EQ(roce_choice({{"NCCL_IB_GID_INDEX", "-1"}}), 9);
  EXPECT_EQ(roce_choice({{"NCCL_IB_GID_INDEX", ""}}), 9);
  EXPECT_EQ(choose_gid_index(LinkLayer::ethernet, {}, {}), std::nullopt);
}

TEST(GidChoice, InfiniBandIgnoresTheIndexAndPrefersARoutableEntry) {
  std::vector gids{gid_entry(0, "fe80::1", GidType::infiniband)};
  EXPECT_EQ(choose_gid_index(LinkLayer::infiniband, gids, {{"NCCL_IB_GID_INDEX", "3"}}), 0);
  gids.push_back(gid_entry(1, "fec0:0:12:1::1", GidType::infiniband));
  EXPECT_EQ(choose_gid_index(LinkLayer::infiniband, gids, {}), 1);
}

std::optional<std::pair<int, int>> pkey_choice(std::vector<PkeyEntry> first, std::vector<PkeyEntry> second) {
  const auto indices = shared_pkey({.pkeys = std::move(first)}, {.pkeys = std::move(second)});
  return indices ? std::optional(std::pair(indices->first, indices->second)) : std::nullopt;
}

TEST(PkeyChoice, UsableKeyNeedNotBeAtIndexZero) {
  EXPECT_EQ(pkey_choice({{0, 0x7FFF}, {1, 0x8012}}, {{0, 0x7FFF}, {4, 0x0012}}), std::pair(1, 4));
}

TEST(PkeyChoice, LimitedMembersAndOtherPartitionsShareNone) {
  EXPECT_EQ(pkey_choice({{0, 0x7FFF}, {1, 0x8012}}, {{0, 0x7FFF}, {1, 0x8013}}), std::nullopt);
}

TEST(PkeyChoice, BothEndsChooseTheSamePartition) {
  const std::vector<PkeyEntry> first{{0, 0x8002}, {1, 0x8001}};
  const std::vector<PkeyEntry> second{{0, 0x8001}, {1, 0x8002}};
  EXPECT_EQ(pkey_choice(first, second), std::pair(1, 0));
  EXPECT_EQ(pkey_choice(second, first), std::pair(0, 1));
}

TEST(PkeyChoice, UnknownTableMeansIndexZero) {
  EXPECT_EQ(pkey_choice({}, {{0, 0xFFFF}}), std::pair(0, 0));
}

}  // namespace
}  // namespace fabric_probe
