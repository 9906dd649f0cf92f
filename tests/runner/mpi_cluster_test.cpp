#include "runner/mpi/mpi_cluster.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <future>
#include <mutex>

#include "runner/mpi/node_service.hpp"

namespace fabric_probe {
namespace {

constexpr Seconds never_reached{600};
constexpr Seconds brief_wait{0.01};

/// The other ranks, as a script: `on_send` may answer by adding to the inbox.
struct ScriptedMailbox final : Mailbox {
  std::deque<Letter> inbox;
  std::vector<Letter> sent;
  std::function<void(const Letter&)> on_send = [](const Letter& /*letter*/) {};

  void send(Letter letter) override { on_send(sent.emplace_back(std::move(letter))); }
  std::optional<Letter> receive() override {
    if (inbox.empty()) {
      return std::nullopt;
    }
    Letter letter = std::move(inbox.front());
    inbox.pop_front();
    return letter;
  }
  bool all_sent() override { return true; }

  void reply_to(const Letter& request, const std::string& kernel) {
    inbox.push_back({request.peer, LetterKind::reply, request.serial, encode(Reply(NodeInventory{.kernel = kernel}))});
  }
};

struct IdleNode : Node {
  NodeSnapshot snapshot(const SnapshotRequest& /*request*/) override { return {}; }
  std::vector<PreparedEnd> prepare(const PrepareRequest& /*request*/) override { return {}; }
  std::vector<ConnectedEnd> connect(const ConnectRequest& /*request*/) override { return {}; }
  std::vector<MeasuredEnd> measure(const MeasureRequest& /*request*/) override { return {}; }
  std::vector<FinishedEnd> finish(const FinishRequest& /*request*/) override { return {}; }
  std::vector<Trace> trace(const TraceRequest& /*request*/) override { return {}; }
};

/// Its snapshot hangs, as in a driver, until the test lets go.
struct HangingNode final : IdleNode {
  std::promise<void> release;

  NodeInventory discover(const DiscoverRequest& /*request*/) override { return {.kernel = "own"}; }
  NodeSnapshot snapshot(const SnapshotRequest& /*request*/) override {
    release.get_future().wait();
    return {};
  }
};

class ControlPlane : public testing::Test {
 protected:
  void TearDown() override { node->release.set_value(); }

  static std::string kernel_in(const std::optional<Reply>& reply) {
    return std::get<NodeInventory>(reply.value()).kernel;
  }

  ScriptedMailbox mailbox;
  StopFlag stop = false;
  std::shared_ptr<HangingNode> node = std::make_shared<HangingNode>();
  MpiCluster cluster{mailbox, {.hosts = {"a", "b", "b~2"}, .leaders = {0, 8, 16}}, node, stop};
};

TEST_F(ControlPlane, RepliesComeInTheOrderOfTheCalls) {
  mailbox.on_send = [&](const Letter& letter) { mailbox.reply_to(letter, std::to_string(letter.peer)); };

  const auto replies =
      cluster.exchange({{2, DiscoverRequest{}}, {0, DiscoverRequest{}}, {1, DiscoverRequest{}}}, never_reached);

  EXPECT_EQ(kernel_in(replies[0]), "16");
  EXPECT_EQ(kernel_in(replies[1]), "own");
  EXPECT_EQ(kernel_in(replies[2]), "8");
  EXPECT_EQ(std::get<NodeInventory>(*replies[0]).host, "b~2");
}

TEST_F(ControlPlane, LateReplyIsNotTakenForTheNext) {
  EXPECT_FALSE(cluster.exchange({{1, DiscoverRequest{}}}, brief_wait).front());

  mailbox.reply_to(mailbox.sent.front(), "late");
  mailbox.on_send = [&](const Letter& letter) { mailbox.reply_to(letter, "fresh"); };
  EXPECT_EQ(kernel_in(cluster.exchange({{1, DiscoverRequest{}}}, never_reached).front()), "fresh");
}

TEST_F(ControlPlane, FirstRanksOwnStuckDriverLosesOnlyItsNode) {
  mailbox.on_send = [&](const Letter& letter) { mailbox.reply_to(letter, "other"); };

  const auto replies = cluster.exchange({{0, SnapshotRequest{}}, {1, DiscoverRequest{}}}, brief_wait);

  EXPECT_FALSE(replies[0]);
  EXPECT_EQ(kernel_in(replies[1]), "other");
}

TEST_F(ControlPlane, GarbledReplyIsThatNodesError) {
  mailbox.on_send = [&](const Letter& letter) {
    mailbox.inbox.push_back({letter.peer, LetterKind::reply, letter.serial, "?"});
  };

  EXPECT_TRUE(
      std::holds_alternative<NodeError>(cluster.exchange({{1, DiscoverRequest{}}}, never_reached).front().value()));
}

TEST_F(ControlPlane, SignalAtAnyRankEndsTheWait) {
  mailbox.inbox.push_back({3, LetterKind::stop});

  EXPECT_FALSE(cluster.exchange({{1, DiscoverRequest{}}}, never_reached).front());
  EXPECT_TRUE(cluster.interrupted());
}

TEST_F(ControlPlane, RollCallNamesTheSilentNode) {
  mailbox.on_send = [&](const Letter& letter) {
    if (letter.kind == LetterKind::ping) {
      mailbox.inbox.push_back({letter.peer, LetterKind::pong, letter.peer == 8 ? letter.serial : letter.serial - 1});
    }
  };

  EXPECT_THAT(cluster.call_roll(brief_wait), testing::ElementsAre(2));
}

TEST_F(ControlPlane, NodeThatReportedTheSignalIsNotSilent) {
  mailbox.inbox.push_back({16, LetterKind::stop});

  EXPECT_THAT(cluster.call_roll(brief_wait), testing::ElementsAre(1));
}

TEST_F(ControlPlane, NodeAnswersTheRollCallWhileStuck) {
  NodeWorker worker(node);
  mailbox.inbox = {{first_rank, LetterKind::request, 1, encode(Request(SnapshotRequest{}))},
                   {first_rank, LetterKind::ping, 2},
                   {first_rank, LetterKind::leave, static_cast<int>(ExitCode::fault)}};

  EXPECT_EQ(serve_first_rank(mailbox, worker, stop).value().code, ExitCode::fault);
  ASSERT_EQ(mailbox.sent.size(), 1);
  EXPECT_EQ(mailbox.sent.front().kind, LetterKind::pong);
}

TEST_F(ControlPlane, NodeGivesUpOnASilentFirstRank) {
  NodeWorker worker(node);

  EXPECT_FALSE(serve_first_rank(mailbox, worker, stop, brief_wait));
}

/// A job large enough for relays, with each node's real service on a thread.
class RelayedJob : public testing::Test {
 protected:
  static constexpr int nodes = 40;

  struct CountingNode final : IdleNode {
    std::atomic<int> discoveries = 0;
    std::string name;

    NodeInventory discover(const DiscoverRequest& /*request*/) override {
      ++discoveries;
      return {.kernel = name};
    }
  };

  struct RankMailbox final : Mailbox {
    RankMailbox(RelayedJob& its_job, Rank its_rank) : job(its_job), rank(its_rank) {}

    void send(Letter letter) override {
      const std::lock_guard lock(job.mutex);
      if (!job.is_dropped(rank, letter)) {
        const Rank to = std::exchange(letter.peer, rank);
        job.inboxes.at(to).push_back(std::move(letter));
      }
    }
    std::optional<Letter> receive() override {
      const std::lock_guard lock(job.mutex);
      std::optional<Letter> letter;
      if (auto& inbox = job.inboxes.at(rank); !inbox.empty()) {
        letter = std::move(inbox.front());
        inbox.pop_front();
      }
      return letter;
    }
    bool all_sent() override { return true; }

    RelayedJob& job;
    Rank rank;
  };

  /// The nodes that did not answer. Each of the others must have answered for itself, and worked once.
  std::vector<int> discover_all(Seconds timeout) {
    Roster roster;
    std::vector<Call> calls;
    std::vector<std::shared_ptr<CountingNode>> workers;
    std::vector<std::future<void>> services;
    for (Rank rank = 0; rank < nodes; ++rank) {
      roster.hosts.push_back(std::to_string(rank));
      roster.leaders.push_back(rank);
      calls.push_back({static_cast<NodeIndex>(rank), DiscoverRequest{}});
      workers.emplace_back(std::make_shared<CountingNode>())->name = roster.hosts.back();
      if (rank != first_rank) {
        services.push_back(std::async(std::launch::async, [this, rank, node = workers.back()] {
          RankMailbox mailbox(*this, rank);
          NodeWorker worker(node);
          serve_first_rank(mailbox, worker, stop);
        }));
      }
    }
    RankMailbox mailbox(*this, first_rank);
    MpiCluster cluster(mailbox, roster, workers.front(), stop);
    const auto replies = cluster.exchange(std::move(calls), timeout);
    cluster.dismiss({}, {ExitCode::healthy, false});
    services.clear();
    std::vector<int> silent;
    for (int node = 0; node < nodes; ++node) {
      if (!replies[node]) {
        silent.push_back(node);
        continue;
      }
      EXPECT_EQ(std::get<NodeInventory>(*replies[node]).kernel, std::to_string(node));
      EXPECT_EQ(workers[node]->discoveries, 1);
    }
    return silent;
  }

  std::mutex mutex;
  std::vector<std::deque<Letter>> inboxes = std::vector<std::deque<Letter>>(nodes);
  std::function<bool(Rank, const Letter&)> is_dropped = [](Rank /*from*/, const Letter& /*letter*/) { return false; };
  StopFlag stop = false;
};

TEST_F(RelayedJob, TheFirstRankNeedsNoLetterToEachNode) {
  is_dropped = [](Rank from, const Letter& letter) { return from == first_rank && letter.kind == LetterKind::request; };

  EXPECT_THAT(discover_all(never_reached), testing::IsEmpty());
}

TEST_F(RelayedJob, ARelayThatFallsSilentBeforeOrAfterPassingOnCostsItsGroupNothing) {
  is_dropped = [](Rank from, const Letter& letter) {
    return (letter.peer == 1 && letter.kind == LetterKind::request_bundle) ||
           (from == 8 && letter.kind == LetterKind::reply_bundle);
  };

  EXPECT_THAT(discover_all(never_reached), testing::IsEmpty());
}

TEST_F(RelayedJob, ALostRelayLosesOnlyItself) {
  is_dropped = [](Rank from, const Letter& /*letter*/) { return from == 8; };

  EXPECT_THAT(discover_all(Seconds{5}), testing::ElementsAre(8));
}

}  // namespace
}  // namespace fabric_probe
