#pragma once

#include <filesystem>
#include <iosfwd>

#include "record/run_summary.hpp"

// summary.jsonl has three lines, each longer than the one before: the heading, the summary and the details. A reader
// stops at the line that it needs. Readers throw InputError, and never wait on a pipe or device.

namespace fabric_probe {

void write_summary(std::ostream& out, const RunSummary& summary);

RunHeading read_summary_heading(const std::filesystem::path& file);
/// Every index in it is in range. Its details are read from the file when they are asked for.
RunSummary read_summary(const std::filesystem::path& file);

/// The line of a plain file with this number, counted from 1. A .zst file is decompressed.
std::string read_stored_line(const std::filesystem::path& file, std::size_t number);

}  // namespace fabric_probe
