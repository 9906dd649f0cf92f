#include "diagnosis/routes/wiring.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>

namespace fabric_probe {
namespace {

/// The address of a cable's end, by leaf, spine and whether it is the spine's.
using AddressPlan = std::function<std::string(int leaf, int spine, bool on_spine)>;

/// Every route between three hosts, each on a leaf of its own, through two spines.
RunRecord traced_by(const AddressPlan& address) {
  RunRecord record{.links = std::vector<Link>(3)};
  for (int route = 0; route < 18; ++route) {
    const int from = route / 6;
    const int to = route / 2 % 3;
    const int spine = route % 2;
    if (from != to) {
      const Trace trace{.hops = {{fmt::format("192.0.2.{}", from * 16 + 1)},
                                 {address(from, spine, true)},
                                 {address(to, spine, false)}}};
      record.routes.push_back({static_cast<LinkIndex>(from), static_cast<LinkIndex>(to), route + 1U, trace});
    }
  }
  return record;
}

std::vector<std::string> cables_seen(const AddressPlan& address) {
  const RunRecord record = traced_by(address);
  const Wiring wiring(record);
  std::vector<std::string> ids;
  for (const SwitchLink& cable : wiring.unmapped_cables()) {
    ids.push_back(cable.id);
  }
  return ids;
}

TEST(Wiring, PairsTheTwoEndsOfACableByTheirSubnet) {
  const auto with = [](const std::string& id) { return testing::AllOf(testing::SizeIs(6), testing::Contains(id)); };
  EXPECT_THAT(cables_seen([](int leaf, int spine, bool on_spine) {
                return fmt::format("198.51.100.{}", leaf * 4 + spine * 2 + (on_spine ? 1 : 0));
              }),
              with("198.51.100.2--198.51.100.3"));
  EXPECT_THAT(cables_seen([](int leaf, int spine, bool on_spine) {
                return fmt::format("198.51.100.{}", leaf * 8 + spine * 4 + (on_spine ? 2 : 1));
              }),
              with("198.51.100.5--198.51.100.6"));
  EXPECT_THAT(cables_seen([](int leaf, int spine, bool on_spine) {
                return fmt::format("2001:db8:{}:{}::{}", leaf + 1, spine + 1, on_spine ? 1 : 2);
              }),
              with("2001:db8:1:2::1--2001:db8:1:2::2"));
}

TEST(Wiring, TakesNoCableFromLoopbackAddressesThatHappenToBeAdjacent) {
  EXPECT_THAT(cables_seen([](int leaf, int spine, bool on_spine) {
                return fmt::format("198.51.100.{}", on_spine ? 3 + spine : leaf);
              }),
              testing::IsEmpty());
}

}  // namespace
}  // namespace fabric_probe
