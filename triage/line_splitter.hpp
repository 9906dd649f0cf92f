#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace fabric_probe::logs {

/// Turns one file's bytes, in chunks of any size, into numbered lines without colour codes.
///
/// A carriage return ends a piece but not a line, so that a progress bar leaves the numbers as grep counts them. So
/// does reaching `longest_piece`; the next piece then overlaps it, so that no message is cut in two.
class LineSplitter {
 public:
  static constexpr std::size_t longest_piece = std::size_t{64} << 10;
  using Receiver = std::function<void(std::string_view text, std::uint64_t line)>;

  explicit LineSplitter(Receiver receiver) : receiver_(std::move(receiver)) {}

  void feed(std::string_view bytes);
  void finish();

 private:
  enum class Encoding { utf8, utf16_little, utf16_big };

  void choose_encoding();
  void decode(std::string_view bytes);
  void split(std::string_view text);
  void hold(std::string_view text);
  void deliver(std::string_view text);

  Receiver receiver_;
  std::optional<Encoding> encoding_;
  std::string undecoded_;
  std::string held_;
  std::string plain_;
  std::uint64_t line_ = 1;
};

}  // namespace fabric_probe::logs
