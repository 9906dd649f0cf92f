#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "probes/counters/port_counters.hpp"
#include "probes/verbs/cpu_share.hpp"
#include "probes/verbs/flow_buffer.hpp"
#include "probes/verbs/hardware.hpp"
#include "probes/verbs/rdma_device.hpp"
#include "topology/numa.hpp"

namespace fabric_probe {

/// What a node keeps for the whole run: its open ports and GPUs, and their registered buffers. None of it depends on
/// the size of the cluster. Threads may use it at once, each for its own flow end.
class NodeResources {
 public:
  /// Discovers the node, and opens its rail ports and their GPUs.
  NodeResources(Hardware hardware, ProbeSettings settings);

  const ProbeSettings& settings() const { return settings_; }
  const NodeInventory& inventory() const { return inventory_; }

  /// Throws FlowError where the port could not be opened.
  RdmaDevice& adapter(PortIndex port);
  /// Null unless it is a rail port.
  const PortCounters* counters(PortIndex port) const { return ports_.at(port).counters.get(); }
  /// Null unless it is Ethernet hardware.
  std::shared_ptr<const FlowControlReading> flow_control(PortIndex port) const;
  /// The port as sysfs shows it now.
  PortInventory reread(PortIndex port) const;
  /// The entry that the job would use now; absent where the port has none.
  std::optional<int> current_gid_index(PortIndex port);

  /// Whether the thread of an end on `port` has a CPU to itself, while these ports have one end each.
  bool has_own_cpu(PortIndex port, std::span<const PortIndex> busy_ports) const;

  /// How much of its buffer a flow uses, if the locked-memory limit allows.
  std::size_t payload_bytes(PortIndex port, std::optional<std::uint32_t> message_bytes) const;
  /// Registered on first use, and again only for a larger message than ever. Throws FlowError.
  FlowBuffer& buffer(PortIndex port, std::optional<GpuIndex> gpu, FlowRole role, std::size_t bytes);

  /// Runs `work` on a new thread, bound to the NUMA node where there is one.
  template <typename Work>
  auto start_near(std::optional<int> numa_node, Work work) const {
    return std::async(std::launch::async, [this, numa_node, work = std::move(work)] {
      if (binder_ && numa_node) {
        binder_->bind_this_thread(*numa_node);
      } else {
        unbind_this_thread();
      }
      return work();
    });
  }

 private:
  struct OpenPort {
    std::unique_ptr<RdmaDevice> adapter;
    std::string why_closed = "it is not a rail port";
    std::unique_ptr<PortCounters> counters;
    std::optional<GidEntry> chosen_gid;
    cpu_set_t cpus{};  // where its threads run
  };
  struct KeptBuffer {
    std::mutex mutex;  // the receiving ends of an incast share one
    std::unique_ptr<FlowBuffer> buffer;
    std::size_t asked_bytes = 0;
  };

  void share_out_locked_memory();
  /// Whether its buffers came out smaller than wanted.
  bool open_port(PortIndex index);
  void warn_if_short_of_cpus();
  void open_gpus(std::future<std::unique_ptr<CudaDriver>> driver);
  void open_gpu(GpuIndex index, const GpuIdentity& identity);
  std::string why_not_driven(const GpuInventory& gpu) const;
  std::unique_ptr<FlowBuffer> make_buffer(PortIndex port, std::optional<GpuIndex> gpu, std::size_t bytes);

  Hardware hardware_;
  ProbeSettings settings_;
  NodeInventory inventory_;
  std::size_t largest_host_buffer_bytes_ = SIZE_MAX;
  std::optional<NumaBinder> binder_;
  std::vector<OpenPort> ports_;
  std::unique_ptr<CudaDriver> cuda_;
  std::vector<std::unique_ptr<CudaGpu>> gpus_;
  std::mutex mutex_;  // over `chosen_gid` and the shape of `buffers_`
  std::map<std::tuple<PortIndex, std::optional<GpuIndex>, FlowRole>, KeptBuffer> buffers_;
};

}  // namespace fabric_probe
