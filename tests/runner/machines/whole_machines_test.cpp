// The machines that people run, each from discovery to the verdict.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "diagnosis/diagnose.hpp"
#include "tests/doubles/gpu_bus.hpp"
#include "tests/runner/machines/built_cluster.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

std::string gaps_in_words(const RunResult& result) {
  std::string text;
  for (const Gap& gap : result.not_covered) {
    text += gap.what + ": " + gap.why + "\n";
  }
  return text;
}

/// Each rail joins the ports that sit beside the same GPU.
void expect_matched_rails(const RunResult& result, const BuiltMachine& machine) {
  std::map<int, std::set<PciAddress>> gpus_of_rail;
  for (const LinkResult& link : result.links) {
    ASSERT_EQ(link.gpus.size(), 1U) << link.id;
    gpus_of_rail[link.rail.value()].insert(link.gpus.front().pci);
  }
  EXPECT_EQ(gpus_of_rail.size(), machine.links);
  for (const auto& [rail, gpus] : gpus_of_rail) {
    EXPECT_EQ(gpus.size(), 1U) << "rail " << rail;
  }
}

void expect_every_gpu_tested_or_mentioned(const RunResult& result, const BuiltMachine& machine) {
  for (const LinkResult& link : result.links) {
    for (const GpuResult& gpu : link.gpus) {
      EXPECT_EQ(gpu.tx && gpu.rx, machine.has_nvidia_gpus) << link.id;
    }
  }
  EXPECT_EQ(gaps_in_words(result).find("GPU memory on all 3 nodes") == std::string::npos, machine.has_nvidia_gpus)
      << gaps_in_words(result);
}

class WholeMachine : public testing::TestWithParam<std::string_view> {};

TEST_P(WholeMachine, IsHealthyWithNothingToAdviseAndASlowCableOnItIsNamed) {
  const BuiltMachine& machine = built_machine(GetParam());
  if (machine.has_nvidia_gpus && !have_cuda_double) {
    GTEST_SKIP() << "this build has no CUDA Toolkit";
  }
  BuiltCluster cluster(machine);
  const Thresholds line_rate{.expected_rate = Gbps{machine.line_gbps}};
  const RunRecord record = cluster.probe(line_rate);
  const RunResult healthy = diagnose(record);

  EXPECT_TRUE(is_healthy(healthy)) << gaps_in_words(healthy);
  EXPECT_TRUE(healthy.findings.empty()) << describe_findings(healthy);
  ASSERT_EQ(links_with(healthy, LinkStatus::ok), 3 * machine.links);
  for (const NodeInventory& node : record.nodes) {
    EXPECT_EQ(node.ports.size(), machine.links + machine.excluded_ports);
    EXPECT_EQ(node.gpus.size(), machine.gpus);
    EXPECT_THAT(node.gpus, testing::Each(testing::Field(&GpuInventory::distance, testing::Le(Distance::pxb))));
  }
  expect_matched_rails(healthy, machine);
  expect_every_gpu_tested_or_mentioned(healthy, machine);

  const std::string slow_link = healthy.links.at(2 * machine.links - 1).id;  // the last of n1, and so its last plane
  cluster.slow_cable(slow_link, 0.8);
  EXPECT_TRUE(only_finding_is(
      diagnose(cluster.probe(line_rate)),
      {.code = FindingCode::slow, .scope = Scope::link, .links = Names{slow_link}, .direction = Direction::tx}));
  EXPECT_THAT(cluster.verbs().violations(), testing::IsEmpty());
}

std::vector<std::string_view> built_machine_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(built_machines(), std::back_inserter(names), &BuiltMachine::name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Built, WholeMachine, testing::ValuesIn(built_machine_names()),
                         [](const auto& test) { return std::string(test.param); });

TEST(SpoiltMachine, DataDirectWithoutDmabufDoesNotFallBackToPeermem) {
  if (!have_cuda_double) {
    GTEST_SKIP() << "this build has no CUDA Toolkit";
  }
  BuiltCluster cluster(built_machine("Gb300"), [](BuiltNode& node) {
    for (DoublePort& port : node.host.ports) {
      port.peermem = true;
      port.data_direct = node.index != 1;
    }
  });
  EXPECT_TRUE(
      only_finding_is(diagnose(cluster.probe()), {.code = FindingCode::gpudirect_unavailable,
                                                  .hosts = Names{"n1"},
                                                  .mentions = {"mlx5dv_reg_dmabuf_mr", "NCCL does not fall back"}}));
}

}  // namespace
}  // namespace fabric_probe
