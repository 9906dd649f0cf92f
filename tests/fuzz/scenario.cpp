#include "probes/sim/scenario.hpp"

#include "probes/sim/simulation.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const std::string_view text = fuzzed_text(data, size);
  const auto scenario = unless_refused([&] { return sim::parse_scenario(text, "fuzzed"); });
  constexpr int most_links_to_build = 512;
  if (scenario && scenario->nodes * scenario->rails <= most_links_to_build) {
    Simulation simulation(text, "fuzzed");
    const auto last = static_cast<NodeIndex>(scenario->nodes - 1);
    for (const Request& request : {Request{DiscoverRequest{}}, Request{SnapshotRequest{}}}) {
      const auto reply = simulation.cluster().exchange({{last, request}}, Seconds{10}).front();
      require_that(!reply || !std::holds_alternative<NodeError>(*reply), "an accepted scenario can be played");
    }
  }
  return 0;
}
