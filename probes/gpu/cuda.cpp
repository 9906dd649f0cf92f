#include "probes/gpu/cuda.hpp"

#ifdef FABRIC_PROBE_HAVE_CUDA

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace fabric_probe {
namespace {

constexpr std::size_t gpu_page_bytes = std::size_t{64} << 10;
/// CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE, which headers before 12.8 lack.
constexpr unsigned long long dmabuf_pcie_mapping_flag = 1;

/// The driver's entry points. Each is requested at the version of its type: a name alone, or CUDA_VERSION, can give
/// a function with other parameters.
struct CudaCalls {
  explicit CudaCalls(PFN_cuGetProcAddress_v11030 lookup) : get_address(lookup) {}

  template <typename Function>
  Function optional_call(const char* name, int version) const {
    void* address = nullptr;  // a lookup can succeed and still give none
    const CUresult result = get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    return result == CUDA_SUCCESS ? reinterpret_cast<Function>(address) : nullptr;
  }

  template <typename Function>
  Function required_call(const char* name, int version) const {
    if (const auto function = optional_call<Function>(name, version)) {
      return function;
    }
    throw CudaError(std::string("the CUDA driver has no ") + name);
  }

  std::string describe(const char* call, CUresult result) const {
    const char* name = nullptr;
    const bool named = error_name(result, &name) == CUDA_SUCCESS;
    return std::string(call) + ": " + (named ? name : "unknown error") + " (" + std::to_string(result) + ")";
  }

  void require(const char* call, CUresult result) const {
    if (result != CUDA_SUCCESS) {
      throw CudaError(describe(call, result));
    }
  }

  PFN_cuGetProcAddress_v11030 get_address;

// One spelling gives both the type and the request, so that they cannot disagree.
#define FABRIC_PROBE_CUDA_CALL(member, need, name, version) \
  PFN_##name##_v##version member = need##_call<PFN_##name##_v##version>(#name, version)

  FABRIC_PROBE_CUDA_CALL(error_name, required, cuGetErrorName, 6000);
  FABRIC_PROBE_CUDA_CALL(init, required, cuInit, 2000);
  FABRIC_PROBE_CUDA_CALL(driver_version, required, cuDriverGetVersion, 2020);
  FABRIC_PROBE_CUDA_CALL(device_count, required, cuDeviceGetCount, 2000);
  FABRIC_PROBE_CUDA_CALL(device_at, required, cuDeviceGet, 2000);
  FABRIC_PROBE_CUDA_CALL(device_name, required, cuDeviceGetName, 2000);
  FABRIC_PROBE_CUDA_CALL(device_attribute, required, cuDeviceGetAttribute, 2000);
  FABRIC_PROBE_CUDA_CALL(device_bus_id, required, cuDeviceGetPCIBusId, 4010);
  FABRIC_PROBE_CUDA_CALL(retain_context, required, cuDevicePrimaryCtxRetain, 7000);
  FABRIC_PROBE_CUDA_CALL(release_context, required, cuDevicePrimaryCtxRelease, 11000);
  FABRIC_PROBE_CUDA_CALL(set_context, required, cuCtxSetCurrent, 4000);
  FABRIC_PROBE_CUDA_CALL(synchronize, required, cuCtxSynchronize, 2000);
  FABRIC_PROBE_CUDA_CALL(allocate, required, cuMemAlloc, 3020);
  FABRIC_PROBE_CUDA_CALL(free, required, cuMemFree, 3020);
  FABRIC_PROBE_CUDA_CALL(allocate_host, required, cuMemAllocHost, 3020);
  FABRIC_PROBE_CUDA_CALL(free_host, required, cuMemFreeHost, 2000);
  FABRIC_PROBE_CUDA_CALL(copy_to_device, required, cuMemcpyHtoD, 3020);
  FABRIC_PROBE_CUDA_CALL(copy_to_host, required, cuMemcpyDtoH, 3020);
  FABRIC_PROBE_CUDA_CALL(flush_writes, optional, cuFlushGPUDirectRDMAWrites, 11030);
  FABRIC_PROBE_CUDA_CALL(export_range, optional, cuMemGetHandleForAddressRange, 11070);

#undef FABRIC_PROBE_CUDA_CALL
};

CUdevice cuda_device_at(const CudaCalls& calls, int ordinal) {
  CUdevice device = 0;
  calls.require("cuDeviceGet", calls.device_at(&device, ordinal));
  return device;
}

/// 0 where the driver is too old to know the attribute.
int cuda_attribute(const CudaCalls& calls, CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  return calls.device_attribute(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

class PrimaryContext {
 public:
  PrimaryContext(const CudaCalls& calls, int ordinal) : calls_(calls), device_(cuda_device_at(calls, ordinal)) {
    calls.require("cuDevicePrimaryCtxRetain", calls.retain_context(&context_, device_));
  }
  ~PrimaryContext() { calls_.release_context(device_); }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  /// Makes this the calling thread's context.
  const CudaCalls& enter() const {
    calls_.require("cuCtxSetCurrent", calls_.set_context(context_));
    return calls_;
  }

  /// For destructors: null where the context is gone, and its memory with it.
  const CudaCalls* try_enter() const { return calls_.set_context(context_) == CUDA_SUCCESS ? &calls_ : nullptr; }

  int attribute(CUdevice_attribute which) const { return cuda_attribute(calls_, device_, which); }

 private:
  const CudaCalls& calls_;
  CUdevice device_;
  CUcontext context_ = nullptr;
};

class DriverGpuMemory final : public GpuMemory {
 public:
  DriverGpuMemory(const PrimaryContext& context, std::size_t least_bytes) : context_(context) {
    const std::size_t page = std::max(gpu_page_bytes, static_cast<std::size_t>(sysconf(_SC_PAGESIZE)));
    bytes_ = (least_bytes + page - 1) / page * page;
    // cuMemAlloc promises far less alignment than a dma-buf needs.
    const CudaCalls& calls = context.enter();
    calls.require("cuMemAlloc", calls.allocate(&allocation_, bytes_ + page));
    start_ = (allocation_ + page - 1) / page * page;
  }
  ~DriverGpuMemory() override {
    if (const CudaCalls* calls = context_.try_enter()) {
      calls->free(allocation_);
    }
  }
  DriverGpuMemory(const DriverGpuMemory&) = delete;
  DriverGpuMemory& operator=(const DriverGpuMemory&) = delete;

  std::uint64_t address() const override { return start_; }
  std::size_t bytes() const override { return bytes_; }

  void upload(std::span<const std::byte> source) override {
    const CudaCalls& calls = context_.enter();
    calls.require("cuMemcpyHtoD", calls.copy_to_device(start_, source.data(), source.size()));
    // From pageable memory the call returns once the data is staged, before an adapter could read it.
    calls.require("cuCtxSynchronize", calls.synchronize());
  }

  void download(std::span<std::byte> destination) const override {
    const CudaCalls& calls = context_.enter();
    calls.require("cuMemcpyDtoH", calls.copy_to_host(destination.data(), start_, destination.size()));
  }

  void flush_remote_writes() const override {
    const CudaCalls& calls = context_.enter();
    const int ordering = context_.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING);
    const int options = context_.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS);
    if (ordering < CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER &&
        (options & CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST) != 0 && calls.flush_writes != nullptr) {
      calls.require("cuFlushGPUDirectRDMAWrites", calls.flush_writes(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                                                     CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER));
    }
  }

  DmabufFile export_dmabuf(DmabufMapping mapping) const override {
    const CudaCalls& calls = context_.enter();
    if (calls.export_range == nullptr) {
      throw CudaError("the CUDA driver is older than 11.7 and cannot export a dma-buf");
    }
    int fd = -1;
    calls.require("cuMemGetHandleForAddressRange",
                  calls.export_range(&fd, start_, bytes_, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
                                     mapping == DmabufMapping::pcie ? dmabuf_pcie_mapping_flag : 0));
    return DmabufFile(fd);
  }

 private:
  const PrimaryContext& context_;
  CUdeviceptr allocation_ = 0;
  CUdeviceptr start_ = 0;
  std::size_t bytes_ = 0;
};

class DriverPinnedMemory final : public PinnedMemory {
 public:
  DriverPinnedMemory(const PrimaryContext& context, std::size_t bytes) : context_(context), bytes_(bytes) {
    const CudaCalls& calls = context.enter();
    calls.require("cuMemAllocHost", calls.allocate_host(&start_, bytes));
  }
  ~DriverPinnedMemory() override {
    if (const CudaCalls* calls = context_.try_enter()) {
      calls->free_host(start_);
    }
  }
  DriverPinnedMemory(const DriverPinnedMemory&) = delete;
  DriverPinnedMemory& operator=(const DriverPinnedMemory&) = delete;

  std::span<std::byte> bytes() const override { return {static_cast<std::byte*>(start_), bytes_}; }

 private:
  const PrimaryContext& context_;
  void* start_ = nullptr;
  std::size_t bytes_;
};

class DriverGpu final : public CudaGpu {
 public:
  DriverGpu(const CudaCalls& calls, const GpuIdentity& identity)
      : identity_(identity), context_(calls, identity.ordinal) {}

  const GpuIdentity& identity() const override { return identity_; }

  std::unique_ptr<GpuMemory> allocate(std::size_t least_bytes) const override {
    return std::make_unique<DriverGpuMemory>(context_, least_bytes);
  }

  std::unique_ptr<PinnedMemory> allocate_pinned(std::size_t bytes) const override {
    return std::make_unique<DriverPinnedMemory>(context_, bytes);
  }

 private:
  GpuIdentity identity_;
  PrimaryContext context_;
};

class LoadedDriver final : public CudaDriver {
 public:
  explicit LoadedDriver(PFN_cuGetProcAddress_v11030 lookup) : calls_(lookup) {
    const CUresult started = calls_.init(0);
    if (started == CUDA_ERROR_NO_DEVICE || started == CUDA_ERROR_STUB_LIBRARY) {
      throw CudaAbsent(calls_.describe("cuInit", started));
    }
    calls_.require("cuInit", started);
    calls_.require("cuDriverGetVersion", calls_.driver_version(&version_));
    int count = 0;
    calls_.require("cuDeviceGetCount", calls_.device_count(&count));
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      gpus_.push_back(identify(ordinal));
    }
  }

  int version() const override { return version_; }
  const std::vector<GpuIdentity>& gpus() const override { return gpus_; }

  std::unique_ptr<CudaGpu> open(const GpuIdentity& gpu) const override {
    return std::make_unique<DriverGpu>(calls_, gpu);
  }

 private:
  GpuIdentity identify(int ordinal) const {
    const CUdevice device = cuda_device_at(calls_, ordinal);
    constexpr int longest_text = 255;
    std::array<char, longest_text + 1> bus_id{};
    std::array<char, longest_text + 1> name{};
    calls_.require("cuDeviceGetPCIBusId", calls_.device_bus_id(bus_id.data(), longest_text, device));
    calls_.require("cuDeviceGetName", calls_.device_name(name.data(), longest_text, device));
    return {.ordinal = ordinal,
            .pci_bus_id = bus_id.data(),
            .name = name.data(),
            .supports_dmabuf = cuda_attribute(calls_, device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) != 0};
  }

  CudaCalls calls_;
  int version_ = 0;
  std::vector<GpuIdentity> gpus_;
};

}  // namespace

std::unique_ptr<CudaDriver> load_cuda_driver(const std::string& library) {
  // Never closed: the driver's own threads outlive its contexts.
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw CudaAbsent(std::string("no CUDA driver: ") + dlerror());
  }
  // The plain name is the four-argument form, in every driver that has it.
  void* const lookup = dlsym(handle, "cuGetProcAddress");
  if (lookup == nullptr) {
    throw CudaError("the CUDA driver is older than 11.3");
  }
  const auto get_address = reinterpret_cast<PFN_cuGetProcAddress_v11030>(lookup);
  void* init = nullptr;
  if (get_address("cuInit", &init, 2000, CU_GET_PROC_ADDRESS_LEGACY_STREAM) == CUDA_ERROR_STUB_LIBRARY) {
    throw CudaAbsent("no CUDA driver: " + library + " is the Toolkit's stub");
  }
  return std::make_unique<LoadedDriver>(get_address);
}

}  // namespace fabric_probe

#else

namespace fabric_probe {

std::unique_ptr<CudaDriver> load_cuda_driver(const std::string& /*library*/) {
  throw CudaAbsent("this build has no GPU support: it was made without the CUDA Toolkit");
}

}  // namespace fabric_probe

#endif
