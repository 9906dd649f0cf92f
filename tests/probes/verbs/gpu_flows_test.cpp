#include "probes/hardware_node.hpp"
#include "probes/verbs/flow_buffer.hpp"
#include "tests/probes/verbs/flow_rig.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class GpuFlow : public FlowRig {
 protected:
  void SetUp() override {
    plan_nodes(LinkLayer::infiniband);
    if (!plan_gpus()) {
      GTEST_SKIP() << "this build has no CUDA Toolkit";
    }
  }

  const GpuInventory& first_gpu() {
    start();
    return inventories[0].gpus.at(0);
  }

  static RigFlow between_gpus() { return {.sender = {.gpu = 0}, .receiver = {.gpu = 0}}; }
};

TEST_F(GpuFlow, DmabufIsPreferredAndCarriesTheWholeLadder) {
  planned_port(0).peermem = true;

  const RigOutcome outcome = run_flow(between_gpus());

  EXPECT_TRUE(passed(outcome));
  EXPECT_TRUE(outcome.measured.latency);
  EXPECT_EQ(first_gpu().access, GpuAccess::dmabuf);
  EXPECT_TRUE(first_gpu().copy_to_gpu && first_gpu().copy_from_gpu);
}

TEST_F(GpuFlow, PeermemServesWhereTheAdapterHasNoDmabuf) {
  for (NodeIndex node = 0; node < 2; ++node) {
    planned_port(node).dmabuf = false;
    planned_port(node).peermem = true;
  }

  EXPECT_TRUE(passed(run_flow(between_gpus())));
  EXPECT_EQ(first_gpu().access, GpuAccess::peermem);
}

TEST_F(GpuFlow, ADriverFromBeforeDmabufStillLoads) {
  plan_gpus({.version = 11040});
  planned_port(0).peermem = true;

  EXPECT_EQ(first_gpu().access, GpuAccess::peermem);
}

TEST_F(GpuFlow, WritesAreFlushedEvenWhereCudaCannot) {
  plan_gpus({.host_flush = false});

  EXPECT_TRUE(passed(run_flow({.receiver = {.gpu = 0}})));
}

TEST_F(GpuFlow, ALoneNodeLoopsBackEachWayBetweenHostAndGpu) {
  nodes.pop_back();

  EXPECT_TRUE(passed(run_flow({.from = 0, .to = 0, .sender = {.gpu = 0}})));
  EXPECT_TRUE(passed(run_flow({.from = 0, .to = 0, .receiver = {.gpu = 0}})));
}

TEST_F(GpuFlow, DamageInGpuMemoryIsFound) {
  planned_port(1).corrupts_received_data = true;

  EXPECT_TRUE(failed_with(run_flow(between_gpus()).failure, FlowStage::payload, FailureCause::corrupt_data));
}

TEST_F(GpuFlow, NeitherWayWorksSoBothReasonsAreKeptAndNothingFallsBack) {
  plan_gpus({.dmabuf = false});

  EXPECT_EQ(first_gpu().access, GpuAccess::unavailable);
  EXPECT_THAT(first_gpu().access_reason, AllOf(HasSubstr("open kernel module"), HasSubstr("peermem is not loaded")));
  EXPECT_TRUE(failed_with(run_flow(between_gpus()).failure, FlowStage::resources, FailureCause::gpu_memory));
  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(GpuFlow, RedirectedPeerTrafficFaultsWhileHostMemoryIsFine) {
  planned_port(0).gpu_access_faults = true;

  const RigOutcome outcome = run_flow({.sender = {.gpu = 0}});

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::tiny_write, FailureCause::protection));
  EXPECT_EQ(outcome.failure->completion_status, 4);
  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(GpuFlow, AReceiversFaultIsReportedAtTheReceiver) {
  planned_port(1).gpu_access_faults = true;

  EXPECT_TRUE(
      failed_with(run_flow({.receiver = {.gpu = 0}}).receiver_failure, FlowStage::latency, FailureCause::protection));
}

TEST_F(GpuFlow, GpusAreMatchedByAddressAndAHiddenOneSaysSo) {
  nodes = {healthy_double_node(0, LinkLayer::infiniband, 2)};
  plan_gpus({.gpus = {"0000:1D:00.0"}});
  start();

  EXPECT_EQ(inventories[0].gpus.at(0).access, GpuAccess::not_driven);
  EXPECT_THAT(inventories[0].gpus.at(0).access_reason, HasSubstr("CUDA_VISIBLE_DEVICES"));
  EXPECT_EQ(inventories[0].gpus.at(1).access, GpuAccess::dmabuf);
}

TEST_F(GpuFlow, AFullGpuSaysNothingAboutGpudirect) {
  plan_gpus({.out_of_memory = true});

  EXPECT_EQ(first_gpu().access, GpuAccess::not_driven);
  EXPECT_THAT(first_gpu().access_reason, HasSubstr("CUDA_ERROR_OUT_OF_MEMORY"));
}

TEST_F(GpuFlow, ADriverThatWillNotStartIsNamed) {
  plan_gpus({.init_result = 803});

  EXPECT_EQ(first_gpu().access, GpuAccess::not_driven);
  EXPECT_THAT(first_gpu().access_reason, HasSubstr("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"));
}

TEST_F(GpuFlow, AmdGpusAreLeftAlone) {
  nodes[0].gpu_vendor = "0x1002";

  EXPECT_EQ(first_gpu().access, GpuAccess::not_driven);
  EXPECT_THAT(first_gpu().access_reason, HasSubstr("AMD"));
}

TEST_F(GpuFlow, AnEfaAdapterIsNeverOpenedAndItsGpuSaysWhy) {
  before_discovering = [&] {
    const std::string adapter = "bus/pci/devices/" + rail_addresses(0).adapter;
    cluster->sysfs(0).write(adapter + "/vendor", "0x1d0f\n");
    cluster->sysfs(0).write(adapter + "/device", "0xefa1\n");
  };

  EXPECT_EQ(first_gpu().access, GpuAccess::not_driven);
  EXPECT_THAT(first_gpu().access_reason, HasSubstr("no reliable-connection transport"));
  EXPECT_FALSE(cluster->verbs().port(0, 0).opened);
}

TEST_F(GpuFlow, HostMemoryAloneOpensNoGpu) {
  settings.memory = MemoryChoice::host;

  EXPECT_EQ(first_gpu().access, GpuAccess::not_driven);
  EXPECT_EQ(cuda_double::live_objects(), 0);
}

TEST_F(GpuFlow, DataDirectIsExportedOverPcieAndRegisteredThroughItsOwnCall) {
  plan_gpus({.pcie_mapping = true});
  planned_port(0).data_direct = true;
  VerbsDouble fabric;
  const auto verbs = fabric.add_host(nodes[0].host);
  RdmaDevice device(*verbs, {.device = "mlx5_0"});
  const auto driver = load_cuda_driver(cuda_double_library);
  const auto gpu = driver->open(driver->gpus().front());

  const auto buffer = make_gpu_buffer(device, *gpu, 65536, {.data_direct = true});

  EXPECT_EQ(buffer->gpu_access(), GpuAccess::dmabuf);
  EXPECT_EQ(fabric.port(0, 0).data_direct_registrations, 1);
}

TEST(GpuSupport, AMissingDriverOrToolkitIsSaidPlainly) {
  EXPECT_EQ(built_with_gpu_support(), have_cuda_double);
  EXPECT_THAT([] { load_cuda_driver("/nonexistent/libcuda.so.1"); },
              testing::ThrowsMessage<CudaAbsent>(HasSubstr(have_cuda_double ? "no CUDA driver" : "no GPU support")));
}

}  // namespace
}  // namespace fabric_probe
