#include <fmt/format.h>

#include <cerrno>
#include <vector>

#include "probes/verbs/flow_buffer.hpp"

namespace fabric_probe {
namespace {

class GpuBuffer final : public FlowBuffer {
 public:
  GpuBuffer(RdmaDevice& adapter, const CudaGpu& gpu, std::size_t bytes, GpuBufferRoute route)
      : capacity_bytes_(bytes), memory_(gpu.allocate(bytes + mailbox_bytes)) {
    // A fresh allocation can still hold the payload of an earlier run.
    memory_->upload(std::vector<std::byte>(bytes + mailbox_bytes));

    const std::string dmabuf_reason = register_dmabuf(adapter, gpu, route.data_direct);
    if (region_) {
      return;
    }
    if (route.data_direct) {
      // peermem would cross the CPU, and so test a path that the job does not take.
      throw FlowError(FailureCause::gpu_memory,
                      fmt::format("dma-buf: {}; peermem is no substitute under Data Direct", dmabuf_reason));
    }
    access_ = GpuAccess::peermem;
    const std::string peermem_reason = register_peermem(adapter, route.peermem_loaded);
    if (!region_) {
      throw FlowError(FailureCause::gpu_memory, fmt::format("dma-buf: {}; peermem: {}", dmabuf_reason, peermem_reason));
    }
  }

  std::optional<GpuAccess> gpu_access() const override { return access_; }
  std::uint64_t address() const override { return memory_->address(); }
  const ibv_mr& region() const override { return *region_; }
  std::size_t capacity_bytes() const override { return capacity_bytes_; }

  void fill(std::size_t bytes, std::uint64_t flow_id) override {
    std::vector<std::byte> staged(bytes);
    fill_payload(staged, flow_id);
    memory_->upload(staged);
  }

  std::optional<PayloadDamage> check(std::size_t bytes, std::uint64_t flow_id) override {
    std::vector<std::byte> staged(bytes);
    memory_->flush_remote_writes();
    memory_->download(staged);
    return check_payload(staged, flow_id);
  }

 private:
  /// These two return why not, where they fail.
  std::string register_dmabuf(RdmaDevice& adapter, const CudaGpu& gpu, bool data_direct) {
    if (!gpu.identity().supports_dmabuf) {
      return "the GPU driver does not offer it (it needs the open kernel module, CUDA 11.7 and Turing or later)";
    }
    try {
      const DmabufFile file = memory_->export_dmabuf(data_direct ? DmabufMapping::pcie : DmabufMapping::standard);
      Verbs& verbs = adapter.verbs();
      const auto call = data_direct ? &Verbs::register_data_direct : &Verbs::register_dmabuf;
      region_ = own(verbs, (verbs.*call)(adapter.domain(), memory_->bytes(), address(), file.fd(), buffer_access));
      return region_ ? "" : call_failed(data_direct ? "mlx5dv_reg_dmabuf_mr" : "ibv_reg_dmabuf_mr", errno);
    } catch (const CudaError& error) {
      return error.what();
    }
  }

  std::string register_peermem(RdmaDevice& adapter, bool module_loaded) {
    Verbs& verbs = adapter.verbs();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): peermem takes the device address in place of a pointer
    void* const start = reinterpret_cast<void*>(address());
    region_ = own(verbs, verbs.register_memory(adapter.domain(), start, memory_->bytes(), buffer_access));
    if (region_) {
      return "";
    }
    const std::string failed = call_failed("ibv_reg_mr", errno);
    return module_loaded ? failed : fmt::format("nvidia_peermem is not loaded ({})", failed);
  }

  std::size_t capacity_bytes_;
  GpuAccess access_ = GpuAccess::dmabuf;
  std::unique_ptr<GpuMemory> memory_;
  Owned<ibv_mr> region_;
};

}  // namespace

std::unique_ptr<FlowBuffer> make_gpu_buffer(RdmaDevice& adapter, const CudaGpu& gpu, std::size_t bytes,
                                            GpuBufferRoute route) {
  return std::make_unique<GpuBuffer>(adapter, gpu, bytes, route);
}

}  // namespace fabric_probe
