#include "runner/mpi/mpi_world.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "runner/mpi/module/mpi_module.h"

namespace fabric_probe {
namespace {

void require_mpi_success(int status, std::string_view call) {
  if (status != 0) {
    throw std::runtime_error(fmt::format("{} failed with MPI error {}", call, status));
  }
}

/// The first rank holds a socket to every node, and the usual soft limit is 1,024.
void allow_a_socket_per_node() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

class MpiWorld final : public World {
 public:
  explicit MpiWorld(const MpiCalls& mpi) : mpi_(mpi) {
    allow_a_socket_per_node();
    require_mpi_success(mpi_.start(&rank_, &size_), "MPI_Init_thread");
  }

  Rank rank() const override { return rank_; }
  int size() const override { return size_; }

  std::string broadcast(std::string text) override {
    int length = static_cast<int>(text.size());
    broadcast_bytes(&length, sizeof length);
    text.resize(length);
    broadcast_bytes(text.data(), length);
    return text;
  }

  std::vector<RankNote> share_on_node(const std::string& note) override {
    struct Heading {
      Rank rank = 0;
      int length = 0;
    };
    int neighbours = 0;
    require_mpi_success(mpi_.join_node(&neighbours), "MPI_Comm_split_type");
    const Heading own{rank_, static_cast<int>(note.size())};
    std::vector<Heading> headings(neighbours);
    gather_on_node(&own, sizeof own, headings.data(), std::vector<int>(neighbours, sizeof own));
    std::vector<int> lengths(neighbours);
    std::ranges::transform(headings, lengths.begin(), &Heading::length);
    std::string texts(std::reduce(lengths.begin(), lengths.end()), '\0');
    gather_on_node(note.data(), own.length, texts.data(), lengths);
    mpi_.leave_node();
    std::vector<RankNote> notes;
    std::size_t offset = 0;
    for (const Heading& heading : headings) {
      notes.push_back({heading.rank, texts.substr(offset, heading.length)});
      offset += heading.length;
    }
    return notes;
  }

  // On the wire the tag is the kind, and the serial follows the body. A letter that fails is one that never arrives.
  void send(Letter letter) override {
    letter.body.append(reinterpret_cast<const char*>(&letter.serial), sizeof letter.serial);
    Transfer& transfer = sending_.emplace_back(Transfer{std::move(letter)});
    const Letter& sent = transfer.letter;
    if (mpi_.send(sent.body.data(), static_cast<int>(sent.body.size()), sent.peer, static_cast<int>(sent.kind),
                  &transfer.request) != 0 ||
        has_ended(transfer)) {
      sending_.pop_back();
    }
  }

  std::optional<Letter> receive() override {
    std::optional<Letter> letter = take_received();
    while (!letter && start_receiving()) {
      letter = take_received();
    }
    if (!letter) {
      all_sent();
    }
    return letter;
  }

  bool all_sent() override {
    sending_.remove_if([this](Transfer& transfer) { return has_ended(transfer); });
    return sending_.empty();
  }

  void finalise() override { mpi_.finalise(); }

 private:
  struct Transfer {
    Letter letter;
    MpiHandle request{};
    bool failed = false;
  };

  bool has_ended(Transfer& transfer) const {
    int complete = 0;
    transfer.failed = mpi_.test(&transfer.request, &complete) != 0;
    return transfer.failed || complete != 0;
  }

  /// MPI_Wait would spin.
  void sleep_until_complete(MpiHandle& request) const {
    const PollingPace pace;
    for (int complete = 0;; std::this_thread::sleep_for(pace.nap())) {
      require_mpi_success(mpi_.test(&request, &complete), "MPI_Test");
      if (complete != 0) {
        return;
      }
    }
  }

  void broadcast_bytes(void* data, int bytes) const {
    MpiHandle request{};
    require_mpi_success(mpi_.broadcast(data, bytes, first_rank, &request), "MPI_Ibcast");
    sleep_until_complete(request);
  }

  void gather_on_node(const void* own, int own_bytes, void* all, const std::vector<int>& bytes) const {
    std::vector<int> offsets(bytes.size());
    std::exclusive_scan(bytes.begin(), bytes.end(), offsets.begin(), 0);
    MpiHandle request{};
    require_mpi_success(mpi_.gather_on_node(own, own_bytes, all, bytes.data(), offsets.data(), &request),
                        "MPI_Iallgatherv");
    sleep_until_complete(request);
  }

  /// Even a message that has begun to arrive is received without waiting: its sender may freeze half way.
  bool start_receiving() {
    int found = 0;
    MpiArrival arrival{};
    // A probe that finds nothing reads the sockets as it leaves, so only a second one sees what has just come.
    for (int attempt = 0; attempt < 2 && found == 0; ++attempt) {
      if (mpi_.probe(&found, &arrival) != 0) {
        return false;
      }
    }
    if (found == 0) {
      return false;
    }
    Transfer& transfer = receiving_.emplace_back(
        Transfer{{arrival.source, static_cast<LetterKind>(arrival.tag), 0, std::string(arrival.bytes, '\0')}});
    if (mpi_.receive(&arrival, transfer.letter.body.data(), &transfer.request) != 0) {
      receiving_.pop_back();
    }
    return true;
  }

  std::optional<Letter> take_received() {
    for (auto transfer = receiving_.begin(); transfer != receiving_.end();) {
      if (!has_ended(*transfer)) {
        ++transfer;
        continue;
      }
      Letter letter = std::move(transfer->letter);
      const bool whole = !transfer->failed && letter.body.size() >= sizeof letter.serial;
      transfer = receiving_.erase(transfer);
      if (whole) {
        const std::size_t body_bytes = letter.body.size() - sizeof letter.serial;
        std::memcpy(&letter.serial, letter.body.data() + body_bytes, sizeof letter.serial);
        letter.body.resize(body_bytes);
        return letter;
      }
    }
    return std::nullopt;
  }

  const MpiCalls& mpi_;
  Rank rank_ = 0;
  int size_ = 1;
  // Lists, since MPI holds pointers into their elements.
  std::list<Transfer> sending_;
  std::list<Transfer> receiving_;
};

class LoneWorld final : public World {
 public:
  Rank rank() const override { return first_rank; }
  int size() const override { return 1; }
  std::string broadcast(std::string text) override { return text; }
  std::vector<RankNote> share_on_node(const std::string& note) override { return {{first_rank, note}}; }
  void send(Letter /*letter*/) override { throw std::logic_error("a lone process has nobody to write to"); }
  std::optional<Letter> receive() override { return std::nullopt; }
  bool all_sent() override { return true; }
  void finalise() override {}
};

}  // namespace

std::unique_ptr<World> start_mpi_world(const MpiLibrary& library) {
  return std::make_unique<MpiWorld>(*library.calls);
}

std::unique_ptr<World> make_lone_world() {
  return std::make_unique<LoneWorld>();
}

}  // namespace fabric_probe
