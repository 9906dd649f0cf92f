#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string_view>

namespace fabric_probe {

/// A file descriptor, since streams do not say why a write failed. Every failure throws std::system_error.
class OutputFile {
 public:
  /// Creates or empties the file.
  explicit OutputFile(std::filesystem::path file);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// How many of the bytes it wrote.
  std::size_t write_some(std::string_view bytes);
  void sync();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  int descriptor_;
};

/// Readers see the old file or the whole new one, never a part. Throws std::system_error.
void write_atomically(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write);

}  // namespace fabric_probe
