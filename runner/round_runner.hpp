#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runner/coordinator.hpp"
#include "runner/schedule/route_rounds.hpp"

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

  /// Flows with an end on a lost node are left out.
  void run(const Round& round);

  /// Whether a round like this can be expected to end by `limit`, going by the earlier ones.
  bool has_time_for(const Round& round, Seconds limit) const;
  /// Why the run cannot go on, if so.
  std::optional<Ending> stopped() const;

 private:
  struct End;
  struct NodeEnds;

  /// Replies are absent for nodes that are now lost, or for all if the run stopped.
  template <typename Answer>
  std::vector<std::optional<Answer>> ask(std::vector<Call> calls, Seconds timeout, std::string_view step);
  template <typename Answer, typename MakeRequest, typename Take>
  void run_step(std::vector<NodeEnds>& nodes, Seconds timeout, std::string_view step, const MakeRequest& make_request,
                const Take& take);
  std::vector<NodeEnds> open_round(const Round& round, std::vector<FlowSample>& samples);
  void connect_ends(std::vector<NodeEnds>& nodes, std::vector<std::optional<EndAddress>>& peers,
                    std::vector<FlowSample>& samples);
  void lose(NodeIndex node, std::string reason);

  Cluster& cluster_;
  RunRecord& record_;
  std::vector<bool> lost_;
  bool out_of_time_ = false;
  std::uint32_t rounds_run_ = 0;
  Seconds round_overhead_{0};  // of the last round, beyond its flows' duration
};

}  // namespace fabric_probe
