// The other tests prove something only while the doubles refuse what real drivers refuse.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cerrno>
#include <thread>

#include "probes/verbs/connection.hpp"
#include "tests/doubles/double_cluster.hpp"

#ifdef FABRIC_PROBE_HAVE_CUDA
#include <cudaTypedefs.h>
#include <dlfcn.h>
#endif

namespace fabric_probe {
namespace {

/// One RoCE port, with a sender connected to a receiver on it.
class StrictVerbs : public testing::Test {
 protected:
  void connect(FlowBuffer& source) {
    ConnectionPlan plan{.send_queue_depth = 2, .payload_bytes = 8192, .gid_index = 3};
    sender.emplace(device, source, plan);
    plan.role = FlowRole::receiver;
    receiver.emplace(device, *destination, plan);
    sender->connect(receiver->address());
    receiver->connect(sender->address());
  }

  static int post_write(ibv_qp* queue_pair, const WriteTarget& target, unsigned flags = 0) {
    ibv_sge piece{.addr = target.local_address, .length = 8, .lkey = target.local_key};
    ibv_send_wr request{.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE, .send_flags = flags};
    request.wr.rdma = {.remote_addr = target.remote_address, .rkey = target.remote_key};
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(queue_pair, &request, &refused);
  }

  ibv_wc_status status_of_write(const std::function<void(WriteTarget&)>& spoil) {
    connect(*host_source);
    WriteTarget target = sender->payload();
    spoil(target);
    EXPECT_EQ(post_write(sender->data_queue_pairs()[0], target, IBV_SEND_SIGNALED), 0);
    const std::atomic<bool> interrupted = false;
    const WaitRules rules{.deadline = FlowClock::time_point::max(), .interrupted = &interrupted};
    return sender->data_completions().await(Seconds{60}, rules).front().status;
  }

  VerbsDouble fabric;
  std::shared_ptr<Verbs> verbs = fabric.add_host(healthy_double_node(0, LinkLayer::ethernet).host);
  RdmaDevice device{*verbs, {.device = "mlx5_0"}};
  std::unique_ptr<FlowBuffer> host_source = make_host_buffer(device, 8192, [](void*, std::size_t) {});
  std::unique_ptr<FlowBuffer> destination = make_host_buffer(device, 8192, [](void*, std::size_t) {});
  std::optional<Connection> sender;
  std::optional<Connection> receiver;
};

TEST_F(StrictVerbs, TransitionsNeedExactlyTheirAttributesAndAValidRoute) {
  const CompletionQueue queue(device, 1);
  ibv_qp_init_attr wanted{.send_cq = queue.handle(), .recv_cq = queue.handle(), .qp_type = IBV_QPT_RC};
  const auto queue_pair = own(*verbs, verbs->create_qp(device.domain(), wanted));
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT, .path_mtu = IBV_MTU_1024, .pkey_index = 1, .port_num = 1};
  const auto modify = [&](int mask) { return verbs->modify_qp(queue_pair.get(), attributes, mask); };

  constexpr int to_init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  EXPECT_EQ(modify(to_init), EINVAL) << "a pkey index beyond the table";
  attributes.pkey_index = 0;
  EXPECT_EQ(modify(to_init & ~IBV_QP_PORT), EINVAL);
  EXPECT_EQ(modify(to_init | IBV_QP_TIMEOUT), EINVAL);
  ASSERT_EQ(modify(to_init), 0);
  EXPECT_EQ(post_write(queue_pair.get(), {}), EINVAL);

  constexpr int to_ready = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  attributes.qp_state = IBV_QPS_RTR;
  attributes.ah_attr = {.grh = {.sgid_index = 9, .hop_limit = 1}, .dlid = 1, .port_num = 1};
  EXPECT_EQ(modify(to_ready), EINVAL) << "a LID on Ethernet";
  attributes.ah_attr.is_global = 1;
  EXPECT_EQ(modify(to_ready), ENODATA) << "an empty GID entry";
  attributes.ah_attr.grh.sgid_index = 1;
  EXPECT_EQ(modify(to_ready), 0);
}

TEST_F(StrictVerbs, WrongKeysAndRangesFailTheWrite) {
  EXPECT_EQ(status_of_write([](WriteTarget& /*target*/) {}), IBV_WC_SUCCESS);
  EXPECT_EQ(status_of_write([](WriteTarget& target) { target.local_key = target.remote_key; }), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(status_of_write([](WriteTarget& target) { target.remote_key = target.local_key; }), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(status_of_write([](WriteTarget& target) { target.remote_address -= 1; }), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(StrictVerbs, UnsignalledWritesFillTheSendQueue) {
  connect(*host_source);
  ibv_qp* queue_pair = sender->data_queue_pairs()[0];

  EXPECT_EQ(post_write(queue_pair, sender->payload()), 0);
  EXPECT_EQ(post_write(queue_pair, sender->payload()), 0);
  EXPECT_EQ(post_write(queue_pair, sender->payload()), ENOMEM);
}

#ifdef FABRIC_PROBE_HAVE_CUDA

class StrictCuda : public StrictVerbs {
 protected:
  void SetUp() override {
    cuda_double::configure({.gpus = {"0000:04:00.0"}});
    driver = load_cuda_driver(cuda_double_library);
    gpu = driver->open(driver->gpus().front());
  }

  static void* entry_point(const char* name, int version) {
    void* address = nullptr;
    reinterpret_cast<PFN_cuGetProcAddress_v11030>(dlsym(RTLD_DEFAULT, "cuGetProcAddress"))(name, &address, version, 0);
    return address;
  }

  std::unique_ptr<CudaDriver> driver;
  std::unique_ptr<CudaGpu> gpu;
};

TEST_F(StrictCuda, ASymbolIsFoundOnlyAtTheVersionsOfItsType) {
  EXPECT_NE(entry_point("cuMemAlloc", 3020), nullptr);
  EXPECT_EQ(entry_point("cuMemAlloc", 2000), nullptr);
  EXPECT_EQ(entry_point("cuCtxSynchronize", 13000), nullptr);
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "cuMemAlloc"), nullptr);
}

TEST_F(StrictCuda, AnUnalignedRangeIsNotExportedAndAThreadNeedsAContext) {
  const auto memory = gpu->allocate(65536);
  const auto export_range =
      reinterpret_cast<PFN_cuMemGetHandleForAddressRange_v11070>(entry_point("cuMemGetHandleForAddressRange", 11070));
  const auto exported = [&](std::uint64_t offset, std::size_t bytes) {
    int fd = -1;
    return export_range(&fd, memory->address() + offset, bytes, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
  };

  EXPECT_EQ(exported(256, 4096), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(exported(0, 4000), CUDA_ERROR_INVALID_VALUE);
  std::thread([&] { EXPECT_EQ(exported(0, 65536), CUDA_ERROR_INVALID_CONTEXT); }).join();
}

TEST_F(StrictCuda, TheCpuCannotReadDeviceMemory) {
  const auto memory = gpu->allocate(1);
  std::array<int, 2> pipe_ends{};
  ASSERT_EQ(pipe(pipe_ends.data()), 0);

  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  EXPECT_EQ(write(pipe_ends[1], reinterpret_cast<const void*>(memory->address()), 1), -1);
  EXPECT_EQ(errno, EFAULT);
  close(pipe_ends[0]);
  close(pipe_ends[1]);
}

TEST_F(StrictCuda, AnAdaptersWritesAreUnseenUntilFlushed) {
  const auto memory = gpu->allocate(1);
  *cuda_double::bus_view(memory->address(), 1) = std::byte{42};
  cuda_double::note_bus_write(memory->address());
  std::array<std::byte, 1> seen{};

  memory->download(seen);
  EXPECT_NE(seen[0], std::byte{42});
  memory->flush_remote_writes();
  memory->download(seen);
  EXPECT_EQ(seen[0], std::byte{42});
}

TEST_F(StrictCuda, InlineDataFromGpuMemoryIsAViolation) {
  const auto in_gpu = make_gpu_buffer(device, *gpu, 8192, {});
  connect(*host_source);
  WriteTarget target = sender->payload();
  target.local_address = in_gpu->address();
  target.local_key = in_gpu->region().lkey;

  post_write(sender->signal_queue_pair(), target, IBV_SEND_INLINE);

  EXPECT_THAT(fabric.violations(), testing::ElementsAre(testing::HasSubstr("GPU memory")));
}

#endif

}  // namespace
}  // namespace fabric_probe
