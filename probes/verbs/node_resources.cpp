#include "probes/verbs/node_resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "probes/ethernet/bonds.hpp"
#include "probes/ethernet/flow_control_reader.hpp"
#include "probes/gpu/copy_rates.hpp"
#include "probes/verbs/completion_queue.hpp"
#include "topology/gpudirect_files.hpp"

namespace fabric_probe {
namespace {

/// A software device is slow, and its host often is too: filling and checking more would take longer than sending it.
constexpr std::size_t software_payload_bytes = std::size_t{256} << 10;

bool is_probed_port(const PortInventory& port) {
  return port.use == PortUse::rail && port.supports_rc;
}

std::optional<GidEntry> chosen_gid_of(const PortInventory& port) {
  const auto entry = std::ranges::find(port.gids, port.gid_index.value_or(-1), &GidEntry::index);
  return entry != port.gids.end() ? std::optional(*entry) : std::nullopt;
}

}  // namespace

NodeResources::NodeResources(Hardware hardware, ProbeSettings settings)
    : hardware_(std::move(hardware)),
      settings_(std::move(settings)),
      inventory_(discover_node(settings_.discovery, hardware_.environment)),
      ports_(inventory_.ports.size()),
      gpus_(inventory_.gpus.size()) {
  // The driver is slow to start, so it does that while the ports are watched and opened.
  const auto may_be_driven = [&](const GpuInventory& gpu) {
    return gpu.vendor != GpuVendor::amd && gpu.port && is_probed_port(inventory_.ports.at(*gpu.port));
  };
  std::future<std::unique_ptr<CudaDriver>> driver;
  if (settings_.memory != MemoryChoice::host && std::ranges::any_of(inventory_.gpus, may_be_driven)) {
    driver = std::async(std::launch::async, [this] { return load_cuda_driver(hardware_.cuda_library); });
  }
  if (std::ranges::any_of(inventory_.ports, [](const auto& port) { return is_probed_port(port) && port.numa_node; })) {
    binder_.emplace();
  }
  find_bond_members(settings_.discovery.sysfs_root, inventory_.ports);
  measure_background_traffic(settings_.discovery.sysfs_root, inventory_.ports);
  share_out_locked_memory();

  const auto began = FlowClock::now();
  std::vector<std::future<bool>> openings;
  for (PortIndex index = 0; index < ports_.size(); ++index) {
    openings.push_back(start_near(inventory_.ports[index].numa_node, [this, index] { return open_port(index); }));
  }
  for (PortIndex index = 0; index < ports_.size(); ++index) {
    const PortInventory& port = inventory_.ports[index];
    if (openings[index].get()) {
      inventory_.buffers_shrunk = true;
    }
    if (is_probed_port(port) && !ports_[index].adapter) {
      inventory_.warnings.push_back(fmt::format("cannot open {}: {}", port.device, ports_[index].why_closed));
    }
  }
  warn_if_short_of_cpus();
  inventory_.opening_adapters = FlowClock::now() - began;
  open_gpus(std::move(driver));
  if (cuda_) {
    inventory_.opening_gpus = FlowClock::now() - began - *inventory_.opening_adapters;
  }
}

void NodeResources::share_out_locked_memory() {
  inventory_.memlock_limit_bytes = hardware_.verbs->memlock_limit_bytes();
  const auto ports = static_cast<std::size_t>(std::ranges::count_if(inventory_.ports, is_probed_port));
  if (inventory_.memlock_limit_bytes && ports > 0) {
    // Two buffers a port, in half of the limit: the queues are locked memory too.
    const std::size_t share = std::bit_floor(*inventory_.memlock_limit_bytes / 2 / (2 * ports));
    largest_host_buffer_bytes_ = std::max(share, smallest_buffer_bytes);
  }
}

bool NodeResources::open_port(PortIndex index) {
  PortInventory& port = inventory_.ports[index];
  OpenPort& open = ports_[index];
  if (port.use != PortUse::rail) {
    return false;
  }
  open.counters = std::make_unique<PortCounters>(settings_.discovery.sysfs_root, port);
  if (!port.supports_rc) {
    open.why_closed = "the adapter has no reliable-connection transport";
    return false;
  }
  open.chosen_gid = chosen_gid_of(port);
  open.cpus = cpus_of_this_thread();
  try {
    open.adapter = std::make_unique<RdmaDevice>(*hardware_.verbs, port);
    if (const ibv_port_attr attributes = open.adapter->query_port(); is_up(attributes)) {
      port.mtu_bytes = mtu_bytes_of(attributes.active_mtu);
    }
    const std::size_t wanted = payload_bytes(index, settings_.message_bytes);
    const std::size_t sending = buffer(index, std::nullopt, FlowRole::sender, wanted).capacity_bytes();
    const std::size_t receiving = buffer(index, std::nullopt, FlowRole::receiver, wanted).capacity_bytes();
    return std::min(sending, receiving) < wanted;
  } catch (const FlowError& error) {
    open.why_closed = error.what();  // if only a buffer failed, each flow tries again and reports it
    return false;
  }
}

bool NodeResources::has_own_cpu(PortIndex port, std::span<const PortIndex> busy_ports) const {
  std::vector<cpu_set_t> threads;
  for (const PortIndex busy : busy_ports) {
    threads.push_back(ports_.at(busy).cpus);
  }
  return !short_of_cpus(ports_[port].cpus, threads);
}

void NodeResources::warn_if_short_of_cpus() {
  std::vector<PortIndex> usable;
  for (PortIndex index = 0; index < ports_.size(); ++index) {
    const PortInventory& port = inventory_.ports[index];
    if (ports_[index].adapter && !port.software && port.state == PortState::active) {
      usable.push_back(index);
    }
  }
  if (!std::ranges::all_of(usable, [&](PortIndex port) { return has_own_cpu(port, usable); })) {
    inventory_.warnings.push_back(
        fmt::format("the job has fewer CPUs here than its {} ports need, so latency includes waking a thread; give "
                    "it one CPU for each port",
                    usable.size()));
  }
}

std::string NodeResources::why_not_driven(const GpuInventory& gpu) const {
  if (settings_.memory == MemoryChoice::host) {
    return "only host memory was asked for";
  }
  if (gpu.vendor == GpuVendor::amd) {
    return "AMD GPUs are mapped but not driven";
  }
  if (!gpu.port) {
    return "it has no RDMA port";
  }
  if (const OpenPort& port = ports_.at(*gpu.port); !port.adapter) {
    return fmt::format("its port on {} is not probed: {}", inventory_.ports[*gpu.port].device, port.why_closed);
  }
  return "";
}

void NodeResources::open_gpus(std::future<std::unique_ptr<CudaDriver>> driver) {
  std::string why_no_driver;
  try {
    cuda_ = driver.valid() ? driver.get() : nullptr;
  } catch (const CudaError& error) {
    why_no_driver = error.what();
  }
  std::vector<std::future<void>> openings;
  for (GpuIndex index = 0; index < gpus_.size(); ++index) {
    GpuInventory& gpu = inventory_.gpus[index];
    gpu.access = GpuAccess::not_driven;
    gpu.access_reason = why_not_driven(gpu);
    if (!gpu.access_reason.empty()) {
      continue;
    }
    if (!cuda_) {
      gpu.access_reason = why_no_driver;
      continue;
    }
    // By address, since CUDA_VISIBLE_DEVICES renumbers them.
    const auto identity = std::ranges::find_if(
        cuda_->gpus(), [&](const GpuIdentity& known) { return parse_pci_address(known.pci_bus_id) == gpu.pci; });
    if (identity == cuda_->gpus().end()) {
      gpu.access_reason = "CUDA does not show it to this job; see CUDA_VISIBLE_DEVICES";
      continue;
    }
    openings.push_back(start_near(gpu.numa_node, [this, index, identity] { open_gpu(index, *identity); }));
  }
  for (auto& opening : openings) {
    opening.get();
  }
}

void NodeResources::open_gpu(GpuIndex index, const GpuIdentity& identity) {
  GpuInventory& gpu = inventory_.gpus[index];
  try {
    gpus_[index] = cuda_->open(identity);
    const CopyRates rates = measure_copy_rates(*gpus_[index]);
    gpu.copy_to_gpu = rates.to_gpu;
    gpu.copy_from_gpu = rates.from_gpu;
    const std::size_t bytes = payload_bytes(*gpu.port, settings_.message_bytes);
    buffer(*gpu.port, index, FlowRole::sender, bytes);
    gpu.access = *buffer(*gpu.port, index, FlowRole::receiver, bytes).gpu_access();
  } catch (const CudaError& error) {
    gpu.access_reason = error.what();  // busy, or out of memory: that says nothing about GPUDirect
  } catch (const FlowError& error) {
    gpu.access = GpuAccess::unavailable;
    gpu.access_reason = error.what();
  }
}

RdmaDevice& NodeResources::adapter(PortIndex port) {
  const OpenPort& open = ports_.at(port);
  if (!open.adapter) {
    throw FlowError(FailureCause::other, open.why_closed);
  }
  return *open.adapter;
}

std::shared_ptr<const FlowControlReading> NodeResources::flow_control(PortIndex port) const {
  return read_flow_control(inventory_.ports.at(port), settings_.discovery.sysfs_root, hardware_.ask_interface);
}

PortInventory NodeResources::reread(PortIndex port) const {
  PortInventory now = inventory_.ports.at(port);
  refresh_port(now, settings_.discovery.sysfs_root, inventory_.nccl_settings);
  return now;
}

std::optional<int> NodeResources::current_gid_index(PortIndex port) {
  const RdmaDevice& open = adapter(port);
  const std::scoped_lock lock(mutex_);
  std::optional<GidEntry>& chosen = ports_[port].chosen_gid;
  // One query shows whether the entry has moved; reading the whole table costs hundreds.
  if (chosen && open.gid(chosen->index) == chosen->gid) {
    return chosen->index;
  }
  const PortInventory now = reread(port);
  chosen = chosen_gid_of(now);
  return now.gid_index;
}

std::size_t NodeResources::payload_bytes(PortIndex port, std::optional<std::uint32_t> message_bytes) const {
  const std::size_t usual = inventory_.ports.at(port).software ? software_payload_bytes : hardware_.payload_bytes;
  return std::max<std::size_t>(usual, message_bytes.value_or(0));
}

FlowBuffer& NodeResources::buffer(PortIndex port, std::optional<GpuIndex> gpu, FlowRole role, std::size_t bytes) {
  KeptBuffer& kept = [&]() -> KeptBuffer& {
    const std::scoped_lock lock(mutex_);
    return buffers_[{port, gpu, role}];
  }();
  if (!gpu) {
    bytes = std::min(bytes, largest_host_buffer_bytes_);
  }
  const std::scoped_lock lock(kept.mutex);
  if (!kept.buffer || bytes > kept.asked_bytes) {
    kept.buffer.reset();  // first, since both would count against the limit
    kept.buffer = make_buffer(port, gpu, bytes);
    kept.asked_bytes = bytes;
  }
  return *kept.buffer;
}

std::unique_ptr<FlowBuffer> NodeResources::make_buffer(PortIndex port, std::optional<GpuIndex> gpu, std::size_t bytes) {
  const PortInventory& described = inventory_.ports.at(port);
  if (!gpu) {
    return make_host_buffer(adapter(port), bytes, [&](void* start, std::size_t length) {
      if (binder_ && described.numa_node) {
        binder_->bind_memory(start, length, *described.numa_node);
      }
    });
  }
  if (!gpus_.at(*gpu)) {
    throw FlowError(FailureCause::gpu_memory, inventory_.gpus[*gpu].access_reason);
  }
  return make_gpu_buffer(adapter(port), *gpus_[*gpu], bytes,
                         {.data_direct = described.data_direct_pci.has_value(),
                          .peermem_loaded = peermem_module_loaded(settings_.discovery.sysfs_root)});
}

}  // namespace fabric_probe
