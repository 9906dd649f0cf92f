#include <array>

#include "triage/formats/line_format.hpp"

namespace fabric_probe::logs::rows {
namespace {
namespace frameworks {

using enum EventKind;
using enum Field;

constexpr auto formats = std::to_array<LineFormat>({
    // PyTorch's flight recorder and its other reports of who did not join
    failure(rank_missing, "missing ranks: {", "missing ranks: {2, 3}", {.fields = {{"{", ranks}}}),
    failure(rank_missing, "Missing ranks are {", "Not all ranks joining collective for group 0 Missing ranks are {2}",
            {.fields = {{"{", ranks}}}),
    failure(rank_missing, "but didn't join collective", "[2, 3] finished collective #5, but didn't join collective #6",
            {.fields = {{"[", ranks, true}}}),
    failure(rank_missing, "failed to pass monitoredBarrier",
            "[Rank 0]: Ranks 2, 3 failed to pass monitoredBarrier in 30000 ms",
            {.fields = {{": Ranks ", ranks, true}, {": Rank ", ranks, true}}}),
    failure(rank_missing, "Not all ranks joining collective", "Not all ranks joining collective, sequence number: 4"),
    failure(collective_mismatch, "Culprit rank ", "error msg: Culprit rank 1; Error type: SIZE_OR_SYNTAX_MISMATCH",
            {.fields = {{"rank ", ranks}}}),
    failure(collective_mismatch, "mismatch between collectives on ranks",
            "RuntimeError: Detected mismatch between collectives on ranks. Rank 1 is running collective",
            {.fields = {{"Rank ", ranks}}}),
    about(Topic::provisional_error, "waiting for remainder of ranks",  // Horovod
          "are waiting for remainder of ranks for more than 60 seconds, which will cause deadlock."),

    // JAX's coordination service
    failure(process_unresponsive, "(stopped sending heartbeats)",
            "UNAVAILABLE: The following tasks are unhealthy (stopped sending heartbeats): "
            "/job:jax_worker/replica:0/task:3",
            {.continues = true, .fields = {{"/task:", ranks}}}),
    failure(process_unresponsive, " heartbeat timeout. This",
            "Task /job:jax_worker/replica:0/task:3 heartbeat timeout. This indicates that the remote task has failed",
            {.fields = {{"/task:", ranks, true}}}),
    failure(timeout, "Barrier timed out", "DEADLINE_EXCEEDED: Barrier timed out. Id: PjRT_Client_Connect"),
    failure(job_error, "JAX distributed service detected fatal",
            "Terminating process because the JAX distributed service detected fatal errors."),
    about(Topic::provisional_error, "This thread has been waiting for",
          "This thread has been waiting for `initialize clique` for 10 seconds and may be stuck."),
    about(Topic::progress, "Thread is unstuck", "Thread is unstuck! Warning above was a false-positive."),
    continuation(process_unresponsive, "/replica:0/task:", "/job:jax_worker/replica:0/task:5",
                 {.fields = {{"/task:", ranks}}}),

    // PyTorch
    failure(timeout, "collective operation timeout",
            "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=808, OpType=ALLREDUCE)"),
    failure(timeout, "Timeout at NCCL work", "[Rank 1] Timeout at NCCL work: 808, last enqueued NCCL work: 809"),
    failure(timeout, "watchdog got stuck", "ProcessGroupNCCL's watchdog got stuck for 480 seconds"),
    failure(timeout, "Heartbeat monitor timed out", "[Rank 1] Heartbeat monitor timed out!"),
    failure(timeout, "Timed out waiting ", "Timed out waiting 1800000ms for recv operation to complete",
            {.needs = " operation to complete"}),
    failure(timeout,
            "DistStoreError: ", "torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients"),
    failure(timeout, "Error: Socket Timeout", "RuntimeError: Socket Timeout"),
    failure(
        warning, "failed to send a keep-alive heartbeat",
        "The node 'n1_57_0' has failed to send a keep-alive heartbeat due to an error of type RendezvousTimeoutError.",
        {.needs = "RendezvousTimeoutError"}),  // it sends another
    failure(timeout, "RendezvousTimeoutError", "torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError"),
    failure(connect_failed, "client socket has timed out",
            "The client socket has timed out after 60s while trying to connect to (n1, 29500)."),
    failure(connect_failed, "connect to any network address",
            "The client socket has failed to connect to any network address of (n1, 29500)."),
    failure(connect_failed, "connectFullMesh failed",
            "Gloo connectFullMesh failed with timed out connecting: remote=[192.0.2.2]:4"),
    failure(peer_closed, "Connection closed by peer",
            "RuntimeError: [pair.cc:534] Connection closed by peer [192.0.2.2]:4", {.fields = {{"peer ", peer}}}),
    failure(host_memory_full, "can't allocate memory: you tried",
            "DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
    about(Topic::stated_cause, "Last error:", "Last error:"),
    failure(network_error, "DistNetworkError", "torch.distributed.DistNetworkError: Connection reset by peer"),
    failure(network_error, "RendezvousConnectionError",
            "RendezvousConnectionError: The connection to the C10d store has failed."),
    failure(network_error, "ncclRemoteError", "ncclRemoteError: A call failed possibly due to a network error"),
    failure(network_error, "ncclSystemError", "ncclSystemError: System call (e.g. socket, malloc) failed"),
    failure(network_error, "remote process exited or there was a network",
            "NCCL error: remote process exited or there was a network error"),
    failure(job_error, "DistBackendError", "torch.distributed.DistBackendError: invalid usage"),
    failure(job_error, "NCCL error", "RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:1191, invalid usage"),
    failure(job_error, "NCCL Error ", "RuntimeError: NCCL Error 5: invalid usage"),
    failure(job_error, "ncclInternalError", "ncclInternalError: Internal check failed."),
    failure(job_error, "ncclUnhandledCudaError", "ncclUnhandledCudaError: Call to CUDA function failed."),
    failure(job_error, "NCCL communicator was aborted", "RuntimeError: NCCL communicator was aborted on rank 1."),
    failure(job_error, "NCCL operations have failed", "Some NCCL operations have failed or timed out."),
    failure(job_error, "detected by watchdog",
            "Exception (either an error or timeout) detected by watchdog at work: 808"),
    failure(job_error, "NCCL failure ", "n1: Test NCCL failure common.cu:958 'internal error'"),
    failure(job_error, "Test CUDA failure", "n1: Test CUDA failure common.cu:941 'invalid device ordinal'"),
    failure(timeout, "NCCL timeout", "RuntimeError: NCCL timeout in the backward pass"),
    failure(traceback, "Traceback (most recent", "[rank1]: Traceback (most recent call last):"),

    // Schedulers, Open MPI, Ray, torchrun and Kubernetes
    failure(host_memory_full, "oom-kill event", "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=1.0."),
    failure(host_memory_full, "oom_kill event", "slurmstepd: error: Detected 1 oom_kill event in StepId=1.0."),
    failure(host_memory_full, ": Out Of Memory", "srun: error: n2: task 3: Out Of Memory",
            {.fields = {{"error: ", host, true}}}),
    failure(host_memory_full, "OOMKilled", "    Reason:       OOMKilled"),
    failure(host_memory_full, "killed due to memory pressure",
            "1 Workers (tasks / actors) killed due to memory pressure"),
    failure(host_memory_full, "TERM_MEMLIMIT", "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit."),
    failure(host_memory_full, "PBS: job killed: ", "=>> PBS: job killed: mem 9kb exceeded limit 8kb",
            {.needs = "mem "}),
    failure(node_failure, "Node failure on ", "srun: error: Node failure on n2", {.fields = {{"failure on ", host}}}),
    failure(node_failure, "DUE TO NODE FAILURE",
            "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-06-26T06:14:00 DUE TO NODE FAILURE ***"),
    failure(node_failure, "Remote daemon: ", "  Remote daemon: [[4242,0],1] on node n2",
            {.fields = {{"on node ", host}}}),
    failure(node_failure, "lost communication with a remote daemon",
            "ORTE has lost communication with a remote daemon."),
    failure(node_failure, "lost communication with its daemon",
            "ORTE has lost communication with its daemon located on node:", {.continues = true}),
    continuation(node_failure, "hostname:  ", "  hostname:  n2", {.fields = {{":  ", host}}}),
    failure(node_failure, "daemon has unexpectedly failed",
            "An ORTE daemon has unexpectedly failed after launch and before"),
    failure(node_failure, "peer process has unexpectedly disconnected",
            "An MPI communication peer process has unexpectedly disconnected.", {.continues = true}),
    continuation(node_failure, "Peer host:  ", "  Peer host:  n2", {.within_lines = 16, .fields = {{":  ", host}}}),
    failure(node_failure, " has been marked dead because",
            "The node with node id: 1a and address: 192.0.2.2 and node name: n2 has been marked dead because the "
            "detector has missed too many heartbeats from it.",
            {.fields = {{"node name: ", host, true}}}),
    failure(cancelled, "CANCELLED AT ", "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-06-26T06:14:00 ***"),
    failure(process_failed, "srun: error: ", "srun: error: n2: task 3: Exited with exit code 1",
            {.needs = ": task", .fields = {{"error: ", host}}}),
    failure(process_failed, "failed (exitcode: ", "failed (exitcode: 1) local_rank: 0 (pid: 57) of binary: python"),
    failure(process_failed, "exitcode  : ", "  exitcode  : 1 (pid: 57)"),
    failure(process_failed, " exited on signal ",
            "mpirun noticed that process rank 3 with PID 0 on node n2 exited on signal 6 (Aborted).",
            {.fields = {{"on node ", host, true}}}),
    failure(process_failed, "exited with non-zero status",
            "mpirun detected that one or more processes exited with non-zero status"),
    failure(process_failed, "has exited due to process rank", "mpirun has exited due to process rank 2 with PID 9 on"),
    failure(process_failed, "_INIT failed for some reason", "It looks like MPI_INIT failed for some reason"),
    failure(process_failed, "exits with return code", "['python', 'train.py'] exits with return code = 1"),
    failure(process_failed, "ChildFailedError", "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"),
    failure(process_failed, "MPI_ABORT was invoked", "MPI_ABORT was invoked on rank 3 in communicator MPI_COMM_WORLD"),
    failure(process_failed, "BAD TERMINATION OF ONE", "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES"),

    // Errors that carry no level
    harmless("driver shutting down", "CUDA error: driver shutting down"),
    at_error(unexplained_error, "CUDA error ", "CUDA error at a.cu:12 code=101"),
    at_error(unexplained_error, "Check failed: ", "Check failed: size > 0"),
    at_error(unexplained_error, "called MPI_Abort",
             "Abort(1) on node 3 (rank 3 in comm 0): application called MPI_Abort"),
    at_error(unexplained_error, ") on node ", "Abort(9) on node 3: Internal error", {.needs = "Abort("}),
    at_error(unexplained_error, ") received by PID", "Signal 7 (SIGBUS) received by PID 57", {.needs = "Signal "}),
    at_error(unexplained_error, "Program received signal", "Program received signal SIGFPE: Floating-point exception"),
    at_error(unexplained_error, " panicked at ", "thread 'main' panicked at src/main.rs:2:5:"),
    at_error(unexplained_error, "forrtl: severe", "forrtl: severe (41): insufficient virtual memory"),
    at_error(unexplained_error, " detected ***", "*** stack smashing detected ***: terminated"),
    at_error(unexplained_error, "double free or corruption", "double free or corruption (out)"),
    at_error(unexplained_error, "error while loading shared", "train: error while loading shared libraries: libx.so"),
    at_error(unexplained_error, ": can't open file '", "python: can't open file 'train.py': [Errno 2] No such file"),
    at_error(unexplained_error, "Segmentation fault", "run.sh: line 9: 57 Segmentation fault python train.py"),
    at_error(unexplained_error, "(core dumped)", "Aborted (core dumped)"),
    at_error(unexplained_error, "Bus error", "Bus error"),
    at_error(unexplained_error, " Killed    ", "run.sh: line 9:    57 Killed                  python train.py"),
    at_error(unexplained_error, "Caught signal ", "[n1:41:0:41] Caught signal 8 (Floating point exception)"),
    at_error(unexplained_error, "Process received signal", "[n1:04100] *** Process received signal ***"),
    at_error(unexplained_error, "terminate called ", "terminate called after throwing an instance of 'c10::Error'"),
    at_error(unexplained_error, "Assertion ", "train: a.c:9: f: Assertion `n > 0' failed.", {.needs = "failed"}),
    at_error(unexplained_error, "non-zero status: ", "init.cu:9: non-zero status: 7 nvshmem setup connections failed"),
    at_error(unexplained_error, "An error occurred in ", "*** An error occurred in MPI_Init"),
    at_error(unexplained_error, " segfault at ",
             "python[57]: segfault at 0 ip 00007f sp 00007f error 4 in libnccl.so.2"),
});

}  // namespace frameworks
}  // namespace

std::span<const LineFormat> of_frameworks() {
  return frameworks::formats;
}

}  // namespace fabric_probe::logs::rows
