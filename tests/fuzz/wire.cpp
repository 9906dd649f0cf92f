#include "record/messages.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace fabric_probe {
namespace {

/// The input follows this build's fingerprint, which no seed can know.
template <typename Message>
void check_wire_form(Message (*decode)(std::string_view), std::string_view input) {
  const std::string bytes = encode(Message{}).substr(0, sizeof(std::uint32_t)).append(input);
  if (const auto message = unless_refused([&] { return decode(bytes); })) {
    require_that(encode(decode(encode(*message))) == encode(*message), "a message crosses unchanged");
  }
}

}  // namespace
}  // namespace fabric_probe

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  check_wire_form(decode_request, fuzzed_text(data, size));
  check_wire_form(decode_reply, fuzzed_text(data, size));
  return 0;
}
