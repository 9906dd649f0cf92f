#include "support/input.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <system_error>

namespace fabric_probe {
namespace {

/// Converts as far as the input is valid; the parser then names what is missing.
std::string utf8_from_utf16(std::string bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    return bytes;
  }
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return text;
}

void unify_line_ends(std::string& text) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (at + 1 == text.size() || (text[at + 1] != '\n' && text[at + 1] != '\r')) {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

}  // namespace

InputError::InputError(std::string_view where, std::string_view cause)
    : std::runtime_error(fmt::format("{}: {}", where, cause)) {}

InputError::InputError(std::string_view file, std::size_t line, std::string_view cause)
    : std::runtime_error(fmt::format("{}:{}: {}", file, line, cause)) {}

std::string read_bytes(const std::filesystem::path& file, std::size_t limit_bytes) {
  const auto too_large = [&] {
    return InputError(file.string(), fmt::format("larger than the limit of {:g} MiB for this kind of file",
                                                 static_cast<double>(limit_bytes) / mebibyte));
  };
  std::error_code no_size;
  if (std::filesystem::is_directory(file, no_size)) {
    throw InputError(file.string(), "is a folder, not a file");
  }
  if (const auto size = std::filesystem::file_size(file, no_size); !no_size && size > limit_bytes) {
    throw too_large();
  }
  std::ifstream stream(file, std::ios::binary);
  std::string bytes;
  std::array<char, 65536> block{};
  while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
    bytes.append(block.data(), static_cast<std::size_t>(stream.gcount()));
    if (bytes.size() > limit_bytes) {
      throw too_large();
    }
  }
  if (!stream.eof()) {
    throw InputError(file.string(), "cannot be read: " + std::generic_category().message(errno));
  }
  return bytes;
}

std::string normalise_text(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    bytes = utf8_from_utf16(std::move(bytes));
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    bytes.erase(0, 3);
  }
  if (bytes.find('\r') != std::string::npos) {
    unify_line_ends(bytes);
  }
  return bytes;
}

}  // namespace fabric_probe
