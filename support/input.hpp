#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fabric_probe {

/// Bad usage or unreadable input: the program prints it and exits 64.
class InputError : public std::runtime_error {
 public:
  /// `where` is the file or flag.
  InputError(std::string_view where, std::string_view cause);
  InputError(std::string_view file, std::size_t line, std::string_view cause);
};

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// The whole file, or pipe. Throws InputError when it is unreadable or longer than the limit.
std::string read_bytes(const std::filesystem::path& file, std::size_t limit_bytes);

/// Text as editors and shells save it, as UTF-8 with "\n" line ends: BOM dropped, UTF-16 and CR converted.
std::string normalise_text(std::string bytes);

inline std::string read_text(const std::filesystem::path& file, std::size_t limit_bytes) {
  return normalise_text(read_bytes(file, limit_bytes));
}

}  // namespace fabric_probe
