#include "probes/dossier.hpp"

#include <array>

#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  const std::array<std::string, 1> names{"mlx5_1"};
  const ProductData product = parse_product_data(fuzzed_text(data, size));
  const std::string line = kernel_line_about(fuzzed_text(data, size), names).value_or("");
  const std::string all = product.name + product.part + product.revision + product.serial + line;
  require_that(all.find_first_of("\n\r\x1b") == std::string::npos, "text from a device holds no control character");
  return 0;
}
