#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace fabric_probe {

/// Turns one file's bytes, in chunks of any size, into UTF-8. A byte order mark names the encoding, and is dropped;
/// a file without one passes through untouched.
class TextDecoder {
 public:
  TextDecoder();
  ~TextDecoder();
  TextDecoder(TextDecoder&&) noexcept;
  TextDecoder& operator=(TextDecoder&&) noexcept;

  /// The result is valid while `bytes` is, and until the next call.
  std::string_view feed(std::string_view bytes) { return decode(bytes, false); }
  /// As feed, for the file's last bytes.
  std::string_view finish(std::string_view bytes = {}) { return decode(bytes, true); }

 private:
  class Conversion;

  std::string_view decode(std::string_view bytes, bool is_last);

  bool started_ = false;
  std::string first_bytes_;
  std::unique_ptr<Conversion> conversion_;
};

}  // namespace fabric_probe
