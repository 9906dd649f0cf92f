#include "triage/phrases.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

namespace fabric_probe::logs {
namespace {

constexpr Phrase failure_phrase(std::string_view text, Sign sign) {
  return {text, Topic::failure, sign};
}

constexpr Phrase nccl_phrase(std::string_view text, Sign sign) {
  return {text, Topic::nccl_failure, sign};
}

// Where a line holds several, the earliest here wins.
constexpr auto known_phrases = std::to_array<Phrase>({
    // NCCL, its plugins and the verbs libraries
    nccl_phrase("Got completion ", Sign::completion_error),
    failure_phrase("RLIMIT_MEMLOCK is", Sign::memlock_limit),
    failure_phrase("set max locked memory", Sign::registration_failed),
    nccl_phrase("Call to ibv_reg_", Sign::registration_failed),
    nccl_phrase("Call to ibv_create_cq", Sign::registration_failed),
    nccl_phrase("Call to ibv_create_qp", Sign::qp_creation_failed),
    nccl_phrase("Call to ibv_modify_qp", Sign::qp_connection_failed),
    nccl_phrase("incompatible devices: [", Sign::mixed_link_layers),
    nccl_phrase("incompatible with the local [", Sign::mixed_link_layers),
    nccl_phrase("different link_layer", Sign::mixed_link_layers),
    nccl_phrase(": port error", Sign::port_down),
    nccl_phrase(": port active", Sign::port_up),
    nccl_phrase("async fatal event", Sign::job_error),
    nccl_phrase("completed with error", Sign::job_error),
    nccl_phrase("socketStartConnect", Sign::connect_failed),
    nccl_phrase("socketPollConnect", Sign::connect_failed),
    nccl_phrase("WARN Connect to ", Sign::connect_failed),
    nccl_phrase("Net : Connect to ", Sign::connect_failed),
    nccl_phrase("Call to connect ", Sign::connect_failed),
    nccl_phrase("no socket interface found", Sign::no_interface),
    nccl_phrase("closed by remote peer", Sign::peer_closed),
    nccl_phrase("Call to recv ", Sign::peer_closed),
    nccl_phrase("Call to send to ", Sign::peer_closed),
    // CUDA, through PyTorch or NCCL
    nccl_phrase("Failed to CUDA calloc", Sign::gpu_memory_full),
    nccl_phrase("Failed to CUDA malloc", Sign::gpu_memory_full),
    nccl_phrase("'out of memory'", Sign::gpu_memory_full),
    failure_phrase("CUDA out of memory", Sign::gpu_memory_full),
    failure_phrase("HIP out of memory", Sign::gpu_memory_full),
    failure_phrase("error: out of memory", Sign::gpu_memory_full),
    failure_phrase("OutOfMemoryError: ", Sign::gpu_memory_full),
    failure_phrase("NVRM: Xid", Sign::xid),
    failure_phrase("fallen off the bus", Sign::gpu_hardware_error),
    failure_phrase("SXid (PCI", Sign::gpu_hardware_error),
    failure_phrase("uncorrectable ECC error", Sign::gpu_hardware_error),
    failure_phrase("uncorrectable NVLink error", Sign::gpu_hardware_error),
    failure_phrase("unspecified launch failure", Sign::gpu_program_error),
    failure_phrase("illegal memory access was", Sign::gpu_program_error),
    failure_phrase("illegal instruction was", Sign::gpu_program_error),
    failure_phrase("device-side assert triggered", Sign::gpu_program_error),
    nccl_phrase("Cuda failure ", Sign::job_error),
    // The kernel
    failure_phrase("of memory: Kill", Sign::host_memory_full),
    failure_phrase("syncing: Out of memory", Sign::host_memory_full),
    failure_phrase("deadlocked on memory", Sign::host_memory_full),
    failure_phrase("invoked oom-killer", Sign::host_memory_full),
    failure_phrase("oom-kill:constraint", Sign::host_memory_full),
    failure_phrase("Kernel panic - ", Sign::kernel_crash),
    failure_phrase("BUG: unable to handle", Sign::kernel_crash),
    failure_phrase("BUG: kernel NULL", Sign::kernel_crash),
    failure_phrase("Unable to handle kernel", Sign::kernel_crash),
    failure_phrase("general protection fault", Sign::kernel_crash),
    failure_phrase("kernel BUG at", Sign::kernel_crash),
    failure_phrase("Internal error: Oops", Sign::kernel_crash),
    failure_phrase("Oops: 000", Sign::kernel_crash),
    failure_phrase("BUG: soft lockup", Sign::kernel_lockup),
    failure_phrase("hard LOCKUP", Sign::kernel_lockup),
    failure_phrase("PCIe Bus Error: severity=", Sign::pcie_corrected),
    failure_phrase(" error received: ", Sign::pcie_corrected),
    failure_phrase(" error message received from ", Sign::pcie_corrected),
    failure_phrase("[Hardware Error]: ", Sign::pcie_corrected),
    failure_phrase("poll_health:", Sign::adapter_failed),
    failure_phrase(": Link down", Sign::port_down),
    failure_phrase(" Link DOWN", Sign::port_down),
    failure_phrase(" Link Down", Sign::port_down),
    failure_phrase("NIC Link is Down", Sign::port_down),
    failure_phrase("ost carrier", Sign::port_down),
    failure_phrase("Cable unplugged", Sign::port_down),
    failure_phrase(": Link up", Sign::port_up),
    failure_phrase(" Link ACTIVE", Sign::port_up),
    failure_phrase("NIC Link is Up", Sign::port_up),
    failure_phrase("ained carrier", Sign::port_up),
    // PyTorch
    failure_phrase("collective operation timeout", Sign::timeout),
    failure_phrase("Timeout at NCCL work", Sign::timeout),
    failure_phrase("watchdog got stuck", Sign::timeout),
    failure_phrase("Heartbeat monitor timed out", Sign::timeout),
    failure_phrase("failed to pass monitoredBarrier", Sign::timeout),
    failure_phrase("Timed out waiting ", Sign::timeout),
    failure_phrase("DistStoreError: ", Sign::timeout),
    failure_phrase("Error: Socket Timeout", Sign::timeout),
    failure_phrase("RendezvousTimeoutError", Sign::timeout),
    failure_phrase("client socket has timed out", Sign::connect_failed),
    failure_phrase("connect to any network address", Sign::connect_failed),
    failure_phrase("connectFullMesh failed", Sign::connect_failed),
    failure_phrase("Connection closed by peer", Sign::peer_closed),
    failure_phrase("can't allocate memory: you tried", Sign::host_memory_full),
    failure_phrase("DistBackendError", Sign::job_error),
    failure_phrase("DistNetworkError", Sign::job_error),
    failure_phrase("RendezvousConnectionError", Sign::job_error),
    failure_phrase("NCCL error", Sign::job_error),
    failure_phrase("NCCL Error ", Sign::job_error),
    failure_phrase("ncclRemoteError", Sign::job_error),
    failure_phrase("ncclSystemError", Sign::job_error),
    failure_phrase("ncclInternalError", Sign::job_error),
    failure_phrase("ncclUnhandledCudaError", Sign::job_error),
    failure_phrase("NCCL communicator was aborted", Sign::job_error),
    failure_phrase("NCCL operations have failed", Sign::job_error),
    failure_phrase("detected by watchdog", Sign::job_error),
    failure_phrase("Test NCCL failure", Sign::job_error),
    failure_phrase("NCCL timeout", Sign::timeout),
    failure_phrase("Traceback (most recent", Sign::traceback),
    // Launchers
    failure_phrase("oom-kill event", Sign::host_memory_full),
    failure_phrase("oom_kill event", Sign::host_memory_full),
    failure_phrase(": Out Of Memory", Sign::host_memory_full),
    failure_phrase("OOMKilled", Sign::host_memory_full),
    failure_phrase("Node failure on ", Sign::node_failure),
    failure_phrase("DUE TO NODE FAILURE", Sign::node_failure),
    failure_phrase("CANCELLED AT ", Sign::cancelled),
    failure_phrase("srun: error: ", Sign::process_failed),
    failure_phrase("failed (exitcode: ", Sign::process_failed),
    failure_phrase("exitcode  : ", Sign::process_failed),
    failure_phrase(" exited on signal ", Sign::process_failed),
    failure_phrase("exited with non-zero status", Sign::process_failed),
    failure_phrase("exits with return code", Sign::process_failed),
    failure_phrase("ChildFailedError", Sign::process_failed),
    // No failure
    {"NCCL WARN", Topic::nccl_warning},
    {"NCCL INFO", Topic::nccl_info},
    {"Group  0 Pid ", Topic::benchmark_rank},
    {"host      : ", Topic::report_host},
    {"rank      : ", Topic::report_rank},
    {"Linux version ", Topic::kernel_version},
    {"System is rebooting", Topic::shutdown},
    {"System is powering down", Topic::shutdown},
    {"Reached target Shutdown", Topic::shutdown},
    {"Reached target shutdown", Topic::shutdown},
    {"mlx5_core ", Topic::adapter_message},
    {" kernel: ", Topic::system_log},
    {" systemd[1]", Topic::system_log},
    {"NCCL version ", Topic::job_log},
    {"ProcessGroupNCCL", Topic::job_log},
});

// A phrase this long covers a whole gram at some multiple of the stride, wherever it starts.
constexpr std::size_t shortest_phrase = 9;
constexpr std::size_t gram_bytes = sizeof(std::uint32_t);
constexpr std::size_t gram_stride = shortest_phrase - gram_bytes + 1;
constexpr int gram_hash_bits = 15;
static_assert(std::ranges::all_of(known_phrases,
                                  [](const Phrase& phrase) { return phrase.text.size() >= shortest_phrase; }));

std::uint32_t gram_hash(const char* text) {
  std::uint32_t gram = 0;
  std::memcpy(&gram, text, gram_bytes);
  return (gram * 0x9e3779b1U) >> (32 - gram_hash_bits);
}

struct GramPlace {
  const Phrase* phrase = nullptr;
  std::size_t offset = 0;
  std::uint16_t next = 0;  // with the same hash; 0 ends the list
};

struct GramIndex {
  std::vector<std::uint16_t> first = std::vector<std::uint16_t>(std::size_t{1} << gram_hash_bits);
  std::vector<GramPlace> places{1};
};

GramIndex index_grams() {
  GramIndex index;
  for (const Phrase& phrase : known_phrases) {
    for (std::size_t offset = 0; offset < gram_stride; ++offset) {
      std::uint16_t& first = index.first[gram_hash(&phrase.text[offset])];
      index.places.push_back({&phrase, offset, first});
      first = static_cast<std::uint16_t>(index.places.size() - 1);
    }
  }
  return index;
}

}  // namespace

PhraseMatch match_phrases(std::string_view line) {
  static const GramIndex index = index_grams();
  PhraseMatch match;
  for (std::size_t probe = 0; probe + gram_bytes <= line.size(); probe += gram_stride) {
    for (std::uint16_t entry = index.first[gram_hash(&line[probe])]; entry != 0; entry = index.places[entry].next) {
      const auto& [phrase, offset, next] = index.places[entry];
      const std::size_t at = probe - offset;
      if (offset > probe || line[at] != phrase->text[0] || !line.substr(at).starts_with(phrase->text)) {
        continue;
      }
      if (phrase->topic == Topic::nccl_info || phrase->topic == Topic::nccl_warning) {
        if (match.nccl_at) {
          match.next_nccl_at = at;
          return match;
        }
        match.nccl_at = at;
      }
      if (match.phrase == nullptr || phrase < match.phrase) {
        match.phrase = phrase;
        match.at = at;
      }
    }
  }
  return match;
}

}  // namespace fabric_probe::logs
