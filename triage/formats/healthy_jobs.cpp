#include <array>

#include "triage/formats/line_format.hpp"

namespace fabric_probe::logs::rows {
namespace {
namespace healthy_jobs {

constexpr auto formats = std::to_array<LineFormat>({
    // NCCL and RCCL look for what is optional, and pass on events that need no action.
    harmless("Failed to open lib", "n1:57:59 [0] NCCL WARN Failed to open libibverbs.so[.1]"),
    harmless("Unable to open device", "n1:57:59 [0] NCCL WARN NET/IB : Unable to open device mlx5_9"),
    harmless("ibv_open_device failed", "n1:57:59 [0] NCCL WARN Call to ibv_open_device failed"),
    harmless("Could not find real path", "n1:57:59 [0] NCCL WARN Could not find real path of /sys/class/pci_bus/ff"),
    harmless("aws-ofi-nccl initialization failed", "n1:57:59 [0] NCCL WARN NET/OFI aws-ofi-nccl initialization failed"),
    harmless("NET/OFI Failed to initialize", "n1:57:59 [0] NCCL WARN NET/OFI Failed to initialize sendrecv protocol"),
    harmless("non-fatal async event",
             "n1:57:59 [0] NCCL WARN NET/IB : mlx5_0:1 Got non-fatal async event: SM change(13)"),
    harmless("client reregistration",
             "n1:57:59 [0] NCCL WARN NET/IB : mlx5_0:1 Got async error event: client reregistration"),
    harmless("event: GID table change",
             "n1:57:59 [0] NCCL WARN NET/IB : mlx5_0:1 Got async error event: GID table change"),
    harmless("communication established",
             "n1:57:59 [0] NCCL WARN NET/IB : mlx5_0:1 Got async error event: communication established"),
    harmless("from kernel command line",
             "n1:57:59 [0] NCCL WARN Missing \"iommu=pt\" from kernel command line which can lead to system "
             "instablity or hang!"),
    // Frameworks and their surroundings
    harmless("Attempting to register factory",
             "E0000 00:00:17.1 9 cuda_dnn.cc:8310] Unable to register cuDNN factory: Attempting to register factory "
             "for plugin cuDNN"),
    harmless("slow_operation_alarm",
             "2026-06-26 06:14:00.1: E external/xla/xla/service/slow_operation_alarm.cc:65] Constant folding is "
             "taking > 1s"),
    harmless("not a git repository", "fatal: not a git repository (or any of the parent directories): .git"),
    harmless("detected dubious ownership", "fatal: detected dubious ownership in repository at '/src'"),
    harmless("pip's dependency resolver",
             "ERROR: pip's dependency resolver does not currently take into account all the packages"),
    harmless("cannot be preloaded", "ERROR: ld.so: object 'libx.so' from LD_PRELOAD cannot be preloaded: ignored."),
    harmless("collect2: error: ld returned",
             "collect2: error: ld returned 1 exit status"),  // DeepSpeed's test for libaio
    harmless("_lock_pthread.c", "[n1:04100] PMIX ERROR: ERROR in file gds_ds12_lock_pthread.c at line 168",
             {.needs = "gds_ds"}),  // PMIx falls back to another store
    harmless("got signal: 15", "SignalException: Process 57 got signal: 15"),
    about(Topic::ignored_exception, "Exception ignored ", "Exception ignored in: <function Pool.__del__ at 0x7f>"),
    // The kernel
    harmless(
        "ACCESS_REG(0x805)",
        "[ 900.000000] mlx5_core 0000:3b:00.0: mlx5_cmd_out_err:838:(pid 9): ACCESS_REG(0x805) op_mod(0x1) failed"),
    harmless("Direct firmware load",
             "[ 900.000000] platform regulatory.0: Direct firmware load for regulatory.db failed with error -2"),
    harmless(" error status/mask=",
             "[ 900.000000] mlx5_core 0000:3b:00.0:   device [15b3:1021] error status/mask=00000001/00002000"),
    harmless("Error of this Agent",
             "[ 900.000000] mlx5_core 0000:3b:00.0: AER:   Error of this Agent is reported first"),
    harmless("ACPI Error: ", "[ 900.000000] ACPI Error: No handler for Region [SYSI] [IPMI]"),
    harmless("ACPI BIOS Error", "[ 900.000000] ACPI BIOS Error (bug): Could not resolve symbol"),
    harmless(" apparmor=\"", "[ 900.000000] audit: type=1400 apparmor=\"DENIED\" operation=\"mount\" error=-13"),
    harmless("errors=remount-ro", "[ 900.000000] EXT4-fs (sda1): re-mounted. Opts: errors=remount-ro"),
    failure(EventKind::warning, " CE memory ", "EDAC MC0: 1 CE memory read error on CPU_SrcID#0_MC#0_Chan#1_DIMM#0"),
    failure(EventKind::warning, " correctable hardware errors",
            "amdgpu 0000:c3:00.0: amdgpu: 1 correctable hardware errors detected in umc block"),
    failure(EventKind::warning, "SXid (PCI",
            "nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error"),

    // What describes the job or a machine
    about(Topic::nccl_warning, "NCCL WARN", "n1:57:59 [0] NCCL WARN NET/IB : mlx5_0:1 GID table changed"),
    about(Topic::provisional_error,
          "WARN: Function: ", "WARN: Function: create Line: 459: NET/OFI Couldn't open AV. RC: -22"),
    about(Topic::nccl_info, "NCCL INFO", "n1:57:59 [0] NCCL INFO cudaDriverVersion 12040"),
    about(Topic::progress, "Avg bus bandwidth", "# Avg bus bandwidth    : 45.1"),
    about(Topic::program_exit, "process group has NOT been destroyed",
          "[W626 06:14:00.1 a.cpp:1] Warning: WARNING: process group has NOT been destroyed"),
    about(Topic::program_exit, "was not called before program exit",
          "[W626 06:14:00.1 a.cpp:1] Warning: WARNING: destroy_process_group() was not called before program exit"),
    about(Topic::benchmark_rank, "Group  0 Pid ",
          "#  Rank  0 Group  0 Pid     57 on         n1 device  0 [0x07] NVIDIA H100"),
    about(Topic::report_host, "host      : ", "  host      : n1"),
    about(Topic::report_rank, "rank      : ", "  rank      : 3 (local_rank: 3)"),
    about(Topic::kernel_version, "Linux version ", "Linux version 6.8.0-31-generic"),
    about(Topic::shutdown, "System is rebooting", "systemd-logind[9]: System is rebooting."),
    about(Topic::shutdown, "System is powering down", "systemd-logind[9]: System is powering down."),
    about(Topic::shutdown, "Reached target Shutdown", "systemd[1]: Reached target Shutdown."),
    about(Topic::shutdown, "Reached target shutdown", "systemd[1]: Reached target shutdown.target - System Shutdown."),
    about(Topic::adapter_message, "mlx5_core ", "mlx5_core 0000:3b:00.0: firmware version: 28.39.1002"),
    about(Topic::system_log,
          " kernel: ", "Jun 26 06:14:00 n1 kernel: IPv6: ADDRCONF(NETDEV_CHANGE): ib0: link becomes ready"),
    about(Topic::system_log, " systemd[1]", "Jun 26 06:14:00 n1 systemd[1]: Started Session 4 of User root."),
    about(Topic::job_log, "NCCL version ", "NCCL version 2.27.3+cuda12.9"),
    about(Topic::job_log, "RCCL version ", "RCCL version 2.20.5+hip6.2"),
    about(Topic::job_log, "ProcessGroupNCCL",
          "[I626 06:14:00.1 ProcessGroupNCCL.cpp:905] [PG 0 Rank 0] initialization options"),
    about(Topic::job_log, "torch.distributed",
          "INFO:torch.distributed.distributed_c10d:Added key: store_based_barrier_key:1"),
    about(Topic::job_log, "# nThread ", "# nThread 1 nGpus 1 minBytes 8 maxBytes 1024"),
    about(Topic::job_log, "UCX  WARN",
          "[1700000000.1] [n1:41 :0] parser.c:2036 UCX  WARN  unused environment variable: UCX_DIR"),
    about(Topic::job_log, "UCX  INFO", "[1700000000.1] [n1:41 :0] ucp_context.c:2137 UCX  INFO  Version 1.16.0"),
    about(Topic::job_log, "NVSHMEM INFO",
          "n1:57:57 [0] NVSHMEM INFO PE distribution has been identified as NVSHMEMI_PE_DIST_BLOCK"),
    // libfabric has no level above warn. Its core warns of every optional part that it looked for.
    about(Topic::job_log, "libfabric:",
          "libfabric:57:1700000000::core:core:ofi_hmem_init():9<warn> Failed to load cuda", {.needs = ":core:"}),
    about(Topic::provisional_error, "libfabric:", "libfabric:57:1700000000::efa:cq:poll():9<warn> cannot post a buffer",
          {.needs = "<warn>"}),
    about(Topic::job_log, "libfabric:", "libfabric:57:1700000000::efa:domain:open():9<info> Using device 0"),
    about(Topic::job_log, "#iterations ", " #bytes     #iterations    BW peak[Gb/sec]"),
    about(Topic::job_log, "transfer_engine",
          "I0626 06:14:00.1 57 transfer_engine.cpp:486] Metrics reporting is disabled"),
    about(Topic::job_log, "nixl_agent", "I0626 06:14:00.1 57 nixl_agent.cpp:120] NIXL ETCD is disabled"),
    about(Topic::job_log, "coordination_service",
          "I0626 06:14:00.1 57 coordination_service_agent.cc:303] Coordination agent has successfully connected."),
});

}  // namespace healthy_jobs
}  // namespace

std::span<const LineFormat> of_healthy_jobs() {
  return healthy_jobs::formats;
}

}  // namespace fabric_probe::logs::rows
