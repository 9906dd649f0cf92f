#pragma once

#include <span>
#include <string>

#include "triage/log_reader.hpp"

namespace fabric_probe {

/// Streams files, folders of files and "-" (standard input) to the reader, undoing gzip, xz, zstd, bzip2 and tar.
/// Throws InputError for one that is named and cannot be read.
void read_log_files(std::span<const std::string> names, logs::LogReader& reader);

}  // namespace fabric_probe
