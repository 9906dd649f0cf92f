#include "record/messages.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric_probe;
  if (const auto request = unless_refused([&] { return decode_request(fuzzed_text(data, size)); })) {
    require_that(encode(decode_request(encode(*request))) == encode(*request), "a request crosses unchanged");
  }
  if (const auto reply = unless_refused([&] { return decode_reply(fuzzed_text(data, size)); })) {
    require_that(encode(decode_reply(encode(*reply))) == encode(*reply), "a reply crosses unchanged");
  }
  return 0;
}
