#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "probes/cluster.hpp"
#include "runner/mpi/farewell.hpp"
#include "runner/mpi/node_worker.hpp"
#include "runner/mpi/relay.hpp"
#include "runner/mpi/roster.hpp"

namespace fabric_probe {

/// The first rank's view of the job. Node 0 is its own.
class MpiCluster final : public Cluster {
 public:
  MpiCluster(Mailbox& mailbox, Roster roster, std::shared_ptr<Node> own_node, StopFlag& stop);

  const std::vector<std::string>& hosts() const override { return roster_.hosts; }
  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override;
  Seconds now() const override { return clock_.elapsed(); }
  bool interrupted() const override { return stop_; }

  /// Ends all flows, and returns the nodes whose rank gives no sign of life in time.
  std::vector<NodeIndex> call_roll(Seconds timeout);

  /// Tells the other nodes, and the surplus ranks of this one, to exit.
  void dismiss(std::span<const Rank> surplus, Farewell farewell);

 private:
  void send_bundles(std::span<const Parcel> requests);
  void ping_all();
  /// The next letter from a node's leader, and which node that is.
  std::optional<std::pair<NodeIndex, Letter>> next_letter();

  Mailbox& mailbox_;
  Roster roster_;
  std::unordered_map<Rank, NodeIndex> node_of_leader_;
  std::unordered_set<Rank> signalled_ranks_;
  NodeWorker own_worker_;
  StopFlag& stop_;
  Stopwatch clock_;
  Stopwatch since_ping_;
  std::uint64_t serial_ = 0;
};

}  // namespace fabric_probe
