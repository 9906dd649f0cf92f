#include <sstream>

#include "record/stored_files.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const auto written = [](const Baseline& baseline) {
    std::ostringstream out;
    write_baseline(out, baseline);
    return out.str();
  };
  if (const auto baseline = unless_refused([&] { return parse_baseline(fuzzed_text(data, size), "fuzzed"); })) {
    const std::string text = written(*baseline);
    require_that(written(parse_baseline(text, "rewritten")) == text, "a written baseline reads back the same");
  }
  return 0;
}
