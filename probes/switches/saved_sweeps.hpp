#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "record/switch_sweep.hpp"

namespace fabric_probe {

struct SavedSweeps {
  SwitchSweep latest;
  std::optional<SwitchSweep> earlier;  // where the file holds two samples, or changes beside its totals
};

/// The output of ibqueryerrors or iblinkinfo, ibdiagnet2.db_csv, or a table with a row for each port, told apart by
/// content. Both throw InputError.
SavedSweeps read_saved_sweeps(const std::filesystem::path& file);
SavedSweeps parse_saved_sweeps(std::string_view text, std::string_view file_name);

}  // namespace fabric_probe
