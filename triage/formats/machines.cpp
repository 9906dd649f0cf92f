#include <array>

#include "triage/formats/line_format.hpp"

namespace fabric_probe::logs::rows {
namespace {
namespace machines {

using enum EventKind;
using enum Field;
constexpr FieldPlace mlx5_address{"mlx5_core ", pci, true};
constexpr FieldPlace amd_address{"amdgpu ", pci, true};
constexpr FormatDetails of_mlx5{.needs = "mlx5_core ", .fields = {mlx5_address}};

constexpr auto formats = std::to_array<LineFormat>({
    // GPU memory
    nccl(gpu_memory_full, "Failed to CUDA calloc", "NCCL WARN Failed to CUDA calloc 6291456 bytes"),
    nccl(gpu_memory_full, "Failed to CUDA malloc", "NCCL WARN Failed to CUDA malloc 6291456 bytes"),
    nccl(gpu_memory_full, "'out of memory'", "NCCL WARN Cuda failure 2 'out of memory'"),
    failure(gpu_memory_full, "CUDA out of memory", "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"),
    failure(gpu_memory_full, "HIP out of memory", "RuntimeError: HIP out of memory. Tried to allocate 2.00 GiB"),
    failure(gpu_memory_full, "error: out of memory", "RuntimeError: CUDA error: out of memory"),
    failure(gpu_memory_full, "OutOfMemoryError: ", "torch.OutOfMemoryError: Allocation on device"),
    failure(gpu_memory_full, "RESOURCE_EXHAUSTED: Out of memory",
            "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes."),

    // NVIDIA GPUs, NVSwitch and the fabric manager
    failure(xid, "NVRM: Xid", "NVRM: Xid (PCI:0000:cb:00): 79, pid=1"),
    failure(gpu_hardware_error, "fallen off the bus", "NVRM: GPU 0000:cb:00.0: GPU has fallen off the bus.",
            {.meaning = "it fell off the bus", .fields = {{"GPU at ", pci, true}, {"NVRM: GPU ", pci, true}}}),
    failure(gpu_hardware_error, "RmInitAdapter failed",
            "NVRM: GPU 0000:cb:00.0: RmInitAdapter failed! (0x62:0x40:1860)",
            {.meaning = "the driver could not start it", .fields = {{"NVRM: GPU ", pci, true}}}),
    failure(gpu_hardware_error, "SXid (PCI",
            "nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30 LTSSM Fault Up",
            {.needs = ", Fatal", .meaning = "a fatal NVSwitch error", .fields = {{"PCI:", pci}}}),
    failure(gpu_hardware_error, "detected NVSwitch fatal error",
            "[ERROR] [tid 9] detected NVSwitch fatal error 20034 on fid 0", {.meaning = "a fatal NVSwitch error"}),
    failure(gpu_hardware_error, "uncorrectable ECC error",
            "RuntimeError: CUDA error: uncorrectable ECC error encountered", {.meaning = "an uncorrectable ECC error"}),
    failure(gpu_hardware_error, "uncorrectable NVLink error",
            "CUDA error: uncorrectable NVLink error detected during the execution",
            {.meaning = "an uncorrectable NVLink error"}),
    nccl(fabric_manager_error, "Failed to bind NVLink SHARP",
         "Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152 : CUDA error 401"),
    nccl(fabric_manager_error, "transport/nvls.cc", "transport/nvls.cc:244 NCCL WARN Cuda failure 1 'invalid argument'",
         {.needs = "Cuda failure"}),
    nccl(fabric_manager_error, "system not yet initialized", "NCCL WARN Cuda failure 802 'system not yet initialized'"),
    failure(fabric_manager_error, "CUDA_ERROR_SYSTEM_NOT_READY", "cuInit: CUDA_ERROR_SYSTEM_NOT_READY"),
    failure(fabric_manager_error, "Failed to start NVIDIA fabric manager",
            "systemd[1]: Failed to start NVIDIA fabric manager service."),
    failure(fabric_manager_error, "failed to find the GPU handle",
            "[ERROR] [tid 9] failed to find the GPU handle 1 in the multicast team request setup 2."),
    failure(gpu_program_error, "unspecified launch failure", "RuntimeError: CUDA error: unspecified launch failure"),
    failure(gpu_program_error, "illegal memory access was",
            "RuntimeError: CUDA error: an illegal memory access was encountered"),
    failure(gpu_program_error, "illegal instruction was",
            "RuntimeError: CUDA error: an illegal instruction was encountered"),
    failure(gpu_program_error, "device-side assert triggered",
            "RuntimeError: CUDA error: device-side assert triggered"),
    nccl(job_error, "Cuda failure ", "NCCL WARN Cuda failure 1 'invalid argument'"),

    // AMD GPUs
    harmless(" 0 uncorrectable hardware errors",
             "[ 900.000000] amdgpu 0000:c3:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block"),
    failure(gpu_hardware_error, "uncorrectable hardware error",
            "amdgpu 0000:c3:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block",
            {.needs = "amdgpu", .meaning = "an uncorrectable hardware error", .fields = {amd_address}}),
    failure(gpu_hardware_error, "GPU reset begin", "amdgpu 0000:c3:00.0: amdgpu: GPU reset begin!",
            {.meaning = "the driver reset it", .fields = {amd_address}}),
    failure(gpu_hardware_error, " timeout, signaled seq",
            "amdgpu 0000:c3:00.0: amdgpu: ring sdma0 timeout, signaled seq=7, emitted seq=9",
            {.meaning = "a ring timed out", .fields = {amd_address}}),
    failure(gpu_hardware_error, "HW Exception by GPU",
            "HW Exception by GPU node-2 (Agent handle: 0x5d) reason :GPU Hang", {.meaning = "a hardware exception"}),
    failure(gpu_hardware_error, "ECC failure",
            "Memory access fault by GPU node-1 on address (nil). Reason: DRAM ECC failure.",
            {.needs = "by GPU", .meaning = "an ECC error"}),
    failure(gpu_program_error, "Memory access fault by GPU",
            "Memory access fault by GPU node-2 (Agent handle: 0x55) on address 0x7f. Reason: Unknown.",
            {.meaning = "a memory access fault"}),
    failure(gpu_program_error, "page fault (src_id",
            "amdgpu 0000:c3:00.0: amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3)",
            {.meaning = "a page fault", .fields = {amd_address}}),
    failure(gpu_program_error, "aborting with error : HSA_",
            "Queue 0x7f aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"),

    // Host memory and storage
    failure(host_memory_full, "of memory: Kill", "Out of memory: Killed process 57 (python)"),
    failure(host_memory_full, "syncing: Out of memory",
            "Kernel panic - not syncing: Out of memory and no killable processes"),
    failure(host_memory_full, "deadlocked on memory", "Kernel panic - not syncing: System is deadlocked on memory"),
    failure(host_memory_full, "invoked oom-killer", "python invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL)"),
    failure(host_memory_full, "oom-kill:constraint", "oom-kill:constraint=CONSTRAINT_MEMCG,task=python"),
    nccl(shared_memory_full, "failed to extend /dev/shm",
         "NCCL WARN Error: failed to extend /dev/shm/nccl-a1 to 9637892 bytes"),
    nccl(shared_memory_full, "while creating shared memory segment",
         "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-a1 (size 9637888)"),
    nccl(shared_memory_full, "posix_fallocate failed",
         "NCCL WARN Call to posix_fallocate failed : No space left on device", {.needs = "NCCL WARN"}),
    failure(shared_memory_full, "insufficient shared memory",
            "ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory "
            "(shm)."),
    failure(shared_memory_full, "workers are out of shared memory",
            "It is possible that dataloader's workers are out of shared memory."),
    at_error(shared_memory_full, "No space left on device",
             "RuntimeError: unable to write to file </torch_1_2>: No space left on device (28)", {.needs = "</torch_"}),
    at_error(shared_memory_full, "No space left on device", "OSError: [Errno 28] No space left on device: '/dev/shm/x'",
             {.needs = "/dev/shm"}),
    at_error(disk_full, "No space left on device", "OSError: [Errno 28] No space left on device"),
    at_error(disk_full, "Disk quota exceeded", "OSError: [Errno 122] Disk quota exceeded"),
    failure(storage_hung, " not responding", "nfs: server files1 not responding, still trying",
            {.needs = "nfs: server ", .meaning = "an NFS server did not respond"}),
    failure(storage_hung, " was lost; in progress operations",
            "Lustre: fs-OST0001-osc: Connection to fs-OST0001 (at 192.0.2.9@o2ib) was lost; in progress operations "
            "using this service will wait",
            {.meaning = "the connection to a Lustre server was lost"}),
    at_error(storage_failed, "Stale file handle", "OSError: [Errno 116] Stale file handle"),
    at_error(storage_failed, "[Errno 5] Input/output error", "OSError: [Errno 5] Input/output error: '/data/shard-7'"),
    failure(storage_failed, "I/O error, dev ", "blk_update_request: I/O error, dev nvme0n1, sector 2048",
            {.needs = "dev nvme"}),
    failure(storage_failed, "Remounting filesystem read-only", "EXT4-fs (nvme0n1p1): Remounting filesystem read-only"),

    // The kernel
    failure(kernel_crash, "Kernel panic - ", "Kernel panic - not syncing: Fatal exception"),
    failure(kernel_crash, "BUG: unable to handle", "BUG: unable to handle page fault for address: ffff8880"),
    failure(kernel_crash, "BUG: kernel NULL", "BUG: kernel NULL pointer dereference, address: 0000000000000008"),
    failure(kernel_crash, "Unable to handle kernel",
            "Unable to handle kernel paging request at virtual address ffff8000"),
    failure(kernel_crash, "general protection fault",
            "general protection fault, probably for non-canonical address 0xdead"),
    failure(kernel_crash, "kernel BUG at", "kernel BUG at mm/slub.c:379!"),
    failure(kernel_crash, "Internal error: Oops", "Internal error: Oops: 96000004 [#1] SMP"),
    failure(kernel_crash, "Oops: 000", "Oops: 0002 [#1] SMP NOPTI"),
    failure(kernel_lockup, "BUG: soft lockup", "watchdog: BUG: soft lockup - CPU#3 stuck for 23s!"),
    failure(kernel_lockup, "hard LOCKUP", "NMI watchdog: Watchdog detected hard LOCKUP on cpu 3"),
    failure(kernel_lockup, "detected stall", "rcu: INFO: rcu_sched self-detected stall on CPU", {.needs = "rcu"}),
    failure(hung_task, "blocked for more than ", "INFO: task python:51 blocked for more than 120 seconds."),

    // PCIe, processors and memory
    failure(pcie_corrected, "PCIe Bus Error: severity=",
            "mlx5_core 0000:3b:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer"),
    failure(pcie_corrected, " error received: ", "pcieport 0000:3a:00.0: AER: Corrected error received: 0000:3b:00.0",
            {.needs = "AER:"}),
    failure(pcie_corrected, " error message received from ",
            "pcieport 0000:3a:00.0: AER: Correctable error message received from 0000:3b:00.0", {.needs = "AER:"}),
    failure(pcie_corrected, "}[Hardware Error]: ", "{1}[Hardware Error]:   device_id: 0000:3b:00.0"),
    failure(hardware_error, "[Hardware Error]: ", "mce: [Hardware Error]: Machine check events logged"),
    failure(hardware_error, " UE memory ", "EDAC MC0: 1 UE memory read error on CPU_SrcID#0_MC#0_Chan#1_DIMM#0"),
    failure(hardware_error, "Memory failure: 0x",
            "Memory failure: 0x1a2b: recovery action for dirty LRU page: Recovered"),
    failure(hardware_error, "pciehp: Slot(", "pcieport 0000:3a:00.0: pciehp: Slot(3): Link Down",
            {.needs = "Link Down"}),
    failure(hardware_error, "IO_PAGE_FAULT",
            "mlx5_core 0000:3b:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0011 address=0x7f]"),
    failure(hardware_error, "[fault reason ",
            "DMAR: [DMA Write NO_PASID] Request device [3b:00.0] fault addr 0x7f [fault reason 0x05]"),

    // Adapters and their ports
    failure(module_error, "Port module event[error]",
            "mlx5_core 0000:3b:00.0: Port module event[error]: module 0, Cable error, High Temperature",
            {.fields = {mlx5_address, {"Cable error, ", reason}}}),
    failure(overheating, "High temperature",
            "mlx5_core 0000:3b:00.0: temp_warn:170:(pid 0): High temperature on sensors with bit set 0 1", of_mlx5),
    failure(slot_power_low, "insufficient power on the PCIe slot",
            "mlx5_core 0000:3b:00.0: mlx5_pcie_event:301:(pid 9): Detected insufficient power on the PCIe slot (27W).",
            of_mlx5),
    failure(adapter_failed, "Fatal error ", "mlx5_core 0000:3b:00.0: poll_health:819:(pid 0): Fatal error 1 detected",
            of_mlx5),
    failure(adapter_failed, "health compromised",
            "mlx5_core 0000:3b:00.0: poll_health:801:(pid 0): device's health compromised - reached miss count",
            of_mlx5),
    failure(adapter_failed, "Health issue observed",
            "mlx5_core 0000:3b:00.0: print_health_info:431:(pid 0): Health issue observed, firmware internal error",
            of_mlx5),
    failure(adapter_failed, "Will cause a leak of a command",
            "mlx5_core 0000:3b:00.0: wait_func:1137:(pid 9): CREATE_MKEY(0x200) timeout. Will cause a leak of a "
            "command resource",
            of_mlx5),
    failure(adapter_failed, "failed with error", "mlx5_core: probe of 0000:3b:00.0 failed with error -110",
            {.needs = "mlx5_core: probe of ", .fields = {{"probe of ", pci, true}}}),
    failure(port_down, ": Link down", "mlx5_core 0000:3b:00.0 ens1: Link down"),
    failure(port_down, " Link DOWN", "mlx5_core 0000:3b:00.0 mlx5_2: Port: 1 Link DOWN"),
    failure(port_down, " Link Down", "ionic 0000:3b:00.0 ens1: Link Down"),
    failure(port_down, "NIC Link is Down", "bnxt_en 0000:3b:00.0 ens1: NIC Link is Down"),
    failure(port_down, "ost carrier", "systemd-networkd[5]: ib0: Lost carrier"),
    failure(port_down, "Cable unplugged", "mlx5_core 0000:3b:00.0: Port module event: module 0, Cable unplugged"),
    failure(port_up, ": Link up", "mlx5_core 0000:3b:00.0 ens1: Link up"),
    failure(port_up, " Link ACTIVE", "mlx5_core 0000:3b:00.0 mlx5_2: Port: 1 Link ACTIVE"),
    failure(port_up, "NIC Link is Up", "bnxt_en 0000:3b:00.0 ens1: NIC Link is Up, 400000 Mbps"),
    failure(port_up, "ained carrier", "systemd-networkd[5]: ib0: Gained carrier"),
});

}  // namespace machines
}  // namespace

std::span<const LineFormat> of_machines() {
  return machines::formats;
}

}  // namespace fabric_probe::logs::rows
