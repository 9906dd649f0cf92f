#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// A strict stand-in for libcuda.so.1. It refuses what the driver refuses and holds real bytes, in pages that fault
// when the CPU touches them. A program that merely loads it is configured by the environment:
//   CUDA_DOUBLE_GPUS     the GPUs' PCI addresses, separated by commas
//   CUDA_DOUBLE_PEERMEM  if set, the pages are ordinary ones, so that a real kernel can register them

namespace fabric_probe::cuda_double {

struct Setup {
  std::vector<std::string> gpus;  // bus ids, in CUDA's order
  int version = 13000;
  int init_result = 0;
  bool dmabuf = true;
  bool pcie_mapping = false;  // whether a dma-buf can be exported for Data Direct
  bool host_flush = true;     // whether cuFlushGPUDirectRDMAWrites is offered
  bool ordinary_pages = false;
  bool out_of_memory = false;
};

/// Starts the driver afresh.
void configure(Setup setup);
/// Allocations and retained contexts.
std::size_t live_objects();

// What an adapter sees.

/// The bytes behind a device address; null unless the whole range is inside one allocation.
std::byte* bus_view(std::uint64_t address, std::size_t bytes);

struct Export {
  std::uint64_t address = 0;
  std::size_t bytes = 0;
  bool pcie_mapping = false;
};
std::optional<Export> exported_range(int fd);

/// An adapter's writes stay invisible to CUDA until they are flushed, by CUDA or by a read from the adapter.
void note_bus_write(std::uint64_t address);
void note_bus_read(std::uint64_t address);

}  // namespace fabric_probe::cuda_double
