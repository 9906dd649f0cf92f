// Plays one simulated node under mpirun, beside real fabric-probe ranks, and fails in the middle of its second flow.
// Usage: faulty_rank freeze|die|stop-self|stop-mpirun

#include <unistd.h>

#include <csignal>
#include <string_view>
#include <thread>

#include "runner/mpi/node_service.hpp"
#include "runner/mpi/ranks.hpp"

namespace fabric_probe {
namespace {

class FaultyNode final : public Node {
 public:
  FaultyNode(Node& inner, std::string_view fault) : inner_(inner), fault_(fault) {}

  NodeInventory discover(const DiscoverRequest& request) override { return inner_.discover(request); }
  NodeSnapshot snapshot(const SnapshotRequest& request) override { return inner_.snapshot(request); }
  std::vector<PreparedEnd> prepare(const PrepareRequest& request) override { return inner_.prepare(request); }
  std::vector<ConnectedEnd> connect(const ConnectRequest& request) override { return inner_.connect(request); }
  std::vector<FinishedEnd> finish(const FinishRequest& request) override { return inner_.finish(request); }
  std::vector<Trace> trace(const TraceRequest& request) override { return inner_.trace(request); }

  std::vector<MeasuredEnd> measure(const MeasureRequest& request) override {
    if (++flows_ == 2) {
      kill(fault_ == "stop-mpirun" ? getppid() : getpid(), fault_ == "freeze" ? SIGSTOP
                                                           : fault_ == "die"  ? SIGKILL
                                                                              : SIGTERM);
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
    return inner_.measure(request);
  }

 private:
  Node& inner_;
  std::string_view fault_;
  int flows_ = 0;
};

ExitCode play_faulty_rank(std::string_view fault) {
  StopFlag& stop = catch_stop_signals();
  const JoinedJob joined = join_job(this_launch(), {});
  Simulation simulation(joined.briefing.scenario_text, "scenario");
  NodeWorker worker(std::make_shared<FaultyNode>(simulation.node(joined.world->rank()), fault));
  return leave_job(*joined.world, serve_first_rank(*joined.world, worker, stop).value_or(Farewell{}));
}

}  // namespace
}  // namespace fabric_probe

int main(int argc, char** argv) {
  return static_cast<int>(argc == 2 ? fabric_probe::play_faulty_rank(argv[1]) : fabric_probe::ExitCode::usage);
}
