#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

// The CUDA layer. It needs only the standard library and the Toolkit's headers, so that the GPU self-test can be
// built alone. Every call may be made from any thread, and fails by throwing CudaError.

namespace fabric_probe {

class CudaError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// There is nothing to drive: no Toolkit in this build, no driver, or no visible GPU.
class CudaAbsent : public CudaError {
 public:
  using CudaError::CudaError;
};

inline constexpr const char* cuda_driver_library = "libcuda.so.1";

struct GpuIdentity {
  int ordinal = 0;
  std::string pci_bus_id;
  std::string name;
  bool supports_dmabuf = false;
};

/// `pcie` maps through the GPU's BAR1, as Data Direct needs.
enum class DmabufMapping { standard, pcie };

class DmabufFile {
 public:
  explicit DmabufFile(int fd) : fd_(fd) {}
  ~DmabufFile() { close(fd_); }
  DmabufFile(const DmabufFile&) = delete;
  DmabufFile& operator=(const DmabufFile&) = delete;

  int fd() const { return fd_; }

 private:
  int fd_;
};

/// Device memory, starting and ending on a page of both the host and the GPU. The CPU cannot touch it.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  virtual std::uint64_t address() const = 0;
  virtual std::size_t bytes() const = 0;

  /// These two copy to and from its start, and return when the copy is complete.
  virtual void upload(std::span<const std::byte> source) = 0;
  virtual void download(std::span<std::byte> destination) const = 0;

  /// Makes what an adapter wrote visible to `download`, on GPUs that do not order such writes themselves.
  virtual void flush_remote_writes() const = 0;
  virtual DmabufFile export_dmabuf(DmabufMapping mapping) const = 0;
};

/// Page-locked host memory.
class PinnedMemory {
 public:
  virtual ~PinnedMemory() = default;
  virtual std::span<std::byte> bytes() const = 0;
};

/// One GPU with its primary context. It must outlive its memory.
class CudaGpu {
 public:
  virtual ~CudaGpu() = default;

  virtual const GpuIdentity& identity() const = 0;
  virtual std::unique_ptr<GpuMemory> allocate(std::size_t least_bytes) const = 0;
  virtual std::unique_ptr<PinnedMemory> allocate_pinned(std::size_t bytes) const = 0;
};

/// The driver, loaded at run time. It must outlive its GPUs.
class CudaDriver {
 public:
  virtual ~CudaDriver() = default;

  /// The newest CUDA version that it supports, as 12080 for 12.8.
  virtual int version() const = 0;
  /// Those that CUDA_VISIBLE_DEVICES leaves.
  virtual const std::vector<GpuIdentity>& gpus() const = 0;
  /// Slow: open several GPUs from several threads.
  virtual std::unique_ptr<CudaGpu> open(const GpuIdentity& gpu) const = 0;
};

std::unique_ptr<CudaDriver> load_cuda_driver(const std::string& library);

}  // namespace fabric_probe
