#include "runner/mpi/mpi_world.hpp"

#include <fmt/core.h>
#include <mpi.h>
#include <sys/resource.h>

#include <cstring>
#include <list>
#include <stdexcept>
#include <thread>

namespace fabric_probe {
namespace {

void require_mpi_success(int status, std::string_view call) {
  if (status != MPI_SUCCESS) {
    throw std::runtime_error(fmt::format("{} failed with MPI error {}", call, status));
  }
}

/// MPI_Wait would spin.
void sleep_until_complete(MPI_Request& request) {
  const PollingPace pace;
  for (int complete = 0;; std::this_thread::sleep_for(pace.nap())) {
    require_mpi_success(MPI_Test(&request, &complete, MPI_STATUS_IGNORE), "MPI_Test");
    if (complete != 0) {
      return;
    }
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
  MpiWorld() {
    allow_a_socket_per_node();
    int threading = 0;
    require_mpi_success(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading), "MPI_Init_thread");
    // The default is to abort, and a dead peer must not cost the report.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  Rank rank() const override { return rank_; }
  int size() const override { return size_; }

  std::string broadcast(std::string text) override {
    MPI_Request request = MPI_REQUEST_NULL;
    int length = static_cast<int>(text.size());
    require_mpi_success(MPI_Ibcast(&length, 1, MPI_INT, first_rank, MPI_COMM_WORLD, &request), "MPI_Ibcast");
    sleep_until_complete(request);
    text.resize(length);
    require_mpi_success(MPI_Ibcast(text.data(), length, MPI_CHAR, first_rank, MPI_COMM_WORLD, &request), "MPI_Ibcast");
    sleep_until_complete(request);
    return text;
  }

  std::vector<RankNote> share_on_node(const std::string& note) override {
    MPI_Comm node = MPI_COMM_NULL;
    require_mpi_success(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node),
                        "MPI_Comm_split_type");
    int neighbours = 0;
    MPI_Comm_size(node, &neighbours);
    const std::vector<int> ranks = gather_on_node(node, neighbours, rank_);
    const std::vector<int> lengths = gather_on_node(node, neighbours, static_cast<int>(note.size()));
    std::vector<int> offsets{0};
    for (const int length : lengths) {
      offsets.push_back(offsets.back() + length);
    }
    std::string texts(offsets.back(), '\0');
    MPI_Request request = MPI_REQUEST_NULL;
    require_mpi_success(MPI_Iallgatherv(note.data(), static_cast<int>(note.size()), MPI_CHAR, texts.data(),
                                        lengths.data(), offsets.data(), MPI_CHAR, node, &request),
                        "MPI_Iallgatherv");
    sleep_until_complete(request);
    MPI_Comm_free(&node);
    std::vector<RankNote> notes(neighbours);
    for (int at = 0; at < neighbours; ++at) {
      notes[at] = {ranks[at], texts.substr(offsets[at], lengths[at])};
    }
    return notes;
  }

  // On the wire the tag is the kind, and the serial follows the body. A letter that fails is one that never arrives.
  void send(Letter letter) override {
    letter.body.append(reinterpret_cast<const char*>(&letter.serial), sizeof letter.serial);
    Transfer& transfer = sending_.emplace_back(Transfer{std::move(letter)});
    const Letter& sent = transfer.letter;
    if (MPI_Isend(sent.body.data(), static_cast<int>(sent.body.size()), MPI_BYTE, sent.peer,
                  static_cast<int>(sent.kind), MPI_COMM_WORLD, &transfer.request) != MPI_SUCCESS ||
        transfer.has_ended()) {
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
    sending_.remove_if([](Transfer& transfer) { return transfer.has_ended(); });
    return sending_.empty();
  }

  void finalise() override { MPI_Finalize(); }

 private:
  struct Transfer {
    Letter letter;
    MPI_Request request = MPI_REQUEST_NULL;
    bool failed = false;

    bool has_ended() {
      int complete = 0;
      failed = MPI_Test(&request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS;
      return failed || complete != 0;
    }
  };

  static std::vector<int> gather_on_node(MPI_Comm node, int neighbours, int value) {
    std::vector<int> values(neighbours);
    MPI_Request request = MPI_REQUEST_NULL;
    require_mpi_success(MPI_Iallgather(&value, 1, MPI_INT, values.data(), 1, MPI_INT, node, &request),
                        "MPI_Iallgather");
    sleep_until_complete(request);
    return values;
  }

  /// Even a message that has begun to arrive is received without waiting: its sender may freeze half way.
  bool start_receiving() {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    // A probe that finds nothing reads the sockets as it leaves, so only a second one sees what has just come.
    for (int attempt = 0; attempt < 2 && found == 0; ++attempt) {
      if (MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status) != MPI_SUCCESS) {
        return false;
      }
    }
    if (found == 0) {
      return false;
    }
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    Transfer& transfer = receiving_.emplace_back(
        Transfer{{status.MPI_SOURCE, static_cast<LetterKind>(status.MPI_TAG), 0, std::string(length, '\0')}});
    if (MPI_Imrecv(transfer.letter.body.data(), length, MPI_BYTE, &message, &transfer.request) != MPI_SUCCESS) {
      receiving_.pop_back();
    }
    return true;
  }

  std::optional<Letter> take_received() {
    for (auto transfer = receiving_.begin(); transfer != receiving_.end();) {
      if (!transfer->has_ended()) {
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

std::unique_ptr<World> start_mpi_world() {
  return std::make_unique<MpiWorld>();
}

std::unique_ptr<World> make_lone_world() {
  return std::make_unique<LoneWorld>();
}

}  // namespace fabric_probe
