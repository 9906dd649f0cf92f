#pragma once

#include <filesystem>
#include <string>

namespace fabric_probe::stored {

/// A file descriptor, since streams do not say why a write failed. Every failure throws std::system_error.
class OutputFile {
 public:
  /// Creates or empties the file.
  explicit OutputFile(std::filesystem::path file);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Takes from `bytes` what it writes, so that after a full disk the next call carries on with no gap.
  void drain(std::string& bytes);
  void sync();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace fabric_probe::stored
