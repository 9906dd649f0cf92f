#include "tests/bench/triage_runs.hpp"

#include <fmt/format.h>

#include <array>
#include <random>
#include <vector>

namespace fabric_probe::bench {
namespace {

enum class NcclVersion { v2_8, v2_14, v2_21, v2_27 };
enum class LogLauncher { none, srun, mpirun, torchrun, timestamps, ray };

class LoggedJob {
 public:
  explicit LoggedJob(std::uint64_t seed) : random_(seed) {
    hosts_ = 4 + below(9);
    gpus_ = 2 << below(3);
    version_ = static_cast<NcclVersion>(below(4));
    launcher_ = static_cast<LogLauncher>(below(6));
    roce_ = below(2) == 0;
    file_per_host_ = below(3) == 0;
    naming_ = below(3);
    bad_ = below(hosts_);
    rail_ = below(gpus_);
  }

  LabelledLogs logs;

  void healthy() { train(); }

  void healthy_with_noise() {
    train();
    nccl(bad_, 0, "misc/ibvwrap.cc:63 NCCL WARN NET/IB : mlx5_0:1 Got async event : client reregistration");
    nccl(0, 0, "NCCL INFO Call to connect returned Connection refused, retrying");
    write(0, 0,
          "[W626 06:00:01.000 socket.cpp:697] [c10d] The client socket has failed to connect to [localhost]:29500 "
          "(errno: 97).");
    kernel(bad_, 9, "mlx5_core 0000:3b:00.0 ens1np0: Link down");
    kernel(bad_, 14, "mlx5_core 0000:3b:00.0 ens1np0: Link up");
    kernel(bad_, 9000, "e1000e 0000:00:1f.6 eno1: NIC Link is Down");
    kernel(bad_, 9001, "pcieport 0000:00:01.0: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)");
    kernel(bad_, 9002, "NVRM: Xid (PCI:0000:cb:00): 45, pid=4242, name=python, Ch 00000010");
  }

  void even_steps() { time_steps(0, 0); }
  void straggler() { time_steps(0.25 + 0.1 * below(8), 0); }
  void slow_exchange() { time_steps(0, 0.15 + 0.05 * below(8)); }

  void gpu_memory() {
    train();
    write(bad_, rail_,
          fmt::format("[rank{}]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}.00 GiB.",
                      rank(bad_, rail_), 1 + below(9)));
    fail_against_bad_host();
  }

  void host_memory() {
    train();
    kernel(bad_, 9000, "python invoked oom-killer: gfp_mask=0x100cca, order=0, oom_score_adj=0");
    kernel(bad_, 9000, "Out of memory: Killed process 4242 (python) total-vm:912345678kB, anon-rss:812345678kB");
    fail_against_bad_host();
  }

  void gpu_failure() {
    train();
    constexpr std::array errors{"79, pid=4242, GPU has fallen off the bus.",
                                "48, pid=4242, An uncorrectable double bit error",
                                "119, Timeout waiting for RPC from GSP0"};
    kernel(bad_, 9000, fmt::format("NVRM: Xid (PCI:0000:cb:00): {}", errors.at(below(3))));
    time_out();
  }

  void kernel_panics() {
    train();
    logs.hosts = {name(bad_), name(other(1))};
    for (const int host : {bad_, other(1)}) {
      kernel(host, 9000, fmt::format("BUG: kernel NULL pointer dereference, address: {:016x}", below(4096)));
      for (const char* frame : {"mlx5_ib_poll_cq", "ib_process_cq_direct", "ib_cq_poll_work", "process_one_work",
                                host == bad_ ? "worker_thread" : "rescuer_thread"}) {
        kernel(host, 9000, fmt::format(" {}+0x{:x}/0x340", frame, below(800)));
      }
      kernel(host, 9001, "Kernel panic - not syncing: Fatal exception");
    }
    time_out();
  }

  void hang() {
    train();
    logs.hosts.clear();
    time_out();
  }

  void dead_link() {
    train();
    fail_against_bad_host();
  }

  void flap() {
    train();
    kernel(bad_, 9000, fmt::format("mlx5_core 0000:3b:00.0 {}: Port: 1 Link DOWN", device(bad_, rail_)));
    kernel(bad_, 9040, fmt::format("mlx5_core 0000:3b:00.0 {}: Port: 1 Link ACTIVE", device(bad_, rail_)));
    fail_against_bad_host();
  }

  void switch_restart() {
    train();
    logs.hosts.clear();
    kernel_form_ = 0;  // only wall-clock time can show that they fell together
    for (int step = 0; step < 3; ++step) {
      kernel(other(step), 9000 + below(3), "mlx5_core 0000:3b:00.0 ens1np0: Link down");
    }
    time_out();
  }

  void pcie_failure() {
    train();
    kernel(
        bad_, 9000,
        "mlx5_core 0000:3b:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer, (Receiver ID)");
    kernel(bad_, 9001, "mlx5_core 0000:3b:00.0 ens1np0: Link down");
    fail_against_bad_host();
  }

  void memlock() {
    fail_at_start(version_ == NcclVersion::v2_8 ? "ibv_reg_mr failed"
                                                : "ibv_reg_mr_iova2 failed with error Cannot allocate memory");
  }
  void no_queue_pairs() {
    fail_at_start(version_ == NcclVersion::v2_8 ? "ibv_create_qp failed"
                                                : "ibv_create_qp failed with error Cannot allocate memory");
  }

  void wrong_gid() {
    roce_ = true;
    fail_at_start(version_ != NcclVersion::v2_27
                      ? "ibv_modify_qp failed with error Invalid argument"
                      : fmt::format("ibv_modify_qp failed with 22 Invalid argument, on dev {}:1, curr state INIT, next "
                                    "state RTR, local GID index 1, local GID fe80::1, remote GID {}",
                                    device(bad_, rail_), gid(other(1))));
  }

  void storage_port_selected() {
    extra_port_ = true;
    train();
    fail_against_bad_host();
  }

  void firewall() {
    start();
    for (int step = 1; step < 4; ++step) {
      nccl(other(step), 0,
           fmt::format("misc/socket.cc:483 NCCL WARN {}Connect to {}<45763> failed : No route to host",
                       version_ == NcclVersion::v2_8 ? "" : "socketStartConnect: ", address(bad_)));
    }
  }

  void expect_bad_host() { logs.hosts = {name(bad_)}; }

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }
  double jitter() { return 1 + (below(2001) - 1000) * 4e-5; }
  int other(int step) const { return (bad_ + step) % hosts_; }
  int rank(int host, int gpu) const { return host * gpus_ + gpu; }
  static std::string address(int host) { return fmt::format("192.0.2.{}", host + 1); }
  std::string gid(int host) const { return fmt::format("::ffff:198.51.100.{}", host * gpus_ + rail_ + 1); }
  static std::string device(int host, int rail) { return fmt::format("mlx5_{}", host % 3 == 2 ? 2 * rail + 1 : rail); }

  std::string name(int host) const {
    return naming_ == 0   ? fmt::format("n{}", host + 1)
           : naming_ == 1 ? fmt::format("gpu-a{:03}", host * 7)
                          : fmt::format("Train-Worker-{}", host);
  }

  void write(int host, int gpu, std::string_view text) {
    const std::array prefixes{std::string(),
                              fmt::format("{:3}: ", rank(host, gpu)),
                              fmt::format("[1,{}]<stdout>:", rank(host, gpu)),
                              fmt::format("[default{}]:", gpu),
                              std::string("2026-06-26T06:14:44.123Z "),
                              fmt::format("\x1b[36m(Worker pid={})\x1b[0m ", 4000 + gpu)};
    std::string& file = logs.files[file_per_host_ ? fmt::format("job/node{:02}.out", host) : "job.out"];
    file += fmt::format("{}{}{}\n", prefixes.at(static_cast<std::size_t>(launcher_)),
                        below(20) == 0 ? "\r 42%|####  | 420/1000 [07:00<09:40,  1.00it/s]" : "", text);
  }

  void nccl(int host, int gpu, std::string_view text) {
    write(host, gpu,
          fmt::format("{}{}:{}:{} [{}] {}",
                      version_ == NcclVersion::v2_27 && text.front() != 'N' ? "[2026-06-26 06:14:44] " : "", name(host),
                      4000 + gpu, 4100 + gpu, gpu, text));
  }

  void kernel(int host, int uptime_s, std::string_view text) {
    const int clock_s = 13400 + uptime_s;
    const std::string clock = fmt::format("{:02}:{:02}:{:02}", clock_s / 3600, clock_s / 60 % 60, clock_s % 60);
    const std::array prefixes{
        fmt::format("Jun 26 {} {} kernel: [{:5}.123456] ", clock, name(host), uptime_s),
        fmt::format("[{:5}.123456] ", uptime_s),
        fmt::format("2026-06-26T{}.123456+00:00 {}.example.com kernel: [{:5}.123456] ", clock, name(host), uptime_s)};
    logs.files[kernel_form_ == 1 ? "dmesg-" + name(host) + ".txt" : "syslog"] +=
        fmt::format("{}{}\n", prefixes.at(kernel_form_), text);
  }

  void start() {
    for (int host = 0; host < hosts_; ++host) {
      std::string ports;
      for (int rail = 0; rail < gpus_ + (extra_port_ && host == bad_ ? 1 : 0); ++rail) {
        ports += fmt::format(" [{}]{}:1/{}", rail, device(host, rail), roce_ ? "RoCE" : "IB");
      }
      for (int gpu = 0; gpu < gpus_; ++gpu) {
        nccl(host, gpu,
             fmt::format("NCCL INFO Bootstrap{}: Using eth0:{}<0>", version_ == NcclVersion::v2_27 ? "" : " ",
                         address(host)));
        nccl(host, gpu, "NCCL INFO NET/Plugin : No plugin found (libnccl-net.so), using internal implementation");
        nccl(host, gpu,
             fmt::format("NCCL INFO NET/IB : Using{} {}; OOB eth0:{}<0>", ports,
                         version_ == NcclVersion::v2_8 ? "" : "[RO]", address(host)));
      }
    }
  }

  void train() {
    start();
    for (int host = 0; host < hosts_; ++host) {
      for (int gpu = 0; gpu < gpus_; ++gpu) {
        for (int channel = 0; channel < 4; ++channel) {
          nccl(host, gpu,
               fmt::format("NCCL INFO Channel {:02}/0 : {}[{}] -> {}[{}] [send] via NET/IB/{}/GDRDMA", channel,
                           rank(host, gpu), gpu, rank((host + 1) % hosts_, gpu), gpu, gpu));
        }
        nccl(host, gpu,
             fmt::format("NCCL INFO {}comm 0x55d9607ee240 rank {} nranks {} cudaDev {} busId 61000 - Init COMPLETE",
                         version_ >= NcclVersion::v2_21 ? "ncclCommInitRank " : "", rank(host, gpu), hosts_ * gpus_,
                         gpu));
      }
    }
    for (int step = 0; step < 100; ++step) {
      write(0, 0,
            fmt::format(" iteration {}/ 1000 | elapsed time per iteration (ms): {:.1f} | learning rate: 3.0E-04 | lm "
                        "loss: {:.6f} |",
                        step, 900 * jitter(), 2 * jitter()));
    }
  }

  void complete_with(int status, int host, int peer) {
    const std::string gids = roce_ ? fmt::format(" localGid {} remoteGids{}", gid(host), gid(peer)) : "";
    const std::array wordings{
        fmt::format(" : Got completion with error {}, opcode 0, len 0, vendor err 129", status),
        fmt::format(" : Got completion from peer {}<33092> with error {}, opcode 0, len {}, vendor err 129",
                    address(peer), status, below(40000)),
        fmt::format(" : Got completion from peer {}<33092> with status={} opcode=1 len=0 vendor err 129 (Send){}",
                    address(peer), status, gids),
        fmt::format(": Got completion from peer {}<33092> with status=IBV_WC_{}_ERR({}) opcode=IBV_WC_SEND(0) "
                    "vendor_err=129{} hca {}",
                    address(peer), status == 5 ? "WR_FLUSH" : "RETRY_EXC", status, gids, device(host, rail_))};
    nccl(host, rail_, "transport/net_ib.cc:1296 NCCL WARN NET/IB" + wordings.at(static_cast<std::size_t>(version_)));
  }

  /// Its neighbours fail against it, theirs perhaps against them, and the rest time out.
  void fail_against_bad_host() {
    for (const int host : {other(1), other(hosts_ - 1)}) {
      complete_with(12, host, bad_);
      complete_with(5, host, bad_);
    }
    if (below(2) == 0) {
      complete_with(12, other(2), below(2) == 0 ? bad_ : other(1));
    }
    time_out();
  }

  void time_out() {
    for (int host = 0; host < hosts_; ++host) {
      for (int gpu = 0; gpu < gpus_ && host != bad_; ++gpu) {
        write(host, gpu,
              fmt::format(
                  "{}[Rank {}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=808, OpType=ALLREDUCE, "
                  "Timeout(ms)=600000) ran for 600020 milliseconds before timing out.",
                  version_ < NcclVersion::v2_21
                      ? "[E ProcessGroupNCCL.cpp:587] "
                      : fmt::format("[rank{}]:[E626 06:24:44.903881913 ProcessGroupNCCL.cpp:616] ", rank(host, gpu)),
                  rank(host, gpu)));
      }
    }
    write(other(1), 0,
          "ERROR:torch.distributed.elastic.multiprocessing.api:failed (exitcode: -6) local_rank: 0 (pid: 4000) of "
          "binary: python");
  }

  void fail_at_start(const std::string& call) {
    start();
    nccl(bad_, rail_, "misc/ibvwrap.cc:278 NCCL WARN Call to " + call);
    write(bad_, rail_,
          "torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1970, unhandled system error");
    nccl(other(1), rail_,
         fmt::format("misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer {}<57557>",
                     name(bad_)));
    nccl(
        other(2), rail_,
        fmt::format("misc/socket.cc:483 NCCL WARN socketStartConnect: Connect to {}<45763> failed : Connection refused",
                    address(bad_)));
  }

  void time_steps(double compute_delay_s, double exchange_delay_s) {
    std::string& table = logs.files["steps.csv"] = "rank,host,step,compute_s,communication_s\n";
    const int steps = 20 + below(100);
    const int onset = below(2) * steps / 3;
    for (int step = 0; step < steps; ++step) {
      for (int place = 0; place < hosts_ * gpus_; ++place) {
        const bool late = place == rank(bad_, rail_);
        const double active = step >= onset ? 1 : 0;
        const double hiccup = step == 0 || below(100) == 0 ? 3 : 1;
        table += fmt::format(
            "{},{},{},{:.4f},{:.4f}\n", place, name(place / gpus_), step,
            hiccup * jitter() + active * (late ? compute_delay_s : 0),
            0.2 * jitter() + active * ((late ? 0 : compute_delay_s) + (place / gpus_ == bad_ ? exchange_delay_s : 0)));
      }
    }
  }

  std::mt19937_64 random_;
  int kernel_form_ = below(3);
  int hosts_ = 0;
  int gpus_ = 0;
  NcclVersion version_{};
  LogLauncher launcher_{};
  bool roce_ = false;
  bool file_per_host_ = false;
  bool extra_port_ = false;
  int naming_ = 0;
  int bad_ = 0;
  int rail_ = 0;
};

struct LoggedSituation {
  std::string_view name;
  std::string_view group;
  std::string_view code;
  void (LoggedJob::*happen)();
};

constexpr auto logged_situations = std::to_array<LoggedSituation>({
    {"clean run", "healthy", "", &LoggedJob::healthy},
    {"harmless warnings", "healthy", "", &LoggedJob::healthy_with_noise},
    {"even steps", "healthy", "", &LoggedJob::even_steps},
    {"GPU memory", "fail-stop", "out-of-memory", &LoggedJob::gpu_memory},
    {"host memory", "fail-stop", "out-of-memory", &LoggedJob::host_memory},
    {"Xid", "fail-stop", "gpu-error", &LoggedJob::gpu_failure},
    {"two like panics", "fail-stop", "kernel-crash", &LoggedJob::kernel_panics},
    {"time-outs alone", "fail-stop", "unattributed", &LoggedJob::hang},
    {"slow GPU", "fail-slow", "straggler", &LoggedJob::straggler},
    {"slow exchange", "fail-slow", "slow", &LoggedJob::slow_exchange},
    {"silent peer", "fabric", "retries-exceeded", &LoggedJob::dead_link},
    {"flap", "fabric", "flapping", &LoggedJob::flap},
    {"switch restart", "fabric", "flapping", &LoggedJob::switch_restart},
    {"adapter's PCIe", "fabric", "pcie-errors", &LoggedJob::pcie_failure},
    {"locked memory", "configuration", "memlock", &LoggedJob::memlock},
    {"queue pairs", "configuration", "qp-exhausted", &LoggedJob::no_queue_pairs},
    {"GID index", "configuration", "gid-mismatch", &LoggedJob::wrong_gid},
    {"storage port", "configuration", "nccl-hca-mismatch", &LoggedJob::storage_port_selected},
    {"firewall", "configuration", "unreachable", &LoggedJob::firewall},
});

}  // namespace

std::size_t logged_situation_count() {
  return logged_situations.size();
}

LabelledLogs generate_logs(std::uint64_t seed) {
  const LoggedSituation& situation = logged_situations.at(seed % logged_situations.size());
  LoggedJob job(seed);
  job.logs = {situation.name, situation.group, situation.code};
  if (!situation.code.empty()) {
    job.expect_bad_host();
  }
  (job.*situation.happen)();
  return std::move(job.logs);
}

}  // namespace fabric_probe::bench
