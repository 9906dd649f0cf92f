#include "runner/mpi/node_worker.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "runner/run/stop_signal.hpp"

namespace fabric_probe {

struct NodeWorker::State {
  std::shared_ptr<Node> node;
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<std::pair<std::uint64_t, Request>> waiting;
  std::optional<Answer> answer;
  bool serving = false;
  bool closing = false;

  void serve_until_closed() {
    shield_thread_from_stop_signals();
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return waiting || closing; });
      if (closing) {
        return;
      }
      const auto [serial, request] = *std::exchange(waiting, std::nullopt);
      serving = true;
      lock.unlock();
      Reply reply = serve(*node, request);
      lock.lock();
      serving = false;
      answer = Answer{serial, std::move(reply)};
      changed.notify_all();
    }
  }
};

NodeWorker::NodeWorker(std::shared_ptr<Node> node) : state_(std::make_shared<State>()) {
  state_->node = std::move(node);
  thread_ = std::thread([state = state_] { state->serve_until_closed(); });
}

NodeWorker::~NodeWorker() {
  constexpr Seconds patience{0.5};
  interrupt();
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  state_->changed.notify_all();
  const bool idle = state_->changed.wait_for(lock, patience, [this] { return !state_->serving; });
  lock.unlock();
  if (idle) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void NodeWorker::submit(std::uint64_t serial, Request request) {
  const std::lock_guard lock(state_->mutex);
  state_->waiting.emplace(serial, std::move(request));
  state_->changed.notify_all();
}

std::optional<NodeWorker::Answer> NodeWorker::wait_for_answer(Seconds limit) {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, limit, [this] { return state_->answer.has_value(); });
  return std::exchange(state_->answer, std::nullopt);
}

bool NodeWorker::busy() const {
  const std::lock_guard lock(state_->mutex);
  return state_->serving || state_->waiting;
}

void NodeWorker::interrupt() {
  state_->node->interrupt();
}

}  // namespace fabric_probe
