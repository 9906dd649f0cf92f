#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "probes/gpu/cuda.hpp"
#include "probes/verbs/payload.hpp"
#include "probes/verbs/rdma_device.hpp"

namespace fabric_probe {

/// Follows the payload in every buffer, and takes the pings.
inline constexpr std::size_t mailbox_bytes = 256;
inline constexpr std::size_t smallest_buffer_bytes = std::size_t{8} << 10;

/// Registered memory that one end of a flow writes from or into. It is kept from round to round.
class FlowBuffer {
 public:
  virtual ~FlowBuffer() = default;

  /// Absent for host memory.
  virtual std::optional<GpuAccess> gpu_access() const = 0;
  virtual std::uint64_t address() const = 0;
  virtual const ibv_mr& region() const = 0;
  /// For the payload, mailbox aside.
  virtual std::size_t capacity_bytes() const = 0;

  virtual void fill(std::size_t bytes, std::uint64_t flow_id) = 0;
  virtual std::optional<PayloadDamage> check(std::size_t bytes, std::uint64_t flow_id) = 0;
};

/// Called on pages before they are first touched.
using PagePlacer = std::function<void(void* start, std::size_t bytes)>;

/// Halves the size until it fits the locked-memory limit. Throws FlowError.
std::unique_ptr<FlowBuffer> make_host_buffer(RdmaDevice& adapter, std::size_t bytes, const PagePlacer& place);

struct GpuBufferRoute {
  bool data_direct = false;
  bool peermem_loaded = false;  // only to explain a failure
};

/// Tries dma-buf, then peermem unless the route is Data Direct. Throws FlowError with both reasons, or CudaError; never
/// gives host memory.
std::unique_ptr<FlowBuffer> make_gpu_buffer(RdmaDevice& adapter, const CudaGpu& gpu, std::size_t bytes,
                                            GpuBufferRoute route);

/// Remote reads flush writes to GPU memory. Relaxed ordering is what NCCL and perftest use.
inline constexpr unsigned buffer_access =
    unsigned{IBV_ACCESS_LOCAL_WRITE} | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING;

}  // namespace fabric_probe
