#include "record/pairs_csv.hpp"
#include "tests/fuzz/judge.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  if (const auto pairs = unless_refused(
          [&] { return parse_pair_results(normalise_text(std::string(fuzzed_text(data, size))), "fuzzed"); })) {
    for (const PairTest& test : pairs->tests) {
      judge_and_print(test.record);
    }
  }
  return 0;
}
