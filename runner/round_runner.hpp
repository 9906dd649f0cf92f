#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runner/coordinator.hpp"
#include "runner/schedule/route_rounds.hpp"
#include "runner/schedule/screening.hpp"

namespace fabric_probe {

/// Takes nodes through the steps of a run and adds what they answer to the record. A node that misses a step is lost:
/// it is never asked again, and the others go on.
class RoundRunner {
 public:
  RoundRunner(Cluster& cluster, RunRecord& record);

  void discover();
  void take_snapshots(Moment moment, const std::vector<LinkIndex>& in_question = {});

  /// Waits for routers' answers for no longer than `limit`.
  void trace(const std::vector<WantedTrace>& wanted, Seconds limit);

  /// Runs each round that can be expected to end by `limit`, going by the earlier ones, and calls `on_recorded` after
  /// it. Flows with an end on a lost node are left out, and so are those of a dead link that diagnosis did not ask for.
  /// False where time ran out or the run was stopped first.
  bool run(std::vector<Round> rounds, Seconds limit, const std::function<void()>& on_recorded);

  /// Why the run cannot go on, if so.
  std::optional<Ending> stopped() const;

 private:
  struct End;
  struct NodeEnds;
  struct OpenRound;

  /// Replies are absent for nodes that are now lost, or for all if the run stopped.
  template <typename Answer>
  std::vector<std::optional<Answer>> ask(std::vector<Call> calls, Seconds timeout, std::string_view step);
  template <typename Answer, typename Take>
  void take_answers(const OpenRound& round, NodeIndex node, std::vector<Answer>& answers, std::string_view step,
                    const Take& take);
  template <typename Answer, typename MakeRequest, typename Take>
  void run_step(OpenRound& round, Seconds timeout, std::string_view step, const MakeRequest& make_request,
                const Take& take);
  bool has_lost_end(const FlowPlan& plan) const;

  OpenRound open_round(const Round& flows);
  void connect_ends(OpenRound& round);
  void measure(OpenRound& round);
  void change_over(OpenRound& ending, OpenRound& next);
  void keep_samples(OpenRound& round);
  void lose(NodeIndex node, std::string reason);

  Cluster& cluster_;
  RunRecord& record_;
  std::vector<bool> lost_;
  bool out_of_time_ = false;
  DeadLinks dead_links_;
  std::uint64_t flows_opened_ = 0;
  std::uint32_t rounds_run_ = 0;
  Seconds round_overhead_{0};  // of the last round, beyond its flows' duration
};

}  // namespace fabric_probe
