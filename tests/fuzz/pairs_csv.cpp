#include "record/pairs_csv.hpp"
#include "tests/fuzz/judge.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  if (const auto record = unless_refused(
          [&] { return parse_pairs_csv(normalise_text(std::string(fuzzed_text(data, size))), "fuzzed"); })) {
    judge_and_print(*record);
  }
  return 0;
}
