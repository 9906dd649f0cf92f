#pragma once

#include <filesystem>
#include <iosfwd>
#include <span>
#include <string_view>
#include <vector>

#include "record/baseline.hpp"
#include "record/result.hpp"
#include "record/run_record.hpp"

// The stored forms other than the journal. Readers throw InputError.

namespace fabric_probe {

/// result.json and `--format json`.
void write_result_json(std::ostream& out, const RunResult& result);

void write_baseline(std::ostream& out, const Baseline& baseline);
Baseline read_baseline(const std::filesystem::path& file);
Baseline parse_baseline(std::string_view text, std::string_view file_name);

void write_port_history(std::ostream& out, std::span<const PortHistory> ports);
std::vector<PortHistory> read_port_history(const std::filesystem::path& file);

}  // namespace fabric_probe
