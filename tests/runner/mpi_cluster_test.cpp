#include "runner/mpi/mpi_cluster.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <future>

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

/// Its snapshot hangs, as in a driver, until the test lets go.
struct HangingNode final : Node {
  std::promise<void> release;

  NodeInventory discover(const DiscoverRequest& /*request*/) override { return {.kernel = "own"}; }
  NodeSnapshot snapshot(const SnapshotRequest& /*request*/) override {
    release.get_future().wait();
    return {};
  }
  std::vector<PreparedEnd> prepare(const PrepareRequest& /*request*/) override { return {}; }
  std::vector<ConnectedEnd> connect(const ConnectRequest& /*request*/) override { return {}; }
  std::vector<MeasuredEnd> measure(const MeasureRequest& /*request*/) override { return {}; }
  std::vector<FinishedEnd> finish(const FinishRequest& /*request*/) override { return {}; }
  std::vector<Trace> trace(const TraceRequest& /*request*/) override { return {}; }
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

}  // namespace
}  // namespace fabric_probe
