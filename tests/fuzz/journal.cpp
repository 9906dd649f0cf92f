#include "record/journal.hpp"
#include "tests/fuzz/judge.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  if (const auto record = unless_refused([&] { return parse_journal(fuzzed_text(data, size), "fuzzed"); })) {
    judge_and_print(*record);
  }
  return 0;
}
