#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <thread>

#include "probes/node.hpp"

namespace fabric_probe {

/// How often a rank looks for letters while its worker runs. More often would take the CPU from a latency test on a
/// node with few cores, and the worker's answer ends the nap at once.
inline constexpr Seconds nap_while_busy{0.025};

/// Serves a node's requests on a thread of its own, so that a driver call that never returns holds up nothing else.
class NodeWorker {
 public:
  struct Answer {
    std::uint64_t serial = 0;
    Reply reply;
  };

  explicit NodeWorker(std::shared_ptr<Node> node);
  /// Leaves a stuck thread behind, with its node.
  ~NodeWorker();
  NodeWorker(const NodeWorker&) = delete;
  NodeWorker& operator=(const NodeWorker&) = delete;

  /// Replaces a request that has not begun: nobody waits for that one any more.
  void submit(std::uint64_t serial, Request request);
  /// Returns as soon as there is an answer.
  std::optional<Answer> wait_for_answer(Seconds limit);
  bool busy() const;
  void interrupt();

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace fabric_probe
