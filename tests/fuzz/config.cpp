#include "runner/options/configuration.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const std::string text = normalise_text(std::string(fuzzed_text(data, size)));
  const auto configuration = unless_refused([&] { return configure({{}, {}}, parse_config_file(text, "fuzzed")); });
  if (configuration) {
    const ProbeSettings& probe = configuration->probe;
    require_that(probe.deadline > Seconds(0) && probe.flow_duration > Seconds(0) && probe.queue_pairs > 0,
                 "accepted settings can be probed with");
    for (const ThresholdKey& key : threshold_keys) {
      const double value = configuration->thresholds.*key.member;
      require_that(value >= key.lowest && value <= key.highest, "an accepted threshold is in its range");
    }
  }
  return 0;
}
