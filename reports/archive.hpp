#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

#include "record/units.hpp"

namespace fabric_probe {

struct ArchiveEntry {
  enum class Kind { file, folder, link };

  std::string path;
  std::string_view content;  // of a link: its target
  Kind kind = Kind::file;
};

/// As a tar.gz. The same arguments always give the same bytes. Throws std::runtime_error.
void write_archive(std::ostream& out, std::span<const ArchiveEntry> entries, UtcTime dated);

}  // namespace fabric_probe
