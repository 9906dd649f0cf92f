#include "reports/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <ostream>
#include <stdexcept>

namespace fabric_probe {
namespace {

la_ssize_t append_archive_bytes(archive* /*writer*/, void* packed, const void* bytes, std::size_t count) noexcept {
  try {
    static_cast<std::string*>(packed)->append(static_cast<const char*>(bytes), count);
    return static_cast<la_ssize_t>(count);
  } catch (const std::exception&) {
    return -1;
  }
}

}  // namespace

void write_archive(std::ostream& out, std::span<const ArchiveEntry> entries, UtcTime dated) {
  std::string packed;  // and not `out`, whose exceptions must not pass through libarchive
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(), archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
  if (!writer || !entry) {
    throw std::bad_alloc();
  }
  const auto check = [&](la_ssize_t status) {
    if (status < ARCHIVE_OK) {
      const char* cause = archive_error_string(writer.get());
      throw std::runtime_error(std::string("cannot pack the archive: ") + (cause != nullptr ? cause : "unknown error"));
    }
  };
  check(archive_write_set_format_pax_restricted(writer.get()));
  check(archive_write_add_filter_gzip(writer.get()));
  check(archive_write_set_filter_option(writer.get(), "gzip", "timestamp", nullptr));
  check(archive_write_set_bytes_in_last_block(writer.get(), 1));
  check(archive_write_open(writer.get(), &packed, nullptr, append_archive_bytes, nullptr));
  for (const ArchiveEntry& item : entries) {
    const bool is_file = item.kind == ArchiveEntry::Kind::file;
    const bool is_link = item.kind == ArchiveEntry::Kind::link;
    archive_entry_clear(entry.get());
    archive_entry_copy_pathname(entry.get(), item.path.c_str());
    archive_entry_set_filetype(entry.get(), is_file ? AE_IFREG : is_link ? AE_IFLNK : AE_IFDIR);
    archive_entry_set_perm(entry.get(), is_file ? 0644 : 0755);
    archive_entry_set_size(entry.get(), is_file ? std::ssize(item.content) : 0);
    if (is_link) {
      archive_entry_copy_symlink(entry.get(), std::string(item.content).c_str());
    }
    archive_entry_set_mtime(entry.get(), std::chrono::floor<std::chrono::seconds>(dated).time_since_epoch().count(), 0);
    check(archive_write_header(writer.get(), entry.get()));
    if (is_file) {
      check(archive_write_data(writer.get(), item.content.data(), item.content.size()));
    }
  }
  check(archive_write_close(writer.get()));
  out << packed;
}

}  // namespace fabric_probe
