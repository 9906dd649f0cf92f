#include "runner/mpi/farewell.hpp"

#include <thread>

namespace fabric_probe {

std::optional<Farewell> farewell_in(const Letter& letter) {
  if (letter.kind != LetterKind::leave && letter.kind != LetterKind::leave_together) {
    return std::nullopt;
  }
  return Farewell{static_cast<ExitCode>(letter.serial), letter.kind == LetterKind::leave_together};
}

void pass_on(Mailbox& mailbox, std::span<const Rank> ranks, Farewell farewell) {
  constexpr Seconds patience{1};
  for (const Rank rank : ranks) {
    mailbox.send({rank, farewell.together ? LetterKind::leave_together : LetterKind::leave,
                  static_cast<std::uint64_t>(farewell.code)});
  }
  const PollingPace pace;
  for (const Stopwatch waited; !mailbox.all_sent() && waited.elapsed() < patience;) {
    std::this_thread::sleep_for(pace.nap());
  }
}

}  // namespace fabric_probe
