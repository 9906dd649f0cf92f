#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "support/text_decoder.hpp"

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
  void split(std::string_view text);
  void hold(std::string_view text);
  void deliver(std::string_view text);

  Receiver receiver_;
  TextDecoder decoder_;
  std::string held_;
  std::string plain_;
  std::uint64_t line_ = 1;
};

}  // namespace fabric_probe::logs
