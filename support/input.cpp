#include "support/input.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/text_decoder.hpp"

namespace fabric_probe {
namespace {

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
  std::string text(TextDecoder().finish(bytes));
  if (text.find('\r') != std::string::npos) {
    unify_line_ends(text);
  }
  return text;
}

}  // namespace fabric_probe
