#include "record/stored/pairs_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "record/stored/pairs_file_names.hpp"
#include "support/input.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe::stored {
namespace {

// perftest's default size. Below it a sweep measures the CPU's message rate, not the link.
constexpr std::uint64_t smallest_judged_sweep_bytes = 65536;

/// One result or failure of a pair. A failure's setup is empty in the parts that the log did not get to print.
struct LoggedPair {
  TestSetup setup;
  HostPair ends;  // the sender first
  Directedness directedness = Directedness::undirected;
  Gbps rate;
  std::optional<FlowFailure> failure;
  bool from_server = false;
};

/// Why a log, or a run in it, is not judged.
struct LeftOutLog {
  std::string_view why;
  bool expected = false;  // a pair went untested

  friend auto operator<=>(const LeftOutLog&, const LeftOutLog&) = default;
};
constexpr LeftOutLog not_a_log{"not the output of nccl-tests or of a perftest bandwidth test"};
constexpr LeftOutLog not_a_pair{"a run that is not between two hosts"};
constexpr LeftOutLog never_started{"the test did not start", true};
constexpr LeftOutLog unknown_hosts{"neither the log nor its name says which two hosts ran it", true};
constexpr LeftOutLog cuda_failed{"a CUDA call failed, which says nothing about the network", true};
constexpr LeftOutLog small_sizes{"sizes below 64 KiB in a sweep measure the message rate, and are not judged"};

FlowFailure logged_failure(const PairLog& log, const std::string& first_error) {
  return unanswered(first_error.empty() ? log.name + " stops before its result"
                                        : fmt::format("{} says \"{}\"", log.name, first_error));
}

/// Which host has each address: the one host that is in the name of every log with that address, where there is one.
class HostsByAddress {
 public:
  void see(const std::string& address, const HostPair& hosts) {
    const auto [found, is_new] = candidates_.try_emplace(address, hosts.begin(), hosts.end());
    std::erase_if(found->second, [&](const std::string& host) { return host != hosts[0] && host != hosts[1]; });
  }

  bool only_fits(const std::string& address, const std::string& host) const {
    const auto found = candidates_.find(address);
    return !address.empty() && found != candidates_.end() && found->second == std::set{host};
  }

 private:
  std::map<std::string, std::set<std::string>> candidates_;
};

class PairLogGatherer {
 public:
  PairLogGatherer(const std::vector<PairLog>& logs, std::string_view source) : logs_(logs), source_(source) {}

  PairResults gather() {
    learn_hosts();
    for (const PairLog& log : logs_) {
      for (const NcclTestRun& run : log.nccl_runs) {
        take_nccl_run(log, run);
      }
      for (const PerftestRun& run : log.perftest_runs) {
        take_perftest_run(log, run);
      }
    }
    note_other_files();
    drop_servers_copies();
    PairTestsBuilder tests(source_);
    for (const LoggedPair& pair : pairs_) {
      for (const TestSetup& setup : setups_of(pair)) {
        const std::size_t test = tests.test_of(setup);
        FlowSample flow = tests.flow_between(test, pair.ends[0], pair.ends[1]);
        flow.failure = pair.failure;
        if (!pair.failure) {
          flow.measured.throughput = {.rate = pair.rate, .worst_window = pair.rate};
        }
        tests.add(test, std::move(flow), pair.directedness);
      }
    }
    PairResults results = std::move(tests).finish();
    for (const auto& [reason, names] : left_out_) {
      results.not_covered.push_back({list_some(names, 2), std::string(reason.why), reason.expected});
    }
    if (results.tests.empty()) {
      std::string reasons;
      for (const Gap& gap : results.not_covered) {
        reasons += fmt::format("; {}: {}", gap.what, gap.why);
      }
      throw InputError(source_, "holds no result of nccl-tests or perftest between two hosts" + reasons);
    }
    return results;
  }

 private:
  void learn_hosts() {
    std::vector<std::string> perftest_names;
    for (const PairLog& log : logs_) {
      for (const NcclTestRun& run : log.nccl_runs) {
        known_hosts_.insert(run.hosts.begin(), run.hosts.end());
      }
      if (!log.perftest_runs.empty()) {
        perftest_names.push_back(log.name);
      }
    }
    const std::vector<HostPair> named = hosts_in_each(perftest_names).value_or(std::vector<HostPair>{});
    for (std::size_t index = 0; index < named.size(); ++index) {
      perftest_hosts_[perftest_names[index]] = named[index];
      known_hosts_.insert(named[index].begin(), named[index].end());
    }
    for (const PairLog& log : logs_) {
      if (const auto hosts = log.is_recognised() ? known_hosts_in(log.name, known_hosts_) : std::nullopt) {
        name_patterns_.emplace(log.name, *hosts);
      }
      for (std::size_t run = 0; run < log.perftest_runs.size() && !named.empty(); ++run) {
        hosts_by_address_.see(log.perftest_runs[run].local_address, perftest_hosts_.at(log.name));
        hosts_by_address_.see(log.perftest_runs[run].remote_address, perftest_hosts_.at(log.name));
      }
    }
  }

  /// A host whose every run failed early is in no list of ranks, but stands in a name where the others do.
  std::optional<HostPair> hosts_of_silent_log(const std::string& name) const {
    if (auto hosts = known_hosts_in(name, known_hosts_)) {
      return hosts;
    }
    for (const LogNamePattern& pattern : name_patterns_) {
      if (auto hosts = pattern.hosts_in(name)) {
        return hosts;
      }
    }
    return std::nullopt;
  }

  void take_nccl_run(const PairLog& log, const NcclTestRun& run) {
    LoggedPair pair{.setup = run.setup};
    if (pair.setup.test.empty()) {
      pair.setup.test = collective_named_in(log.name);
    }
    if (run.hosts.size() == 2) {
      pair.ends = {run.hosts[0], run.hosts[1]};
    } else if (run.hosts.size() > 2 || (run.hosts.size() == 1 && run.bus_bandwidth)) {
      return leave_out(log, not_a_pair);
    } else if (const auto hosts = hosts_of_silent_log(log.name)) {
      pair.ends = *hosts;
    } else {
      return leave_out(log, unknown_hosts);
    }
    if (run.has_wrong_values) {
      pair.failure = {.stage = FlowStage::payload,
                      .cause = FailureCause::corrupt_data,
                      .seen_at = FlowRole::receiver,
                      .detail = log.name + " reports out-of-bounds values"};
    } else if (run.bus_bandwidth && run.bus_bandwidth->value > 0) {
      pair.rate = *run.bus_bandwidth;
    } else if (run.has_cuda_failure) {
      return leave_out(log, cuda_failed);
    } else {
      pair.failure = logged_failure(log, run.first_error);
    }
    keep(std::move(pair));
  }

  /// The client first, as a file's name is taken to have it unless the addresses show otherwise.
  HostPair client_and_server(const PairLog& log, const PerftestRun& run) const {
    HostPair addresses{run.local_address, run.remote_address};
    if (run.is_server) {
      std::swap(addresses[0], addresses[1]);
    }
    const auto named = perftest_hosts_.find(log.name);
    if (named == perftest_hosts_.end()) {
      return addresses;
    }
    const auto& [first, second] = named->second;
    const bool reversed =
        hosts_by_address_.only_fits(addresses[0], second) || hosts_by_address_.only_fits(addresses[1], first);
    return reversed ? HostPair{second, first} : named->second;
  }

  void take_perftest_run(const PairLog& log, const PerftestRun& run) {
    const auto has_results = [](const PerftestRun& other) { return !other.gbps_by_size.empty(); };
    if (!has_results(run) && run.remote_address.empty()) {
      // Client and server writing to one file leave a title with nothing under it.
      if (std::ranges::none_of(log.perftest_runs, has_results)) {
        leave_out(log, never_started);
      }
      return;
    }
    LoggedPair pair{.setup = {.test = run.program + (run.is_bidirectional ? " -b" : "")},
                    .ends = client_and_server(log, run),
                    .directedness = run.is_bidirectional ? Directedness::undirected : Directedness::directed,
                    .from_server = run.is_server};
    if (pair.ends[0].empty() || pair.ends[1].empty() || pair.ends[0] == pair.ends[1]) {
      return leave_out(log, pair.ends[0].empty() || pair.ends[1].empty() ? unknown_hosts : not_a_pair);
    }
    if (run.program == "ib_read_bw") {
      std::swap(pair.ends[0], pair.ends[1]);  // the data flow from the server
    }
    if (!run.device.empty() && log.name.find(run.device) != std::string::npos) {
      pair.setup.test += " on " + run.device;
    }
    const bool failed = !has_results(run) || !run.first_error.empty();
    for (const auto& [bytes, rates] : run.gbps_by_size) {
      if (bytes < smallest_judged_sweep_bytes && (failed || bytes != run.gbps_by_size.rbegin()->first)) {
        leave_out(log, small_sizes);
        continue;
      }
      LoggedPair sized = pair;
      sized.setup.add_size(std::to_string(bytes));
      sized.rate = Gbps{median(rates)};
      if (sized.rate.value == 0) {
        sized.failure = unanswered(log.name + " gives a rate of 0");
      }
      keep(std::move(sized));
    }
    if (failed) {
      pair.failure = logged_failure(log, run.first_error);
      keep(std::move(pair));
    }
  }

  void keep(LoggedPair pair) {
    if (!pair.failure) {
      measured_[pair.setup].insert(pair.ends);
    }
    pairs_.push_back(std::move(pair));
  }

  /// A file named for a pair with no other log is what a launcher that failed leaves behind.
  void note_other_files() {
    std::set<HostPair> logged;
    for (const LoggedPair& pair : pairs_) {
      logged.insert(pair.ends);
      if (pair.directedness == Directedness::undirected) {
        logged.insert(HostPair{pair.ends[1], pair.ends[0]});
      }
    }
    for (const PairLog& log : logs_) {
      if (!log.is_recognised()) {
        const auto hosts = hosts_of_silent_log(log.name);
        leave_out(log, hosts && !logged.contains(*hosts) ? never_started : not_a_log);
      }
    }
  }

  /// Both ends of a perftest run print its result.
  void drop_servers_copies() {
    std::set<std::pair<TestSetup, HostPair>> from_clients;
    for (const LoggedPair& pair : pairs_) {
      if (!pair.from_server) {
        from_clients.emplace(pair.setup, pair.ends);
      }
    }
    std::erase_if(pairs_, [&](const LoggedPair& pair) {
      return pair.from_server && from_clients.contains({pair.setup, pair.ends});
    });
  }

  /// A failure that left its setup unsaid counts in each test that fits, and that has no result for the pair.
  std::vector<TestSetup> setups_of(const LoggedPair& pair) const {
    if (!pair.failure || measured_.contains(pair.setup)) {
      return {pair.setup};
    }
    const auto fits = [](const std::string& said, const std::string& other) { return said.empty() || said == other; };
    std::vector<TestSetup> setups;
    for (const auto& [setup, ends] : measured_) {
      if (fits(pair.setup.test, setup.test) && fits(pair.setup.gpus, setup.gpus) && fits(pair.setup.size, setup.size) &&
          !ends.contains(pair.ends)) {
        setups.push_back(setup);
      }
    }
    return setups.empty() ? std::vector{pair.setup} : setups;
  }

  void leave_out(const PairLog& log, const LeftOutLog& reason) {
    if (std::vector<std::string>& names = left_out_[reason]; names.empty() || names.back() != log.name) {
      names.push_back(log.name);
    }
  }

  const std::vector<PairLog>& logs_;
  std::string_view source_;
  std::set<std::string> known_hosts_;
  std::set<LogNamePattern> name_patterns_;
  std::map<std::string, HostPair> perftest_hosts_;  // by file name; empty unless every name gives two
  HostsByAddress hosts_by_address_;
  std::vector<LoggedPair> pairs_;
  std::map<TestSetup, std::set<HostPair>> measured_;
  std::map<LeftOutLog, std::vector<std::string>> left_out_;
};

}  // namespace

PairResults gather_pair_logs(const std::vector<PairLog>& logs, std::string_view source) {
  return PairLogGatherer(logs, source).gather();
}

}  // namespace fabric_probe::stored
