#include "runner/log_files.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <new>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "runner/console.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t log_block_bytes = std::size_t{64}
                                        << 10;  // more would push the tables of hosts out of the CPU's cache
constexpr std::size_t most_log_files = 50'000;

struct LogPath {
  std::string name;
  bool named_by_user = true;
};

using LogArchive = std::unique_ptr<archive, decltype(&archive_read_free)>;

void refuse_too_many_logs(const std::string& where, std::size_t count) {
  if (count > most_log_files) {
    throw InputError(where, fmt::format("more than {} files; name one job's logs", most_log_files));
  }
}

std::vector<std::string> logs_in_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      names.push_back(entry->path().string());
      refuse_too_many_logs(folder, names.size());
    }
  }
  if (error || names.empty()) {
    throw InputError(folder, error ? error.message() : "the folder holds no file");
  }
  std::ranges::sort(names, natural_less);
  return names;
}

/// Each file once, however often it is named.
std::vector<LogPath> list_log_paths(std::span<const std::string> names) {
  std::vector<LogPath> paths;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    std::error_code error;
    const bool is_folder = name != "-" && std::filesystem::is_directory(name, error);
    if (error) {
      throw InputError(name, error.message());
    }
    for (const std::string& file : is_folder ? logs_in_folder(name) : std::vector{name}) {
      const std::string real = file == "-" ? file : std::filesystem::canonical(file, error).string();
      if (seen.insert(real.empty() ? file : real).second) {
        paths.push_back({file, !is_folder});
      }
    }
    refuse_too_many_logs(name, paths.size());
  }
  return paths;
}

std::string damaged_compression(std::string_view reason) {
  return fmt::format("the compressed data is damaged or cut short ({})", reason);
}

/// A file's bytes, with gzip undone. zlib gives all that precedes a cut, whereas libarchive drops its last 64 KiB.
class LogSource {
 public:
  explicit LogSource(const std::string& path) {
    const int descriptor = path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
      trouble_ = std::generic_category().message(errno);
      return;
    }
    file_.reset(gzdopen(descriptor, "rb"));
    if (!file_) {
      ::close(descriptor);
      throw std::bad_alloc();
    }
  }

  /// Why the bytes ended early; empty where they did not.
  const std::string& trouble() const { return trouble_; }

  /// For libarchive, which sees trouble as the end of the file.
  static la_ssize_t read_block(archive*, void* self, const void** block) {
    auto& source = *static_cast<LogSource*>(self);
    *block = source.block_.data();
    const int size = source.file_ ? gzread(source.file_.get(), source.block_.data(), log_block_bytes) : 0;
    // At the short read itself: zlib 1.3.2 forgets by the next one that the file was cut.
    if (std::cmp_less(size, log_block_bytes) && source.file_) {
      source.note_end(errno);
    }
    return std::max(size, 0);
  }

 private:
  void note_end(int error_number) {
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) {
      trouble_ = std::generic_category().message(error_number);
    } else if (code != Z_OK) {
      trouble_ = damaged_compression(code == Z_BUF_ERROR ? "unexpected end of file" : zError(code));
    }
  }

  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_{nullptr, gzclose};
  std::vector<char> block_ = std::vector<char>(log_block_bytes);
  std::string trouble_;
};

std::string archive_trouble(archive* source) {
  const char* const text = archive_error_string(source);
  return damaged_compression(text != nullptr ? text : "no reason given");
}

/// Returns why the entry's end could not be read, if so.
std::string stream_log_entry(archive* source, logs::LogReader& reader) {
  const void* block = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  int status = ARCHIVE_OK;
  while ((status = archive_read_data_block(source, &block, &size, &offset)) == ARCHIVE_OK) {
    reader.feed({static_cast<const char*>(block), size});
  }
  return status == ARCHIVE_EOF ? "" : archive_trouble(source);
}

/// Reads one stream, compressed or not.
LogArchive new_log_archive() {
  LogArchive owner(archive_read_new(), archive_read_free);
  if (!owner) {
    throw std::bad_alloc();
  }
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
        archive_read_support_filter_bzip2, archive_read_support_format_raw, archive_read_support_format_empty}) {
    support(owner.get());
  }
  return owner;
}

la_ssize_t read_member_block(archive* member, void* outer, const void** block) {
  std::size_t size = 0;
  la_int64_t offset = 0;
  auto* const source = static_cast<archive*>(outer);
  const int status = archive_read_data_block(source, block, &size, &offset);
  if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
    archive_copy_error(member, source);
    return ARCHIVE_FATAL;
  }
  return status == ARCHIVE_OK ? static_cast<la_ssize_t>(size) : 0;
}

/// A bundle holds rotated logs, which are compressed in their turn.
std::string stream_member(archive* source, logs::LogReader& reader) {
  const LogArchive member = new_log_archive();
  archive_entry* entry = nullptr;
  int status = archive_read_open(member.get(), source, nullptr, read_member_block, nullptr);
  status = status >= ARCHIVE_WARN ? archive_read_next_header(member.get(), &entry) : status;
  if (status == ARCHIVE_EOF) {
    return "";
  }
  return status >= ARCHIVE_WARN ? stream_log_entry(member.get(), reader) : archive_trouble(member.get());
}

void stream_log(const LogPath& path, logs::LogReader& reader) {
  LogSource bytes(path.name);
  const LogArchive owner = new_log_archive();
  archive* const source = owner.get();
  // By name only: a log that starts with zeros, as one does after a crash or rotation, looks like an empty archive.
  if (path.name.find(".tar") != std::string::npos || path.name.ends_with(".tgz")) {
    archive_read_support_format_tar(source);
  }
  const std::string name = path.name == "-" ? "standard input" : path.name;
  int status = archive_read_open(source, &bytes, nullptr, LogSource::read_block, nullptr);
  const std::size_t files_before = reader.facts().files.size();
  archive_entry* entry = nullptr;
  while (status >= ARCHIVE_WARN && (status = archive_read_next_header(source, &entry)) != ARCHIVE_EOF &&
         status >= ARCHIVE_WARN) {
    const bool is_member = archive_format(source) != ARCHIVE_FORMAT_RAW;
    if (is_member && (archive_entry_filetype(entry) != AE_IFREG || archive_entry_pathname(entry) == nullptr)) {
      continue;
    }
    refuse_too_many_logs(name, reader.facts().files.size());
    reader.begin_file(is_member ? name + "/" + std::string(archive_entry_pathname(entry)).substr(0, 256) : name,
                      path.named_by_user && !is_member);
    std::string damage = is_member ? stream_member(source, reader) : stream_log_entry(source, reader);
    damage = is_member || bytes.trouble().empty() ? damage : bytes.trouble();
    reader.end_file(damage);
    if (!damage.empty() && (!is_member || archive_errno(source) != 0)) {
      return;
    }
  }
  const bool nothing_read = reader.facts().files.size() == files_before;
  const std::string trouble =
      status == ARCHIVE_EOF || !bytes.trouble().empty() ? bytes.trouble() : archive_trouble(source);
  if (!trouble.empty() && nothing_read && path.named_by_user) {
    throw InputError(name, trouble);
  }
  if (!trouble.empty() || nothing_read) {
    reader.begin_file(name, path.named_by_user);
    reader.end_file(trouble);
  }
}

}  // namespace

void read_log_files(std::span<const std::string> names, logs::LogReader& reader) {
  const std::vector<LogPath> paths = list_log_paths(names);
  for (std::size_t index = 0; index < paths.size(); ++index) {
    show_status(fmt::format("reading file {} of {}", index + 1, paths.size()));
    stream_log(paths[index], reader);
  }
  end_status();
}

}  // namespace fabric_probe
