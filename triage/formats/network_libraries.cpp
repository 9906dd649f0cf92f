#include <array>

#include "triage/formats/line_format.hpp"

namespace fabric_probe::logs::rows {
namespace {
namespace network_libraries {

using enum EventKind;
using enum Field;
constexpr FormatDetails verbs_call{.fields = {{"failed with ", reason}}};
constexpr FormatDetails async_event{
    .needs = "sync ",
    .fields = {{"NET/IB : ", adapter, true}, {"event on ", adapter, true}, {"for context ", adapter}}};
constexpr FormatDetails efa_ends{
    .status = status_retries_exceeded,
    .fields = {{"My EFA addr: fi_addr_efa://[", local_gid}, {"Peer EFA addr: fi_addr_efa://[", remote_gid}}};
constexpr FormatDetails means_retries{.status = status_retries_exceeded};

constexpr auto formats = std::to_array<LineFormat>({
    // NCCL, RCCL and their plugins
    nccl(completion_error, "Got completion ",
         "NCCL WARN NET/IB: Got completion from peer 192.0.2.2<4> with status=IBV_WC_RETRY_EXC_ERR(12) vendor_err=129 "
         "localGid fe80::1 remoteGidsfe80::2 hca mlx5_1",
         {.fields = {{"from peer ", peer},
                     {"status=", status},
                     {"with error ", status},
                     {"vendor", vendor_error},
                     {"localGid", local_gid},
                     {"remoteGid", remote_gid},
                     {"hca ", adapter}}}),
    nccl(registration_failed, "Call to ibv_reg_", "Call to ibv_reg_mr failed with error Bad address", verbs_call),
    nccl(registration_failed, "Call to ibv_create_cq", "Call to ibv_create_cq failed with error Cannot allocate memory",
         verbs_call),
    nccl(qp_creation_failed, "Call to ibv_create_qp", "Call to ibv_create_qp failed with error Cannot allocate memory",
         verbs_call),
    nccl(qp_connection_failed, "Call to ibv_modify_qp",
         "Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1, local GID index 3, local GID "
         "::ffff:192.0.2.1, remote GID ::ffff:192.0.2.2",
         {.fields = {{"failed with ", reason},
                     {"on dev ", adapter},
                     {"local GID index", none},
                     {"local GID ", local_gid},
                     {"remote GID ", remote_gid}}}),
    nccl(mixed_link_layers, "incompatible devices: [",
         "Attempted to merge incompatible devices: [0]mlx5_0:1/IB and [1]mlx5_1:1/RoCE"),
    nccl(mixed_link_layers, "incompatible with the local [",
         "Remote RoCE device is incompatible with the local [0]mlx5_0:1/IB"),
    nccl(mixed_link_layers, "different link_layer", "Can't merge net devices with different link_layer"),
    nccl(connect_failed, "socketStartConnect", "socketStartConnect: Connect to 192.0.2.2<4> failed : No route to host"),
    nccl(connect_failed, "ocketPollConnect",
         "socketPollConnect: Connect to 192.0.2.2<4> returned 113(No route to host)"),
    nccl(connect_failed, "WARN Connect to ", "NCCL WARN Connect to 192.0.2.2<4> failed : Connection timed out"),
    nccl(connect_failed, "Net : Connect to ", "Net : Connect to 192.0.2.2<4> failed : Connection refused"),
    nccl(connect_failed, "Call to connect ", "Call to connect failed : Connection timed out"),
    nccl(no_interface, "no socket interface found", "Bootstrap : no socket interface found"),
    nccl(peer_closed, "closed by remote peer", "socketProgress: Connection closed by remote peer n2<4>",
         {.fields = {{"peer ", peer}}}),
    nccl(peer_closed, "Call to recv ", "Call to recv from 192.0.2.2<4> failed : Broken pipe",
         {.fields = {{"from ", peer}}}),
    nccl(peer_closed, "Call to send to ", "Call to send to 192.0.2.2<4> failed : Broken pipe",
         {.fields = {{"send to ", peer}}}),
    // NCCL's RAS client lists processes in these words only where they are dead or gave no answer.
    failure(process_unresponsive, " managing GPU", "  Process 4100 on node 192.0.2.2 managing GPU 0",
            {.needs = "Process ", .fields = {{"on node ", peer, true}}}),
    failure(process_unresponsive, "Missing communicator data from ", "  Missing communicator data from 1 job process"),
    failure(process_unresponsive, "considered dead (unreachable",
            "  8 job processes are considered dead (unreachable via the RAS network)"),
    failure(job_error, "Asynchronous error", "  Asynchronous error on 1 rank", {.needs = " rank"}),
    failure(job_error, "Initialization error", "  Initialization errors on 2 ranks", {.needs = " rank"}),
    failure(operation_count, "launched up to operation",
            "  Rank 3 has launched up to operation 7 -- GPU 3 managed by process 9 on node 192.0.2.2",
            {.continues = true, .fields = {{"Rank ", ranks, true}, {"operation ", number}, {"on node ", peer}}}),
    failure(operation_count, "not launched any operations",
            "  Rank 3 has not launched any operations -- GPU 3 managed by process 9 on node 192.0.2.2",
            {.continues = true, .fields = {{"Rank ", ranks, true}, {"on node ", peer}}}),
    continuation(operation_count, " managed by process ", "  Rank 4 -- GPU 4 managed by process 9 on node 192.0.2.2",
                 {.fields = {{"Rank ", ranks, true}, {"on node ", peer}}}),

    // Asynchronous events, in libibverbs' words, from NCCL, RCCL, UCX and Mooncake
    nccl(port_down, "port error", "NET/IB : mlx5_0:1 Got non-fatal async event: port error(10)", async_event),
    nccl(port_up, "port active", "Worker: Received context async event port active for context mlx5_0", async_event),
    nccl(adapter_failed, "local catastrophic error", "UCX  ERROR IB Async event on mlx5_0: local catastrophic error",
         async_event),
    nccl(network_error, "async fatal event", "NET/IB : mlx5_0:1 async fatal event on CQ (0x55): CQ error"),
    nccl(network_error, "work queue ", "NET/IB : Got async event : local access violation work queue error",
         {.needs = "sync event"}),

    // UCX, which NIXL and most MPI libraries use
    failure(completion_error, " (synd 0x",
            "[n1:41:0:41] ib_mlx5_log.c:143  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 "
            "hw_synd 0/0)",
            {.continues = true, .fields = {{" on ", adapter, true}, {"synd ", syndrome}, {"vend ", vendor_error}}}),
    failure(completion_error, "send completion with error: ",
            "send completion with error: transport retry counter exceeded [qpn 0x1a wrid 0x1 vendor_err 0x81]",
            {.continues = true, .fields = {{"error: ", status}, {"vendor", vendor_error}}}),
    continuation(completion_error, " [rqpn 0x",
                 "[n1:41:0:41] ib_mlx5_log.c:143  DCI QP 0x1a wqe[2]: SEND s-e [rqpn 0x2b rlid 77]",
                 {.fields = {{"rlid ", peer_lid}, {"dlid=", peer_lid}, {"dgid", remote_gid}}}),
    failure(qp_connection_failed, "ibv_create_ah(",
            "UCX  ERROR ibv_create_ah(dlid=0 sl=0 port=1 dgid=::ffff:192.0.2.2 sgid_index=3) for UD mlx5 connect on "
            "mlx5_0 failed: Connection timed out",
            {.needs = "failed", .fields = {{"dgid=", remote_gid}, {" on ", adapter}, {"failed: ", reason}}}),
    at_error(registration_failed, "ibv_reg_mr(",
             "UCX  ERROR ibv_reg_mr(address=0x7f, length=64, access=0xf) failed: Bad address",
             {.needs = "failed: ", .fields = {{"failed: ", reason}}}),
    at_error(registration_failed, "ibv_create_cq(", "UCX  ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory",
             {.needs = "failed: ", .fields = {{"failed: ", reason}}}),
    at_error(qp_creation_failed, "failed to create ", "UCX  ERROR failed to create qp: Cannot allocate memory",
             {.needs = "create qp", .fields = {{"qp: ", reason}}}),
    at_error(qp_creation_failed, " QP TX wr:",
             "UCX  ERROR iface=0x55: failed to create RC QP TX wr:256 sge:5 inl:64 resp:64 RX wr:0 sge:0 resp:64: "
             "Cannot allocate memory",
             {.fields = {{"RX wr:", none}, {": ", reason}}}),
    failure(registration_failed, "set max locked memory",
            "Please set max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)"),
    failure(network_error, "Endpoint timeout",
            "UCX  ERROR ep 0x7f: error 'Endpoint timeout' on rc_mlx5/mlx5_0:1 will not be handled"),
    failure(network_error, "unhandled timeout error",
            "Fatal: UD endpoint 0x55 to <no debug data>: unhandled timeout error"),
    at_error(peer_closed, "reset by remote peer", "UCX  ERROR send failed: Connection reset by remote peer"),

    // NVSHMEM and DeepEP
    failure(completion_error, "ibv_poll_cq failed, status",
            "ibrc.cpp:962: non-zero status: 12 ibv_poll_cq failed, status: 12", {.fields = {{"status: ", status}}}),
    failure(qp_connection_failed, " ibv_modify_qp failed", "ibrc.cpp:418: non-zero status: 110 ibv_modify_qp failed",
            {.needs = "non-zero status", .fields = {{"status: ", error_number, true}}}),
    failure(registration_failed, "mem registration failed. Reason",
            "non-zero status: 2 mem registration failed. Reason: Bad address", {.fields = {{"Reason: ", reason}}}),
    failure(qp_connection_failed, "Unable to create ah", "ibgda.cpp:1348: NULL value Unable to create ah."),
    failure(warning, "neither nv_peer_mem", "neither nv_peer_mem, or nvidia_peermem detected. Skipping transport."),
    failure(gpu_wait_timeout, ", channel: ",
            "DeepEP combine forwarder (RDMA check) timeout, channel: 1, RDMA: 0, nvl: 2, dst RDMA: 3, head: 0",
            {.needs = "timeout",
             .fields = {{"src RDMA lane: ", ranks},
                        {"src RDMA: ", ranks},
                        {"dst RDMA lane: ", ranks},
                        {"dst RDMA: ", ranks},
                        {"dst IB: ", ranks}}}),
    failure(gpu_wait_timeout, "DeepEP timeout ", "DeepEP timeout check failed: rank = 3, thread = 0, value = 1024)"),
    failure(gpu_wait_timeout, "DeepEP error: ", "RuntimeError: DeepEP error: CPU recv timeout", {.needs = "timeout"}),
    failure(gpu_wait_timeout, " timeout, ", "DeepEP notify timeout, rank: 3, thread: 0, count: 1",
            {.needs = "DeepEP "}),

    // Mooncake and NIXL
    failure(completion_error, "Process failed for slice",
            "E0603 20:16:59.104586 27 worker_pool.cpp:271] Worker: Process failed for slice (opcode: 1, local_nic: "
            "mlx5_7, peer_nic: 192.0.2.2:15729@mlx5_0, retry_cnt: 0): transport retry counter exceeded",
            {.fields = {{"local_nic: ", adapter}, {"peer_nic: ", peer}, {"@", peer_adapter}, {"): ", status}}}),
    failure(registration_failed, "Failed to register memory 0x", "Failed to register memory 0x7f00: Bad address [14]",
            {.fields = {{": ", reason}}}),
    failure(qp_creation_failed, "Failed to create QP: ", "Failed to create QP: Cannot allocate memory [12]",
            {.fields = {{": ", reason}}}),
    failure(qp_connection_failed, "Failed to modify QP to RTR",
            "Failed to modify QP to RTR, check mtu, gid, peer lid, peer qp num: Connection timed out [110]",
            {.fields = {{"qp num: ", reason}}}),
    failure(peer_closed, "NIXL_ERR_REMOTE_DISCONNECT", "nixlRemoteDisconnectError: NIXL_ERR_REMOTE_DISCONNECT"),
    failure(network_error, "CQ read failed on rail", "CQ read failed on rail 3 with error: Input/output error"),
    failure(job_error, "NIXL_ERR_BACKEND", "nixlBackendError: NIXL_ERR_BACKEND"),

    // libfabric, and NCCL's plugin for it
    failure(completion_error, "Unresponsive receiver",
            "NET/OFI Request 0x7f completed with error. RC: 103. Error: 15 (Unresponsive receiver My EFA addr: "
            "fi_addr_efa://[fe80::1]:0:1 Peer EFA addr: fi_addr_efa://[fe80::2]:0:2)",
            efa_ends),
    failure(completion_error, "Unreachable remote",
            "Unreachable remote - never received a response My EFA addr: fi_addr_efa://[fe80::1]:0:1 Peer EFA addr: "
            "fi_addr_efa://[fe80::2]:0:2",
            efa_ends),
    failure(completion_error, "UNDELIVERABLE", "NET/OFI Request 0x7f completed with error. RC: 5. Error: UNDELIVERABLE",
            {.needs = "rror", .status = status_retries_exceeded}),
    nccl(registration_failed, "Unable to register memory",
         "NET/OFI Unable to register memory (type = 2) for device 0. RC: -14, Error: Bad address",
         {.needs = "Error: ", .fields = {{"Error: ", reason}}}),
    failure(registration_failed, "Unable to register MR: ",
            "libfabric:57:1700000000::efa:mr:reg():9<warn> Unable to register MR: Cannot allocate memory",
            {.fields = {{"MR: ", reason}}}),
    failure(registration_failed, "Libfabric error: (-12)", "Libfabric error: (-12) Cannot allocate memory",
            {.fields = {{") ", reason}}}),
    failure(network_error, "Libfabric error: ", "Libfabric error: (22) Invalid argument"),
    failure(network_error, "Unable to write to EQ", "Unable to write to EQ: Missing or unavailable event queue."),

    // Open MPI's verbs transport, perftest, and whatever else prints libibverbs' words
    failure(
        completion_error, " CQ with status ",
        "from n1 to: n2 error polling LP CQ with status RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 1  "
        "vendor error 129",
        {.fields =
             {{"from ", host, true}, {"to: ", peer, true}, {"status number ", status}, {"vendor", vendor_error}}}),
    failure(completion_error, "Failed status ", " Failed status 12: wr_id 0 syndrom 0x81",
            {.needs = "wr_id", .fields = {{"status ", status}, {"syndrom ", vendor_error}}}),
    failure(connect_failed, "Couldn't connect to ", "Couldn't connect to 192.0.2.2:18515", {.needs = ":18515"}),
    failure(qp_connection_failed, "Failed to modify QP ", "Failed to modify QP 71 to RTR", {.needs = " to RTR"}),
    failure(completion_error, "ransport retry count",
            "fi_cq_readerr: provider errno: 12 (transport retry counter exceeded)",
            {.needs = "exceeded", .status = status_retries_exceeded}),
    failure(completion_error, "IBV_WC_RETRY_EXC_ERR", "work completion failed: IBV_WC_RETRY_EXC_ERR", means_retries),
    failure(memlock_limit, "RLIMIT_MEMLOCK is", "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes."),
    failure(network_error, "got completion with error", "mlx5: n1: got completion with error:"),
    nccl(network_error, "completed with error", "NET/OFI Request 0x7f completed with error. RC: 5. Error: 0",
         {.needs = "RC: "}),
});

}  // namespace network_libraries
}  // namespace

std::span<const LineFormat> of_network_libraries() {
  return network_libraries::formats;
}

}  // namespace fabric_probe::logs::rows
