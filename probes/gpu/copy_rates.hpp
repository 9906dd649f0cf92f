#pragma once

#include "probes/gpu/cuda.hpp"
#include "record/units.hpp"

namespace fabric_probe {

struct CopyRates {
  Gbps to_gpu;
  Gbps from_gpu;
};

/// CUDA copies between pinned host memory and the GPU: the GPU's slot without the adapter. Call it from a thread on
/// the GPU's NUMA node. Callers take turns at the timing, since GPUs can share a PCIe uplink.
CopyRates measure_copy_rates(const CudaGpu& gpu);

}  // namespace fabric_probe
