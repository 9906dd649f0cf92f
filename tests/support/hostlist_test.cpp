#include "support/hostlist.hpp"

#include <gmock/gmock.h>

namespace fabric_probe {
namespace {

TEST(Hostlist, KeepsZeroPaddingAndOddNames) {
  EXPECT_EQ(to_hostlist({"n10", "n8", "n9", "n1", "n9"}), "n[1,8-10]");
  EXPECT_EQ(to_hostlist({"gpu099", "gpu100", "gpu007", "login"}), "gpu[007,099-100],login");
  EXPECT_EQ(to_hostlist({"n1", "n02", "n2"}), "n[1-2,02]");
  EXPECT_EQ(to_hostlist({"r1n1", "r1n2", "r2n1", "n1-ib", "7"}), "7,n1-ib,r1n[1-2],r2n1");
  EXPECT_EQ(to_hostlist({"n99999999999999999999998", "n99999999999999999999999"}),
            "n99999999999999999999998,n99999999999999999999999");
}

TEST(Hostlist, ExpandsWhatItWrites) {
  const std::vector<std::string> hosts{"gpu007", "gpu099", "gpu100", "login", "n8", "n9", "n10"};
  EXPECT_EQ(HostlistExpander().expand(to_hostlist(hosts)), hosts);
  EXPECT_THROW(HostlistExpander().expand("n[1-"), UnpairedBracket);
  EXPECT_THROW(HostlistExpander().expand("n[1-999999999]"), HostlistError);
}

}  // namespace
}  // namespace fabric_probe
