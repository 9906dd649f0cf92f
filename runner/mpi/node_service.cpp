#include "runner/mpi/node_service.hpp"

#include <thread>

#include "support/input.hpp"

namespace fabric_probe {
namespace {

void act_on_letter(const Letter& letter, Mailbox& mailbox, NodeWorker& worker, StopFlag& stop) {
  if (letter.kind == LetterKind::ping) {
    mailbox.send({first_rank, LetterKind::pong, letter.serial});
  } else if (letter.kind == LetterKind::stop && letter.peer == first_rank) {
    worker.interrupt();
  } else if (letter.kind == LetterKind::stop) {
    stop = true;
  } else if (letter.kind == LetterKind::request) {
    try {
      worker.submit(letter.serial, decode_request(letter.body));
    } catch (const InputError& error) {
      const Reply refusal = NodeError{std::string("it may run another build of fabric-probe: ") + error.what()};
      mailbox.send({first_rank, LetterKind::reply, letter.serial, encode(refusal)});
    }
  }
}

}  // namespace

std::optional<Farewell> serve_first_rank(Mailbox& mailbox, NodeWorker& worker, StopFlag& stop, Seconds silence_limit) {
  PollingPace pace;
  Stopwatch silence;
  bool stop_reported = false;
  while (true) {
    while (const auto letter = mailbox.receive()) {
      if (const auto farewell = farewell_in(*letter)) {
        return farewell;
      }
      act_on_letter(*letter, mailbox, worker, stop);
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
    if (const auto answer = worker.wait_for_answer(worker.busy() ? nap_while_busy : pace.nap())) {
      mailbox.send({first_rank, LetterKind::reply, answer->serial, encode(answer->reply)});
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
