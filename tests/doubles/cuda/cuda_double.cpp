#include "tests/doubles/cuda/cuda_double.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <string_view>
#include <thread>

namespace fabric_probe::cuda_double {
namespace {

/// cuMemAlloc promises no more alignment than this, so give no more.
constexpr std::size_t allocation_offset = 256;
/// Copies take as long as on a slow bus, so that their rate does not depend on this machine's load.
constexpr double copy_bytes_per_second = 1e8;

constexpr CUdeviceptr all_flushed = ULLONG_MAX;

struct Allocation {
  std::size_t bytes = 0;
  std::byte* device_pages = nullptr;  // what device pointers point into
  std::byte* bus_pages = nullptr;     // the same memory, reachable
  CUdeviceptr first_unflushed = all_flushed;
};

struct Context {
  int retained = 0;
};

Setup setup_from_environment() {
  Setup setup{.ordinary_pages = std::getenv("CUDA_DOUBLE_PEERMEM") != nullptr};
  const char* listed = std::getenv("CUDA_DOUBLE_GPUS");
  std::istringstream list(listed != nullptr ? listed : "");
  for (std::string bus_id; std::getline(list, bus_id, ',');) {
    setup.gpus.push_back(bus_id);
  }
  return setup;
}

struct Driver {
  std::mutex mutex;
  Setup setup = setup_from_environment();
  bool initialised = false;
  std::array<Context, 16> contexts;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<void*, std::size_t> pinned;
  std::map<ino_t, Export> exports;

  bool has_device(CUdevice device) const { return device >= 0 && static_cast<std::size_t>(device) < setup.gpus.size(); }

  Allocation* holding(CUdeviceptr address, std::size_t bytes) {
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin()) {
      return nullptr;
    }
    --found;
    return address + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
  }
};

Driver& driver() {
  static Driver one;
  return one;
}

thread_local Context* current_context = nullptr;

std::byte* reachable(const Allocation& allocation, CUdeviceptr address) {
  return allocation.bus_pages + (address - reinterpret_cast<CUdeviceptr>(allocation.device_pages));
}

template <typename Body>
CUresult when_initialised(Body body) {
  const std::scoped_lock lock(driver().mutex);
  return driver().initialised ? body(driver()) : CUDA_ERROR_NOT_INITIALIZED;
}

template <typename Body>
CUresult for_device(CUdevice device, Body body) {
  return when_initialised([&](Driver& state) {
    if (!state.has_device(device)) {
      return CUDA_ERROR_INVALID_DEVICE;
    }
    return body(state);
  });
}

template <typename Body>
CUresult in_context(Body body) {
  return when_initialised([&](Driver& state) {
    return current_context != nullptr && current_context->retained > 0 ? body(state) : CUDA_ERROR_INVALID_CONTEXT;
  });
}

template <typename Value>
CUresult give(Value* place, Value value) {
  *place = value;
  return CUDA_SUCCESS;
}

CUresult give_text(char* place, int length, const std::string& text) {
  std::snprintf(place, static_cast<std::size_t>(length), "%s", text.c_str());
  return CUDA_SUCCESS;
}

CUresult error_name(CUresult error, const char** name) {
  static const std::map<CUresult, const char*> names{
      {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT"},
      {CUDA_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED"},
      {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"}};
  const auto found = names.find(error);
  *name = found != names.end() ? found->second : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult init(unsigned flags) {
  Driver& state = driver();
  const std::scoped_lock lock(state.mutex);
  if (flags != 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const auto result = state.setup.gpus.empty() ? CUDA_ERROR_NO_DEVICE : static_cast<CUresult>(state.setup.init_result);
  state.initialised = result == CUDA_SUCCESS;
  return result;
}

CUresult driver_version(int* version) {
  const std::scoped_lock lock(driver().mutex);
  return give(version, driver().setup.version);
}

CUresult device_count(int* count) {
  return when_initialised([&](Driver& state) { return give(count, static_cast<int>(state.setup.gpus.size())); });
}

CUresult device_at(CUdevice* device, int ordinal) {
  return for_device(ordinal, [&](Driver& /*state*/) { return give(device, ordinal); });
}

CUresult device_name(char* name, int length, CUdevice device) {
  return for_device(device, [&](Driver& /*state*/) { return give_text(name, length, "CUDA test double"); });
}

CUresult device_bus_id(char* bus_id, int length, CUdevice device) {
  return for_device(device, [&](Driver& state) { return give_text(bus_id, length, state.setup.gpus[device]); });
}

CUresult device_attribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return for_device(device, [&](Driver& state) {
    if (attribute == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED && state.setup.version >= 11070) {
      return give(value, state.setup.dmabuf ? 1 : 0);
    }
    if (attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) {
      return give<int>(value, CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE);
    }
    if (attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) {
      return give(value, state.setup.host_flush ? int{CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST} : 0);
    }
    return CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult retain_context(CUcontext* context, CUdevice device) {
  return for_device(device, [&](Driver& state) {
    ++state.contexts.at(device).retained;
    return give(context, reinterpret_cast<CUcontext>(&state.contexts.at(device)));
  });
}

CUresult release_context(CUdevice device) {
  return for_device(device, [&](Driver& state) {
    int& retained = state.contexts.at(device).retained;
    return retained > 0 ? give(&retained, retained - 1) : CUDA_ERROR_INVALID_CONTEXT;
  });
}

CUresult set_context(CUcontext context) {
  return when_initialised(
      [&](Driver& /*state*/) { return give(&current_context, reinterpret_cast<Context*>(context)); });
}

CUresult synchronize() {
  return in_context([](Driver& /*state*/) { return CUDA_SUCCESS; });
}

std::byte* map_pages(int fd, std::size_t bytes, int protection) {
  void* const pages = mmap(nullptr, bytes, protection, MAP_SHARED, fd, 0);
  return pages != MAP_FAILED ? static_cast<std::byte*>(pages) : nullptr;
}

CUresult allocate(CUdeviceptr* pointer, std::size_t bytes) {
  return in_context([&](Driver& state) {
    if (bytes == 0 || state.setup.out_of_memory) {
      return bytes == 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_OUT_OF_MEMORY;
    }
    const std::size_t mapped = bytes + allocation_offset;
    const int fd = memfd_create("cuda-double", MFD_CLOEXEC);
    Allocation allocation{.bytes = bytes};
    if (ftruncate(fd, static_cast<off_t>(mapped)) == 0) {
      allocation.device_pages = map_pages(fd, mapped, state.setup.ordinary_pages ? PROT_READ | PROT_WRITE : PROT_NONE);
      allocation.bus_pages = map_pages(fd, mapped, PROT_READ | PROT_WRITE);
    }
    close(fd);
    if (allocation.device_pages == nullptr || allocation.bus_pages == nullptr) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *pointer = reinterpret_cast<CUdeviceptr>(allocation.device_pages + allocation_offset);
    state.allocations.emplace(*pointer, allocation);
    return CUDA_SUCCESS;
  });
}

CUresult free_device(CUdeviceptr pointer) {
  return in_context([&](Driver& state) {
    const auto freed = state.allocations.extract(pointer);
    if (!freed) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    munmap(freed.mapped().device_pages, freed.mapped().bytes + allocation_offset);
    munmap(freed.mapped().bus_pages, freed.mapped().bytes + allocation_offset);
    return CUDA_SUCCESS;
  });
}

CUresult allocate_host(void** start, std::size_t bytes) {
  return in_context([&](Driver& state) {
    *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*start == MAP_FAILED) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    state.pinned.emplace(*start, bytes);
    return CUDA_SUCCESS;
  });
}

CUresult free_host(void* start) {
  return in_context([&](Driver& state) {
    const auto freed = state.pinned.extract(start);
    return freed && munmap(start, freed.mapped()) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

/// `move` gets the device's side of the copy.
template <typename Move>
CUresult copy_at_bus_rate(CUdeviceptr device, const void* host, std::size_t bytes, Move move) {
  auto done = std::chrono::steady_clock::now() + std::chrono::duration<double>(0);
  const CUresult result = in_context([&](Driver& state) {
    const Allocation* allocation = state.holding(device, bytes);
    if (allocation == nullptr || state.holding(reinterpret_cast<CUdeviceptr>(host), 0) != nullptr) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (state.pinned.contains(const_cast<void*>(host))) {
      done += std::chrono::duration<double>(static_cast<double>(bytes) / copy_bytes_per_second);
    }
    move(reachable(*allocation, device), allocation->first_unflushed < device + bytes);
    return CUDA_SUCCESS;
  });
  std::this_thread::sleep_until(done);
  return result;
}

CUresult copy_to_device(CUdeviceptr destination, const void* source, std::size_t bytes) {
  return copy_at_bus_rate(destination, source, bytes,
                          [&](std::byte* device, bool /*unflushed*/) { std::memcpy(device, source, bytes); });
}

CUresult copy_to_host(void* destination, CUdeviceptr source, std::size_t bytes) {
  return copy_at_bus_rate(source, destination, bytes, [&](const std::byte* device, bool unflushed) {
    unflushed ? std::memset(destination, 0, bytes) : std::memcpy(destination, device, bytes);
  });
}

CUresult flush_writes(CUflushGPUDirectRDMAWritesTarget /*target*/, CUflushGPUDirectRDMAWritesScope /*scope*/) {
  return in_context([](Driver& state) {
    if (!state.setup.host_flush) {
      return CUDA_ERROR_NOT_SUPPORTED;
    }
    for (auto& [address, allocation] : state.allocations) {
      allocation.first_unflushed = all_flushed;
    }
    return CUDA_SUCCESS;
  });
}

CUresult export_range(void* handle, CUdeviceptr start, std::size_t bytes, CUmemRangeHandleType type,
                      unsigned long long flags) {
  return in_context([&](Driver& state) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    if (type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags > 1 || start % page != 0 || bytes % page != 0 ||
        state.holding(start, bytes) == nullptr) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (!state.setup.dmabuf || (flags != 0 && !state.setup.pcie_mapping)) {
      return CUDA_ERROR_NOT_SUPPORTED;
    }
    const int fd = memfd_create("cuda-double-dma-buf", MFD_CLOEXEC);
    struct stat file{};
    if (fstat(fd, &file) != 0) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    state.exports[file.st_ino] = {.address = start, .bytes = bytes, .pcie_mapping = flags != 0};
    return give(static_cast<int*>(handle), fd);
  });
}

/// At other versions the driver gives functions with other parameters. We give none.
struct EntryPoint {
  std::string_view name;
  int since;
  int until;
  void* address;
};

#define DOUBLE_ENTRY(name, since, until, function)                                \
  EntryPoint {                                                                    \
    #name, since, until, reinterpret_cast<void*>(PFN_##name##_v##since{function}) \
  }

const std::array entry_points{DOUBLE_ENTRY(cuGetErrorName, 6000, INT_MAX, error_name),
                              DOUBLE_ENTRY(cuInit, 2000, INT_MAX, init),
                              DOUBLE_ENTRY(cuDriverGetVersion, 2020, INT_MAX, driver_version),
                              DOUBLE_ENTRY(cuDeviceGetCount, 2000, INT_MAX, device_count),
                              DOUBLE_ENTRY(cuDeviceGet, 2000, INT_MAX, device_at),
                              DOUBLE_ENTRY(cuDeviceGetName, 2000, INT_MAX, device_name),
                              DOUBLE_ENTRY(cuDeviceGetAttribute, 2000, INT_MAX, device_attribute),
                              DOUBLE_ENTRY(cuDeviceGetPCIBusId, 4010, INT_MAX, device_bus_id),
                              DOUBLE_ENTRY(cuDevicePrimaryCtxRetain, 7000, INT_MAX, retain_context),
                              DOUBLE_ENTRY(cuDevicePrimaryCtxRelease, 11000, INT_MAX, release_context),
                              DOUBLE_ENTRY(cuCtxSetCurrent, 4000, INT_MAX, set_context),
                              DOUBLE_ENTRY(cuCtxSynchronize, 2000, 13000, synchronize),
                              DOUBLE_ENTRY(cuMemAlloc, 3020, INT_MAX, allocate),
                              DOUBLE_ENTRY(cuMemFree, 3020, INT_MAX, free_device),
                              DOUBLE_ENTRY(cuMemAllocHost, 3020, INT_MAX, allocate_host),
                              DOUBLE_ENTRY(cuMemFreeHost, 2000, INT_MAX, free_host),
                              DOUBLE_ENTRY(cuMemcpyHtoD, 3020, INT_MAX, copy_to_device),
                              DOUBLE_ENTRY(cuMemcpyDtoH, 3020, INT_MAX, copy_to_host),
                              DOUBLE_ENTRY(cuFlushGPUDirectRDMAWrites, 11030, INT_MAX, flush_writes),
                              DOUBLE_ENTRY(cuMemGetHandleForAddressRange, 11070, INT_MAX, export_range)};

}  // namespace

void configure(Setup setup) {
  const std::scoped_lock lock(driver().mutex);
  driver().setup = std::move(setup);
  driver().initialised = false;
  driver().exports.clear();
}

std::size_t live_objects() {
  const std::scoped_lock lock(driver().mutex);
  return driver().allocations.size() + driver().pinned.size() +
         std::ranges::count_if(driver().contexts, &Context::retained);
}

std::byte* bus_view(std::uint64_t address, std::size_t bytes) {
  const std::scoped_lock lock(driver().mutex);
  const Allocation* allocation = driver().holding(address, bytes);
  return allocation != nullptr ? reachable(*allocation, address) : nullptr;
}

std::optional<Export> exported_range(int fd) {
  const std::scoped_lock lock(driver().mutex);
  struct stat file{};
  const auto found = fstat(fd, &file) == 0 ? driver().exports.find(file.st_ino) : driver().exports.end();
  return found != driver().exports.end() ? std::optional(found->second) : std::nullopt;
}

void note_bus_write(std::uint64_t address) {
  const std::scoped_lock lock(driver().mutex);
  if (Allocation* allocation = driver().holding(address, 0)) {
    allocation->first_unflushed = std::min<CUdeviceptr>(allocation->first_unflushed, address);
  }
}

void note_bus_read(std::uint64_t address) {
  const std::scoped_lock lock(driver().mutex);
  if (Allocation* allocation = driver().holding(address, 0)) {
    allocation->first_unflushed = all_flushed;
  }
}

// The header renames it to the five-argument form. No other call is exported, since a plain name is the oldest ABI.
#undef cuGetProcAddress
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t /*flags*/) {
  const std::scoped_lock lock(driver().mutex);
  *address = nullptr;
  if (version > driver().setup.version) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const auto entry = std::ranges::find(entry_points, name, &EntryPoint::name);
  if (entry != entry_points.end() && version >= entry->since && version < entry->until) {
    *address = entry->address;
  }
  return CUDA_SUCCESS;
}

}  // namespace fabric_probe::cuda_double
