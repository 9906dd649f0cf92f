#include "runner/run/conduct.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "diagnosis/diagnose.hpp"
#include "runner/console.hpp"
#include "runner/metrics_file.hpp"
#include "runner/options/chosen_map.hpp"
#include "runner/run/plan_listing.hpp"
#include "runner/run/stop_signal.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The simulated nodes that take part, which a signal can stop.
class SimulatedJob final : public Cluster {
 public:
  SimulatedJob(const ProbeJob& job, const StopFlag& stop)
      : inner_(job.simulation->cluster()), stop_(stop), nodes_(job.simulated_nodes) {
    for (const NodeIndex node : nodes_) {
      hosts_.push_back(inner_.hosts()[node]);
    }
  }

  const std::vector<std::string>& hosts() const override { return nodes_.empty() ? inner_.hosts() : hosts_; }
  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override {
    for (Call& call : calls) {
      call.node = nodes_.empty() ? call.node : nodes_[call.node];
    }
    return inner_.exchange(std::move(calls), timeout);
  }
  Seconds now() const override { return inner_.now(); }
  void note_diagnosis(std::size_t flows) override { inner_.note_diagnosis(flows); }
  SwitchCollector* own_switches() override { return inner_.own_switches(); }
  bool interrupted() const override { return stop_; }

 private:
  Cluster& inner_;
  const StopFlag& stop_;
  std::vector<NodeIndex> nodes_;
  std::vector<std::string> hosts_;
};

/// Says what to do where the nodes answered and there is no link to probe.
void explain_missing_links(const RunRecord& record) {
  const bool cut_short = record.end && record.end->ending != Ending::completed;
  if (!record.links.empty() || record.lost_nodes.size() >= record.nodes.size() || cut_short) {
    return;
  }
  const std::string& filter = record.header.settings.discovery.hca_filter;
  if (std::ranges::all_of(record.nodes, [](const NodeInventory& node) { return node.ports.empty(); })) {
    print_error(
        "no RDMA device on any node. Check that 'ibv_devices' lists one: load the adapter's driver and ib_uverbs, and "
        "give a container /dev/infiniband. To try the tool without hardware, use --simulate SCENARIO");
  } else if (!filter.empty()) {
    print_error(fmt::format("--hca {} selects no RDMA port; 'fabric-probe topology' lists them", filter));
  } else {
    print_error("no RDMA port is a rail; --dry-run says why each is left out, and --hca selects ports by name");
  }
}

void check_named_map(const ProbeJob& job, const RunRecord& record) {
  if (!job.map_name.empty()) {
    check_map_fits(record, job.map, job.map_name);
  }
}

}  // namespace

void note_progress(const ProbeJob& job, const RunRecord& record, const Progress& progress) {
  std::string status(progress.activity);
  if (progress.rounds_done < progress.rounds_planned) {
    status += fmt::format(": round {} of {}", progress.rounds_done + 1, progress.rounds_planned);
  }
  if (!record.links.empty()) {
    status +=
        fmt::format(", {}, {} so far", count_of(record.links.size(), "link"), count_of(record.flows.size(), "flow"));
  }
  show_status(status);
  if (!record.end) {
    job.keeper->save_record(record);
  }
}

ExitCode deliver(const ProbeJob& job, const RunRecord& record) {
  job.keeper->save_record(record);
  const RunResult result = diagnose(record);
  job.keeper->save_result(result);  // first, since a reader of standard output may keep us waiting
  const auto folder = job.keeper->saved_in();
  end_status(folder ? "Saved in " + folder->string() : "");
  explain_missing_links(record);
  check_named_map(job, record);
  const ExitCode code = print_result(result, job.style, &record, folder);
  job.keeper->save_reports(result, record);
  if (job.metrics_file) {
    export_metrics(*job.metrics_file, result, record.header.settings.profile);
  }
  job.keeper->tidy_up(record);
  return code;
}

ExitCode dry_run(const ProbeJob& job, Cluster& cluster) {
  const ProbePlan plan = plan_probe(cluster, job.header, job.map);
  explain_missing_links(plan.record);
  check_named_map(job, plan.record);
  if (job.style.format == Format::json) {
    write_plan_json(std::cout, plan);
  } else {
    write_plan_table(std::cout, plan, job.style.all_links);
  }
  std::cout.flush();
  const bool whole = !plan.record.links.empty() && plan.record.lost_nodes.empty() && !cluster.interrupted();
  return whole ? ExitCode::healthy : ExitCode::incomplete;
}

ExitCode simulate_in_process(const ProbeJob& job) {
  SimulatedJob cluster(job, catch_stop_signals());
  if (job.is_dry_run()) {
    return dry_run(job, cluster);
  }
  try {
    return deliver(job, run_probe(cluster, job.header, job.map, [&](const RunRecord& record, const Progress& progress) {
                     note_progress(job, record, progress);
                   }));
  } catch (const InputError&) {
    job.keeper->discard();
    throw;
  }
}

}  // namespace fabric_probe
