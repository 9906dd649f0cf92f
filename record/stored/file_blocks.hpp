#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "support/owned_descriptor.hpp"

namespace fabric_probe::stored {

enum class Packing { none, zstd };

/// By the file's extension.
Packing packing_of(const std::filesystem::path& file);

enum class FileKinds {
  any,
  plain  // refuses a pipe or device without waiting on it
};

/// The contents of a stored file, a block at a time. Throws InputError.
class FileBlocks {
 public:
  FileBlocks(const std::filesystem::path& file, Packing packing, FileKinds kinds);
  ~FileBlocks();

  /// Empty at the end. A compressed file that was cut short ends with what precedes the cut.
  std::string_view next();
  /// At the end: whether a compressed file was whole, with any checksum correct.
  bool was_whole() const;

 private:
  struct Unpacker;

  std::string_view read_block();
  [[noreturn]] void fail_to_read() const;

  std::string name_;
  std::string block_;
  std::unique_ptr<Unpacker> unpacker_;
  OwnedDescriptor file_;
};

}  // namespace fabric_probe::stored
