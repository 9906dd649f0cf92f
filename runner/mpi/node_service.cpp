#include "runner/mpi/node_service.hpp"

#include <thread>
#include <utility>

#include "runner/mpi/relay.hpp"
#include "support/input.hpp"

namespace fabric_probe {
namespace {

/// A request may come twice: through a relay, and from the first rank if the relay seems lost. It is served once, and
/// answered to whoever asked last.
class NodeService {
 public:
  NodeService(Mailbox& mailbox, NodeWorker& worker, StopFlag& stop)
      : mailbox_(mailbox), worker_(worker), stop_(stop), relay_(mailbox) {}

  void act_on(Letter letter) {
    if (letter.kind == LetterKind::ping) {
      mailbox_.send({first_rank, LetterKind::pong, letter.serial});
    } else if (letter.kind == LetterKind::stop && letter.peer == first_rank) {
      worker_.interrupt();
    } else if (letter.kind == LetterKind::stop) {
      stop_ = true;
    } else if (letter.kind == LetterKind::request) {
      take_request(letter.serial, letter.peer, letter.body);
    } else if (letter.kind == LetterKind::reply) {
      relay_.collect(letter.serial, {letter.peer, std::move(letter.body)});
    } else if (letter.kind == LetterKind::request_bundle) {
      if (const auto own = relay_.pass_on(letter)) {
        take_request(letter.serial, std::nullopt, own->body);
      }
    }
  }

  /// Whether its worker answered within the nap.
  bool wait_for_worker(Seconds nap) {
    relay_.send_what_is_due();
    const auto answer = worker_.wait_for_answer(worker_.busy() && mailbox_.all_sent() ? nap_while_busy : nap);
    if (answer && answer->serial == serial_) {
      reply_ = encode(answer->reply);
      send_reply();
    }
    return answer.has_value();
  }

 private:
  void take_request(std::uint64_t serial, std::optional<Rank> asker, std::string_view body) {
    // A relay that wakes up late must not start an old step again, nor take the reply from the first rank.
    if (serial < serial_ || (serial == serial_ && asker != first_rank)) {
      return;
    }
    asker_ = asker;
    if (std::exchange(serial_, serial) != serial) {
      reply_.reset();
      try {
        worker_.submit(serial, decode_request(body));
      } catch (const InputError& error) {
        reply_ = encode(Reply(NodeError{std::string("it may run another build of fabric-probe: ") + error.what()}));
      }
    }
    if (reply_) {
      send_reply();
    }
  }

  void send_reply() {
    if (asker_) {
      mailbox_.send({*asker_, LetterKind::reply, serial_, *reply_});
    } else {
      relay_.collect(serial_, {relay_.own_rank(), *reply_});
    }
  }

  Mailbox& mailbox_;
  NodeWorker& worker_;
  StopFlag& stop_;
  Relay relay_;
  std::uint64_t serial_ = 0;   // of the latest request
  std::optional<Rank> asker_;  // absent: it came in this rank's own bundle
  std::optional<std::string> reply_;
};

}  // namespace

std::optional<Farewell> serve_first_rank(Mailbox& mailbox, NodeWorker& worker, StopFlag& stop, Seconds silence_limit) {
  NodeService service(mailbox, worker, stop);
  PollingPace pace;
  Stopwatch silence;
  bool stop_reported = false;
  while (true) {
    while (auto letter = mailbox.receive()) {
      if (const auto farewell = farewell_in(*letter)) {
        return farewell;
      }
      service.act_on(std::move(*letter));
      silence.restart();
      pace.note_activity();
    }
    if (silence.elapsed() >= silence_limit) {
      return std::nullopt;
    }
    // Exiting now would make mpirun kill the first rank before it has written the report.
    if (stop && !stop_reported) {
      mailbox.send({first_rank, LetterKind::stop});
      stop_reported = true;
    }
    if (service.wait_for_worker(pace.nap())) {
      pace.note_activity();
    }
  }
}

Farewell sleep_until_dismissed(Mailbox& mailbox, Rank leader, const StopFlag& stop) {
  constexpr Seconds surplus_nap{0.1};
  for (bool stop_reported = false;; std::this_thread::sleep_for(surplus_nap)) {
    const auto letter = mailbox.receive();
    if (const auto farewell = letter ? farewell_in(*letter) : std::nullopt) {
      return *farewell;
    }
    if (stop && !stop_reported) {
      mailbox.send({leader, LetterKind::stop});
      stop_reported = true;
    }
  }
}

}  // namespace fabric_probe
