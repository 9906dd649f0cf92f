#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

/// For each link that the header names, its fault in the run `since`, or else in the latest saved run of the same
/// source that blamed it, the site's included. Throws InputError, about `since` only.
std::vector<std::shared_ptr<const EarlierFault>> find_earlier_faults(const RunHeader& header,
                                                                     const std::optional<std::string>& since,
                                                                     const std::optional<std::filesystem::path>& site);

}  // namespace fabric_probe
