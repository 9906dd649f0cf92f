// The real coordinator, engine and diagnosis together, over the verbs and CUDA doubles.

#include <gmock/gmock.h>

#include "diagnosis/diagnose.hpp"
#include "runner/coordinator.hpp"
#include "tests/doubles/double_cluster.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::SizeIs;

class OverDoubles : public testing::Test {
 protected:
  void plan_nodes(int count, LinkLayer layer = LinkLayer::infiniband) {
    for (int index = 0; index < count; ++index) {
      nodes.push_back(healthy_double_node(index, layer));
      port_of(index).rate = Gbps{0.02};
    }
  }

  DoublePort& port_of(int node) { return nodes.at(node).host.ports.front(); }

  RunResult probe() {
    RunHeader header;
    header.settings.flow_duration = Seconds{0.01};
    header.settings.deadline = Seconds{600};
    // Rates and latencies here depend on this machine's load, so they must decide nothing.
    Thresholds& limits = header.thresholds;
    limits.slow_share = limits.gpu_slow_share = limits.path_slow_share = 0.99;
    limits.ceiling_share = limits.gpu_to_host_share = 0;
    limits.latency_excess_us = 1e6;

    DoubleCluster cluster(nodes);
    before_probing(cluster);
    record = run_probe(cluster, header, {}, [](const RunRecord& /*record*/, const Progress& /*progress*/) {});
    EXPECT_THAT(cluster.verbs().violations(), testing::IsEmpty());
    EXPECT_EQ(cluster.verbs().live_queue_pairs(), 0);
    return diagnose(record);
  }

  std::vector<DoubleNode> nodes;
  std::function<void(DoubleCluster&)> before_probing = [](DoubleCluster& /*cluster*/) {};
  RunRecord record;
};

class GpusOverDoubles : public OverDoubles {
 protected:
  void SetUp() override {
    if (!have_cuda_double) {
      GTEST_SKIP() << "this build has no CUDA Toolkit";
    }
    cuda_double::configure({.gpus = {rail_addresses(0).gpu}});
  }

  void plan_gpu_nodes(int count, LinkLayer layer = LinkLayer::infiniband) {
    plan_nodes(count, layer);
    for (DoubleNode& node : nodes) {
      node.gpu_vendor = "0x10de";
    }
  }

  void expect_gpu_figures(const RunResult& result, GpuAccess access) const {
    for (const LinkResult& link : result.links) {
      ASSERT_THAT(link.gpus, SizeIs(1));
      EXPECT_TRUE(link.gpus[0].tx && link.gpus[0].rx) << link.id;
    }
    EXPECT_THAT(record.nodes, Each(Field(&NodeInventory::gpus, Each(Field(&GpuInventory::access, access)))));
  }
};

TEST_F(GpusOverDoubles, InfinibandWithDmabufIsHealthy) {
  plan_gpu_nodes(2);

  const RunResult result = probe();

  EXPECT_TRUE(is_healthy(result));
  EXPECT_EQ(links_with(result, LinkStatus::ok), 2);
  expect_gpu_figures(result, GpuAccess::dmabuf);
}

TEST_F(GpusOverDoubles, RoceWithPeermemIsHealthy) {
  plan_gpu_nodes(2, LinkLayer::ethernet);
  for (int node = 0; node < 2; ++node) {
    port_of(node).dmabuf = false;
    port_of(node).peermem = true;
  }

  const RunResult result = probe();

  EXPECT_TRUE(is_healthy(result));
  expect_gpu_figures(result, GpuAccess::peermem);
}

TEST_F(GpusOverDoubles, ALoneNodeTestsItsGpuByLoopbackAndNoCable) {
  plan_gpu_nodes(1);

  const RunResult result = probe();

  EXPECT_EQ(result.verdict, Verdict::healthy) << describe_findings(result);
  EXPECT_EQ(result.links.at(0).status, LinkStatus::untested);
  EXPECT_TRUE(result.links.at(0).loopback);
  expect_gpu_figures(result, GpuAccess::dmabuf);
}

TEST_F(GpusOverDoubles, NeitherWayOfRegisteringGpuMemoryWorks) {
  plan_gpu_nodes(2);
  port_of(1).dmabuf = false;

  const RunResult result = probe();

  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::gpudirect_unavailable,
                                       .severity = std::nullopt,
                                       .hosts = Names{"n1"},
                                       .mentions = {"ibv_reg_dmabuf_mr", "nvidia_peermem"},
                                       .verdict = result.verdict}));
  EXPECT_TRUE(link_named(result, "n1:mlx5_0:1").tx);
}

TEST_F(GpusOverDoubles, AProtectionFaultUnderAcsRedirectNamesTheBridge) {
  plan_gpu_nodes(3);
  port_of(1).gpu_access_faults = true;
  const std::string bridge = rail_addresses(0).adapter_bridge;
  before_probing = [&](DoubleCluster& cluster) {
    std::string config(4096, '\0');
    config[0x100] = 0x0d;  // the ACS capability
    config[0x106] = 0x0c;  // redirects requests and completions
    cluster.sysfs(1).write("bus/pci/devices/" + bridge + "/config", config);
  };

  EXPECT_TRUE(only_finding_is(probe(), {.code = FindingCode::acs_redirect, .hosts = Names{"n1"}, .part = bridge}));
}

TEST_F(OverDoubles, AnAdapterThatDamagesWhatItReceivesIsNamed) {
  plan_nodes(3);
  port_of(1).corrupts_received_data = true;

  EXPECT_TRUE(only_finding_is(
      probe(), {.code = FindingCode::corrupt_data, .links = Names{"n1:mlx5_0:1"}, .direction = Direction::rx}));
}

TEST_F(OverDoubles, APathThatDropsFullPacketsGivesTheSizeThatWorks) {
  plan_nodes(3, LinkLayer::ethernet);
  port_of(1).largest_packet_bytes = 1400;

  EXPECT_TRUE(only_finding_is(
      probe(), {.code = FindingCode::mtu_mismatch, .links = Names{"n1:mlx5_0:1"}, .mentions = {"1024"}}));
}

TEST_F(OverDoubles, AnEmptyGidIndexFromTheEnvironmentGivesOneThatWorks) {
  plan_nodes(3, LinkLayer::ethernet);
  nodes[1].environment = {{"NCCL_IB_GID_INDEX", "7"}};

  const RunResult result = probe();

  ASSERT_TRUE(only_finding_is(result, {.code = FindingCode::gid_mismatch, .hosts = Names{"n1"}}));
  EXPECT_THAT(result.findings.front().next_step, HasSubstr("3"));
}

TEST_F(OverDoubles, TheJobsPartitionKeyIndexIsUsedThoughALowerOneWouldWork) {
  plan_nodes(2);
  port_of(0).pkeys = {0xffff, 0x8012};
  port_of(1).pkeys = {0xffff, 0x8005, 0x8012};
  nodes[0].environment = {{"NCCL_IB_PKEY", "1"}};
  nodes[1].environment = {{"NCCL_IB_PKEY", "2"}};
  before_probing = [](DoubleCluster& cluster) {
    // The default partition is gone from one adapter, though sysfs still lists it.
    cluster.verbs().change_port(0, 0, [](DoublePort& port) { port.pkeys[0] = 0x8099; });
  };

  EXPECT_TRUE(is_healthy(probe()));
}

TEST_F(OverDoubles, ANodeThatCannotLockMemoryBlamesNoLink) {
  plan_nodes(3);
  nodes[2].host.memlock_limit_bytes = 4096;

  EXPECT_TRUE(only_finding_is(probe(), {.code = FindingCode::memlock,
                                        .severity = Severity::suspect,
                                        .hosts = Names{"n2"},
                                        .verdict = Verdict::incomplete}));
}

}  // namespace
}  // namespace fabric_probe
