#include "record/hca_filter.hpp"

#include <gtest/gtest.h>

namespace fabric_probe {
namespace {

TEST(HcaFilter, NameIsAPrefixUnlessExact) {
  EXPECT_TRUE(HcaFilter("mlx5_1").selects("mlx5_10", 1));
  EXPECT_FALSE(HcaFilter("=mlx5_0,mlx5_1").selects("mlx5_10", 1));
  EXPECT_TRUE(HcaFilter("=mlx5_0,mlx5_1").selects("mlx5_1", 1));
}

TEST(HcaFilter, CaretExcludesTheWholeList) {
  const HcaFilter filter("^=mlx5_1,mlx5_4");
  EXPECT_FALSE(filter.selects("mlx5_4", 1));
  EXPECT_TRUE(filter.selects("mlx5_10", 1));
}

TEST(HcaFilter, EmptyPortMeansAllAndRailAndPlaneAreIgnored) {
  const HcaFilter filter("mlx5_0:2:0:1,,mlx5_1::3");
  EXPECT_TRUE(filter.selects("mlx5_0", 2));
  EXPECT_FALSE(filter.selects("mlx5_0", 1));
  EXPECT_TRUE(filter.selects("mlx5_1", 9));
}

TEST(HcaFilter, EmptyListMatchesEverythingSoABareCaretExcludesEverything) {
  EXPECT_TRUE(HcaFilter("").selects("mlx5_0", 1));
  EXPECT_FALSE(HcaFilter("^").selects("mlx5_0", 1));
}

TEST(HcaFilter, TyposMissAsTheyDoInNccl) {
  EXPECT_FALSE(HcaFilter("mlx5_0, mlx5_1").selects("mlx5_1", 1));
  EXPECT_FALSE(HcaFilter("mlx5_0:x").selects("mlx5_0", 1));
  EXPECT_FALSE(HcaFilter("=^mlx5_0").selects("mlx5_1", 1));
}

}  // namespace
}  // namespace fabric_probe
