#include "record/hca_filter.hpp"

#include "tests/fuzz/fuzz.hpp"

using namespace fabric_probe;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string list(fuzzed_text(data, size));
  const HcaFilter filter(list);
  if (!list.starts_with('^')) {
    const HcaFilter opposite("^" + list);
    for (const char* device : {"mlx5_1", "mlx5_10", ""}) {
      require_that(filter.selects(device, 1) != opposite.selects(device, 1), "a caret selects exactly the rest");
    }
  }
  return 0;
}
