#include "record/switch_identity.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "topology/maps/map_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  FabricMap map{{{.port_guid = 0x11, .far_end = {identified_switch("leaf", guid_text(0xa1)), 1}}}};
  if (unless_refused([&] { return apply_node_names(fuzzed_text(data, size), "fuzzed", map); })) {
    require_that(identity_of(map.cables[0].far_end.switch_name).id == guid_text(0xa1), "a renamed switch keeps its id");
  }
  return 0;
}
