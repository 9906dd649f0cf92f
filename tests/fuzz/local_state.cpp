#include "record/local_state.hpp"

#include <sstream>

#include "diagnosis/local/local_check.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const auto state = unless_refused([&] { return parse_local_state(fuzzed_text(data, size), "fuzzed"); });
  if (!state) {
    return 0;
  }
  const CounterSet counters{{counter_named(DriverFamily::mlx5, CounterGroup::port, "link_downed"), 3},
                            {counter_named(DriverFamily::mlx5, CounterGroup::hardware, "packet_seq_err"), 5000}};
  const RunRecord record{
      .header = {.started = UtcTime{std::chrono::days{20'000}}},
      .nodes = {{.host = "n1", .boot_id = "boot", .ports = {{.device = "mlx5_0", .state = PortState::active}}}},
      .links = {Link{}},
      .snapshots = {{.snapshot = {.ports = {{.counters = counters}}, .hops = {{.aer = AerCounts{9, 1, 1}}}}}}};
  std::ostringstream out;
  write_local_state(out, check_local_node(record, state).state);
  require_that(unless_refused([&] { return parse_local_state(out.str(), "rewritten"); }).has_value(),
               "whatever state a check starts from, the next can read what it leaves");
  return 0;
}
