#include <sstream>

#include "diagnosis/optics/optics.hpp"
#include "probes/phy/mlxlink_output.hpp"
#include "probes/phy/saved_reading.hpp"
#include "record/stored_files.hpp"
#include "reports/reports.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const std::string bytes(fuzzed_text(data, size));
  read_amber_plr(bytes);
  if (const auto summary = unless_refused([&] { return parse_saved_reading(bytes, "fuzzed"); })) {
    const RunResult result = judge_saved_optics(*summary, "fuzzed", {});
    std::ostringstream out;
    write_table(out, result, {});
    write_result_json(out, result);
    require_that(out.str().find('\x1b') == std::string::npos, "a module's text stays text");
  }
  return 0;
}
