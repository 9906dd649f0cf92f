#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include "diagnosis/diagnose.hpp"
#include "probes/hardware_node.hpp"
#include "runner/console.hpp"
#include "runner/metrics_file.hpp"
#include "runner/mpi/mpi_cluster.hpp"
#include "runner/mpi/ranks.hpp"
#include "runner/run/conduct.hpp"
#include "runner/run/last_record.hpp"
#include "runner/run/watchdog.hpp"
#include "support/error_text.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

// Open MPI 4's SIGKILL follows its SIGTERM by a second, and both of these must leave time to write the report.
constexpr Seconds roll_call_after_signal{0.35};
constexpr Seconds first_rank_stop_grace{0.6};
constexpr Seconds roll_call_at_the_end{2};
constexpr Seconds first_rank_deadline_grace{5};
/// Well within the 120 s that the examples give mpirun.
constexpr Seconds slow_start_up{60};
constexpr std::string_view start_up_advice =
    "A node may be frozen, or the nodes may need to be told a network on which they reach each other: for Open MPI "
    "with 'mpirun --mca btl_tcp_if_include INTERFACE', for MPICH in UCX_NET_DEVICES and FI_TCP_IFACE";

class FirstRank {
 public:
  explicit FirstRank(const ProbeJob& job) : job_(job), stop_(catch_stop_signals()), last_record_(job.header) {
    watchdog_.emplace(start_up_limit, stop_, first_rank_stop_grace, [this] { report_and_exit(); });
  }

  ExitCode run(const Launch& launch) {
    show_status("starting");
    const Stopwatch since_launch;
    const StopFlag never_stopped = false;
    std::optional<Watchdog> reminder(std::in_place, slow_start_up, never_stopped, slow_start_up / 10, [] {
      print_warning(fmt::format("MPI has not started after {:g} s. {}", slow_start_up.count(), start_up_advice));
    });
    JoinedJob joined;
    try {
      joined = join_job(launch, {false, job_.header.settings.deadline, job_.scenario_text});
    } catch (const MpiUnavailable& error) {
      print_error(error.what());
      return give_up(ExitCode::incomplete);
    }
    World& world = *joined.world;
    if (joined.briefing.called_off) {
      return leave_job(world, {give_up(ExitCode::usage), true});
    }
    const Seat seat = job_.simulation ? Seat{} : take_seat(world);
    MpiCluster cluster(world, make_roster(joined, seat), own_node(), stop_);
    last_record_.note_end_of_start_up();
    mpi_start_up_ = since_launch.elapsed();
    started_up_ = true;
    reminder.reset();
    watchdog_->set_limit(job_.header.settings.deadline + first_rank_deadline_grace);

    Farewell farewell{.code = conduct(cluster)};
    watchdog_.reset();
    // After a signal the launcher is killing ranks, and finalising would wait for them.
    farewell.together = world.size() == 1 || (!stop_ && cluster.call_roll(roll_call_at_the_end).empty());
    cluster.dismiss(seat.surplus, farewell);
    return leave_job(world, farewell);
  }

 private:
  std::shared_ptr<Node> own_node() const {
    return job_.simulation ? std::shared_ptr<Node>(job_.simulation, &job_.simulation->node(0)) : make_hardware_node();
  }

  Roster make_roster(const JoinedJob& joined, const Seat& seat) {
    if (job_.simulation) {
      return one_rank_per_host(job_.simulation->cluster().hosts());
    }
    Roster roster = gather_roster(*joined.world, seat, joined.mpi_on_rails, stop_);
    if (roster.hosts.size() > 1 && !roster.hosts_on_rails.empty()) {
      print_warning(
          fmt::format("MPI shares the RDMA ports' network on {}, for want of another: a dead link there may "
                      "show as a lost node",
                      list_some(roster.hosts_on_rails)));
    }
    return roster;
  }

  ExitCode conduct(MpiCluster& cluster) {
    try {
      if (job_.is_dry_run()) {
        end_status();
        return dry_run(job_, cluster);
      }
      RunRecord record = probe(cluster);
      if (record.end && record.end->start_up) {
        record.end->start_up->mpi = mpi_start_up_;
      }
      if (stop_) {
        name_dead_ranks(record, cluster);
      }
      last_record_.catch_up(record);
      job_.keeper->save_record(record);
      watchdog_.reset();  // from here on the report is this thread's to give
      return deliver(job_, record);
    } catch (const InputError& error) {
      print_error(error.what());
      return give_up(ExitCode::usage);
    }
  }

  RunRecord probe(MpiCluster& cluster) {
    try {
      return run_probe(cluster, job_.header, job_.map, [this](const RunRecord& record, const Progress& progress) {
        last_record_.catch_up(record);
        note_progress(job_, record, progress);
      });
    } catch (const InputError&) {
      throw;
    } catch (const std::exception& error) {
      print_error(fmt::format("the probe stopped early: {}", error_text(error)));
      return last_record_.ended(Ending::interrupted);
    }
  }

  /// Open MPI 5 leaves a quarter of a second between its two signals, which is too short to wait for the roll call.
  std::vector<NodeIndex> save_result_and_call_roll(const RunRecord& record, MpiCluster& cluster) const {
    auto saving = std::async(std::launch::async, [&] { job_.keeper->save_result(diagnose(record)); });
    std::vector<NodeIndex> silent = cluster.call_roll(roll_call_after_signal);
    saving.wait();
    return silent;
  }

  /// When a rank dies, the launcher signals the others without saying which it was.
  void name_dead_ranks(RunRecord& record, MpiCluster& cluster) const {
    const std::vector<NodeIndex> silent = save_result_and_call_roll(record, cluster);
    if (silent.size() > cluster.hosts().size() / 2) {
      return;  // more likely the launcher was quicker on the other nodes than on this one
    }
    for (const NodeIndex node : silent) {
      if (node < record.nodes.size() && std::ranges::count(record.lost_nodes, node, &LostNode::node) == 0) {
        record.lost_nodes.push_back({node, cluster.now(), "its rank did not answer when the job was stopped"});
      }
    }
  }

  /// For a run that never began, and leaves no files.
  ExitCode give_up(ExitCode code) {
    watchdog_.reset();
    if (job_.keeper) {
      job_.keeper->discard();
    }
    return code;
  }

  /// On the watchdog's thread, while the main one is stuck somewhere, perhaps in the run folder's file system.
  [[noreturn]] void report_and_exit() {
    constexpr Seconds reporting_limit{20};
    exit_at_the_latest(reporting_limit, ExitCode::incomplete);
    if (!stop_) {
      print_error(started_up_ ? "the run overran its deadline, and is reported as far as it got"
                              : fmt::format("MPI did not start in time. {}", start_up_advice));
    }
    end_status();
    ExitCode code = ExitCode::incomplete;
    if (!job_.is_dry_run()) {
      const RunRecord record = last_record_.ended(stop_ ? Ending::interrupted : Ending::out_of_time);
      const RunResult result = diagnose(record);
      const std::jthread saving([&] {  // each of the two may be what is stuck
        job_.keeper->save_result(result);
        job_.keeper->save_record(record);
        job_.keeper->save_reports(result, record);
        if (job_.metrics_file) {
          export_metrics(*job_.metrics_file, result, record.header.settings.profile);
        }
      });
      code = print_result(result, job_.style, &record);
    }
    std::_Exit(static_cast<int>(code));
  }

  const ProbeJob& job_;
  StopFlag& stop_;
  LastRecord last_record_;
  Seconds mpi_start_up_{0};
  std::atomic<bool> started_up_ = false;
  std::optional<Watchdog> watchdog_;
};

}  // namespace

ExitCode run_first_rank(const ProbeJob& job, const Launch& launch) {
  return FirstRank(job).run(launch);
}

}  // namespace fabric_probe
