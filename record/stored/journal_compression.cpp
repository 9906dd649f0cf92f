#include "record/journal_compression.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <new>
#include <system_error>

#include "record/stored/file_blocks.hpp"
#include "support/input.hpp"
#include "support/owned_descriptor.hpp"

namespace fabric_probe {
namespace {

// Named like every other draft, so that trimming removes one with its run.
constexpr std::string_view zstd_draft_prefix = ".fabric-probe-zst-";
constexpr std::string_view zstd_draft_suffix = ".tmp";

template <typename Number>
Number or_throw_errno(Number outcome) {
  if (outcome < 0) {
    throw std::system_error(errno, std::generic_category());
  }
  return outcome;
}

/// Those that a killed process left.
void remove_zstd_drafts(const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(zstd_draft_prefix) && name.ends_with(zstd_draft_suffix)) {
      unlink(entry.path().c_str());
    }
  }
}

/// Returns how many bytes it wrote.
std::uint64_t write_zstd_copy(const std::filesystem::path& file, int descriptor) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) {
    throw std::bad_alloc();
  }
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  stored::FileBlocks blocks(file, stored::Packing::none, stored::FileKinds::plain);
  std::string packed(ZSTD_CStreamOutSize(), '\0');
  std::uint64_t written = 0;
  for (bool is_last = false; !is_last;) {
    const std::string_view block = blocks.next();
    is_last = block.empty();
    ZSTD_inBuffer input{block.data(), block.size(), 0};
    for (bool has_more = true; has_more;) {
      ZSTD_outBuffer output{packed.data(), packed.size(), 0};
      const std::size_t left =
          ZSTD_compressStream2(context.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(left) != 0) {
        throw InputError(file.string(), ZSTD_getErrorName(left));
      }
      for (std::size_t done = 0; done < output.pos;) {
        done += or_throw_errno(TEMP_FAILURE_RETRY(write(descriptor, packed.data() + done, output.pos - done)));
      }
      written += output.pos;
      has_more = is_last ? left > 0 : input.pos < input.size;
    }
  }
  return written;
}

bool unpacks_whole(const std::filesystem::path& file, std::uint64_t expected_bytes) {
  stored::FileBlocks blocks(file, stored::Packing::zstd, stored::FileKinds::plain);
  std::uint64_t bytes = 0;
  while (const std::size_t size = blocks.next().size()) {
    bytes += size;
  }
  return blocks.was_whole() && bytes == expected_bytes;
}

void copy_permissions_and_times(const struct stat& from, int descriptor) {
  // The group's rights must not pass to another group.
  const bool has_group = fchown(descriptor, static_cast<uid_t>(-1), from.st_gid) == 0;
  or_throw_errno(fchmod(descriptor, from.st_mode & (has_group ? 0666 : 0606)));
  const std::array times{from.st_atim, from.st_mtim};
  or_throw_errno(futimens(descriptor, times.data()));
}

void sync_to_disk(int descriptor) {
  if (fsync(descriptor) != 0 && errno != EINVAL) {  // some file systems cannot sync a folder
    throw std::system_error(errno, std::generic_category());
  }
}

bool is_as_it_was(const std::filesystem::path& file, const struct stat& before) {
  struct stat now{};
  return lstat(file.c_str(), &now) == 0 && now.st_ino == before.st_ino && now.st_size == before.st_size &&
         now.st_mtim.tv_sec == before.st_mtim.tv_sec && now.st_mtim.tv_nsec == before.st_mtim.tv_nsec;
}

}  // namespace

std::optional<CompressedSizes> compress_journal(const std::filesystem::path& file) {
  const OwnedDescriptor original(open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (original.get() < 0 && errno == ENOENT) {
    return std::nullopt;
  }
  struct stat before{};
  or_throw_errno(fstat(or_throw_errno(original.get()), &before));
  // The lock only saves work. Where there are no locks, each process has a draft of its own.
  if ((flock(original.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !is_as_it_was(file, before)) {
    return std::nullopt;
  }
  const std::filesystem::path folder = absolute(file).parent_path();
  remove_zstd_drafts(folder);
  std::string draft = folder / std::string(zstd_draft_prefix).append("XXXXXX").append(zstd_draft_suffix);
  const OwnedDescriptor copy(or_throw_errno(mkostemps(draft.data(), zstd_draft_suffix.size(), O_CLOEXEC)));
  CompressedSizes sizes{.bytes_before = static_cast<std::uint64_t>(before.st_size)};
  try {
    sizes.bytes_after = write_zstd_copy(file, copy.get());
    sync_to_disk(copy.get());
    copy_permissions_and_times(before, copy.get());
    if (!unpacks_whole(draft, sizes.bytes_before) || !is_as_it_was(file, before)) {
      throw InputError(file.string(), "it changed meanwhile, or its copy does not read back");
    }
    std::filesystem::rename(draft, file.string() + ".zst");
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
  sync_to_disk(OwnedDescriptor(or_throw_errno(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))).get());
  std::filesystem::remove(file);
  return sizes;
}

}  // namespace fabric_probe
