#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "triage/cluster_view.hpp"

namespace fabric_probe::logs {

/// An event, placed with everything that the logs say.
struct Clue {
  const LogEvent* event = nullptr;
  PortRef own;           // the writer; its host may be unknown
  PortRef peer;          // likewise
  bool used = false;     // a cause has taken it
  std::string reporter;  // its host, else whatever tells it from other writers: a rank, a task, a GID or a file

  EventKind kind() const { return event->kind; }
};
using Clues = std::vector<Clue*>;

/// What else a cause accounts for.
enum class Explains {
  nothing,   // it would not stop a job, or not this one
  timeouts,  // every failure that names no peer
  process,   // those, and failures against its hosts
  ports,     // those, and its hosts' own failures against others
};

/// A finding in the making.
struct Cause {
  Finding finding;  // but for its hosts and links
  Explains explains = Explains::nothing;
  std::set<std::string> hosts;  // where it lies
  std::set<PortRef> links;
  std::set<PortRef> worth_probing;  // an empty port stands for all of the host's
  bool needs_probe = false;
  std::set<std::string> affected;  // whose failures it explains, where that is more than `hosts`
  Clues quoted;                    // all that `cite` took
  Clues aftermath;
};

/// The logs of one job, and of the machines that it ran on.
class Job {
 public:
  Job(const LogFacts& read, const TriageOptions& options);

  const LogFacts& facts;
  ClusterView cluster;
  const double similarity;
  std::vector<Gap> gaps;

  /// Those that no cause has taken yet, in the order read.
  Clues unused(std::initializer_list<EventKind> kinds);
  Clues all_unused();

  /// The hosts that announced themselves and then wrote no error.
  const std::set<std::string>& silent_hosts() const { return silent_hosts_; }
  std::set<std::string> hosts_in_file_names() const { return {host_of_file_name_.begin(), host_of_file_name_.end()}; }
  bool is_silent(const std::string& host) const { return !complaining_hosts_.contains(host); }
  /// A traceback or the launcher shows a process ending there.
  bool has_exited(const std::string& host) const { return exited_hosts_.contains(host); }
  bool has_failed() const { return !first_failures_.empty(); }
  bool has_address(const std::string& host) const { return addressed_hosts_.contains(host); }
  /// Whether a time-out or a network error stands before it in its file.
  bool follows_a_failure(const Clue& clue) const;
  bool precedes_a_failure(const Clue& clue) const;
  /// Whether its file shows the job at work afterwards: a training step, or NCCL completing its start-up there.
  bool job_went_on(const Clue& clue) const;
  /// Empty where the logs do not say.
  std::string host_of_rank(int rank) const;
  std::string host_of_task(int task) const;
  /// Why it cannot be what stopped the job: too long before or after, or on another machine. Empty where it can.
  std::string why_unrelated(const Clue& clue) const;

  /// "job.log:12: TEXT (3 times)".
  std::string quote(const Clue& clue) const;
  std::string quote(const Quote& quote) const;
  /// "n1, n2 and n3"; `otherwise` where there is none.
  std::string names(const std::set<std::string>& hosts,
                    const std::string& otherwise = "a host that the logs do not name") const;

 private:
  std::string host_of(const LogEvent& event, bool file_has_one_rank) const;
  std::string host_in_file_name(const std::string& path) const;
  std::string own_port(const LogEvent& event, const std::string& host) const;
  void place_peer(Clue& clue) const;
  void note_failure(const Clue& clue);

  std::vector<Clue> clues_;
  std::set<EventKind> kinds_seen_;
  std::vector<std::string> host_of_file_name_;
  std::set<std::string> silent_hosts_;
  std::set<std::string> complaining_hosts_;
  std::set<std::string> exited_hosts_;
  std::set<std::string> addressed_hosts_;
  std::map<std::size_t, std::uint64_t> first_failures_;  // the line, by file
  std::optional<LogTime> failure_time_;
};

Clues clues_where(const Clues& clues, const std::function<bool(const Clue&)>& wanted);
std::set<std::string> hosts_of(const Clues& clues);

/// Takes the clues, and quotes the first few, from different hosts where it can, each after `role`.
void cite(const Job& job, Cause& cause, std::string_view role, const Clues& clues, std::size_t most = 3);

/// "rank 3", "tasks 2 and 5".
std::string name_numbers(std::string_view noun, const std::set<int>& numbers);

Cause suspect_cause(FindingCode code, Scope scope, CauseClass cause_class, Explains explains);

}  // namespace fabric_probe::logs
