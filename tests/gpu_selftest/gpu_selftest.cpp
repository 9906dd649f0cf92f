// Usage: gpu_selftest [DRIVER_LIBRARY]. Exits 0 when every GPU passes, 1 when one fails, and 77 without a GPU.

#include <fcntl.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <random>

#include "probes/gpu/copy_rates.hpp"
#include "probes/gpu/cuda.hpp"

namespace fabric_probe {
namespace {

constexpr int selftest_skipped = 77;
constexpr std::size_t selftest_bytes = (std::size_t{4} << 20) + 256;  // as the probe asks: no whole number of pages

void try_export(const GpuMemory& memory, const GpuIdentity& identity) {
  if (!identity.supports_dmabuf) {
    std::cout << "  export    skipped: this driver offers no dma-buf, so the probe would try peermem\n";
    return;
  }
  const DmabufFile file = memory.export_dmabuf(DmabufMapping::standard);
  if (fcntl(file.fd(), F_GETFD) == -1) {
    throw CudaError("the exported dma-buf is not an open file");
  }
  std::cout << "  export    a dma-buf of " << memory.bytes() << " bytes\n";
}

void try_round_trip(GpuMemory& memory, int seed) {
  std::vector<std::byte> sent(memory.bytes());
  std::ranges::generate(sent, [random = std::minstd_rand(seed + 1)]() mutable { return std::byte(random() >> 8); });
  memory.upload(sent);

  // From another thread, as in the probe, which has no context until the layer gives it one.
  std::vector<std::byte> received(sent.size());
  std::async(std::launch::async, [&] {
    memory.flush_remote_writes();
    memory.download(received);
  }).get();
  if (received != sent) {
    throw CudaError("the bytes read back differ from those written");
  }
  std::cout << "  verify    " << sent.size() << " bytes came back unchanged\n";
}

bool gpu_passes(const CudaDriver& driver, const GpuIdentity& identity) {
  std::cout << identity.pci_bus_id << "  " << identity.name << '\n';
  try {
    const auto gpu = driver.open(identity);
    const auto memory = gpu->allocate(selftest_bytes);
    std::cout << "  allocate  " << memory->bytes() << " bytes\n";
    try_export(*memory, identity);
    try_round_trip(*memory, identity.ordinal);
    const CopyRates rates = measure_copy_rates(*gpu);
    std::cout << "  copy      " << rates.to_gpu.value << " Gb/s to the GPU, " << rates.from_gpu.value << " from it\n";
    return true;
  } catch (const CudaError& error) {
    std::cout << "  FAILED    " << error.what() << '\n';
    return false;
  }
}

int run_selftest(const std::string& library) {
  try {
    const auto driver = load_cuda_driver(library);
    if (driver->gpus().empty()) {
      throw CudaAbsent("the driver shows no GPU");
    }
    std::cout << "loaded " << library << " for CUDA " << driver->version() / 1000 << '.'
              << driver->version() % 1000 / 10 << '\n';
    const auto failed =
        std::ranges::count_if(driver->gpus(), [&](const GpuIdentity& gpu) { return !gpu_passes(*driver, gpu); });
    std::cout << (failed == 0 ? "PASSED\n" : "FAILED\n");
    return failed == 0 ? 0 : 1;
  } catch (const CudaAbsent& absent) {
    std::cout << "SKIPPED: " << absent.what() << '\n';
    return selftest_skipped;
  } catch (const std::exception& error) {
    std::cout << "FAILED: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace
}  // namespace fabric_probe

int main(int argc, char** argv) {
  return fabric_probe::run_selftest(argc > 1 ? argv[1] : fabric_probe::cuda_driver_library);
}
