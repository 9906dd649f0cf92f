#include "record/stored/file_blocks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <zstd.h>

#include <cerrno>
#include <new>
#include <system_error>

#include "support/input.hpp"

namespace fabric_probe::stored {
namespace {

constexpr std::size_t file_block_bytes = 65536;

}  // namespace

struct FileBlocks::Unpacker {
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  ZSTD_inBuffer input{};
  std::string output = std::string(ZSTD_DStreamOutSize(), '\0');
  bool may_hold_output = false;
  bool gave_output = false;
  bool frame_ended = false;
};

Packing packing_of(const std::filesystem::path& file) {
  return file.extension() == ".zst" ? Packing::zstd : Packing::none;
}

FileBlocks::FileBlocks(const std::filesystem::path& file, Packing packing, FileKinds kinds)
    : name_(file.string()),
      block_(file_block_bytes, '\0'),
      unpacker_(packing == Packing::zstd ? std::make_unique<Unpacker>() : nullptr),
      file_(open(file.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC | (kinds == FileKinds::plain ? O_NONBLOCK : 0))) {
  if (file_.get() < 0) {
    fail_to_read();
  }
  if (struct stat status{};
      kinds == FileKinds::plain && (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode))) {
    throw InputError(name_, "is not a plain file");
  }
  if (unpacker_ && !unpacker_->context) {
    throw std::bad_alloc();
  }
}

FileBlocks::~FileBlocks() = default;

std::string_view FileBlocks::next() {
  if (!unpacker_) {
    return read_block();
  }
  Unpacker& zstd = *unpacker_;
  ZSTD_outBuffer output{zstd.output.data(), zstd.output.size(), 0};
  while (output.pos == 0) {
    if (zstd.input.pos == zstd.input.size && !zstd.may_hold_output) {
      const std::string_view block = read_block();
      if (block.empty()) {
        break;
      }
      zstd.input = {block.data(), block.size(), 0};
    }
    const std::size_t outcome = ZSTD_decompressStream(zstd.context.get(), &output, &zstd.input);
    if (ZSTD_isError(outcome) != 0) {
      throw InputError(name_, fmt::format("is damaged, or not a zstd file: {}", ZSTD_getErrorName(outcome)));
    }
    zstd.frame_ended = outcome == 0;
    zstd.may_hold_output = !zstd.frame_ended && output.pos == output.size;
  }
  zstd.gave_output = zstd.gave_output || output.pos > 0;
  if (!zstd.gave_output && !zstd.frame_ended) {
    throw InputError(name_, "is cut short, and too little is left to decompress");
  }
  return {zstd.output.data(), output.pos};
}

bool FileBlocks::was_whole() const {
  return !unpacker_ || unpacker_->frame_ended;
}

std::string_view FileBlocks::read_block() {
  const ssize_t size = TEMP_FAILURE_RETRY(read(file_.get(), block_.data(), block_.size()));
  if (size < 0) {
    fail_to_read();
  }
  return {block_.data(), static_cast<std::size_t>(size)};
}

void FileBlocks::fail_to_read() const {
  throw InputError(name_, "cannot be read: " + std::generic_category().message(errno));
}

}  // namespace fabric_probe::stored
