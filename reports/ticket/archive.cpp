#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <ostream>
#include <stdexcept>

#include "reports/ticket/ticket.hpp"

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

void write_ticket_archive(std::ostream& out, const Ticket& ticket) {
  std::string packed;  // and not `out`, whose exceptions must not pass through libarchive
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(), archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
  if (!writer || !entry) {
    throw std::bad_alloc();
  }
  const auto check = [&](la_ssize_t status) {
    if (status < ARCHIVE_OK) {
      const char* cause = archive_error_string(writer.get());
      throw std::runtime_error(std::string("cannot pack the ticket: ") + (cause != nullptr ? cause : "unknown error"));
    }
  };
  check(archive_write_set_format_pax_restricted(writer.get()));
  check(archive_write_add_filter_gzip(writer.get()));
  check(archive_write_set_filter_option(writer.get(), "gzip", "timestamp", nullptr));  // one run, one archive
  check(archive_write_set_bytes_in_last_block(writer.get(), 1));
  check(archive_write_open(writer.get(), &packed, nullptr, append_archive_bytes, nullptr));
  for (const TicketFile& file : ticket.files) {
    archive_entry_clear(entry.get());
    archive_entry_copy_pathname(entry.get(), (ticket.folder + '/' + file.name).c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_perm(entry.get(), 0644);
    archive_entry_set_size(entry.get(), std::ssize(file.text));
    archive_entry_set_mtime(entry.get(),
                            std::chrono::floor<std::chrono::seconds>(ticket.dated).time_since_epoch().count(), 0);
    check(archive_write_header(writer.get(), entry.get()));
    check(archive_write_data(writer.get(), file.text.data(), file.text.size()));
  }
  check(archive_write_close(writer.get()));
  out << packed;
}

}  // namespace fabric_probe
