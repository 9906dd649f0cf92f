#include "runner/run/stale_result.hpp"

#include <fmt/format.h>

#include <system_error>

#include "runner/run/run_folder.hpp"
#include "support/input.hpp"

namespace fabric_probe {

void remove_stale_result(const std::filesystem::path& out) {
  const std::filesystem::path result = out / result_name;
  std::error_code ignored;
  if (!exists(result, ignored)) {
    return;
  }
  std::optional<RunFolder> claim;
  try {
    claim = RunFolder::claim(out);
    if (!claim) {
      return;  // the result is that of a run in progress
    }
  } catch (const std::system_error& error) {
    ignored = error.code();  // a gate can read the file in a folder that cannot be opened
  }
  std::error_code failure;
  std::filesystem::remove(result, failure);
  if (!failure) {
    std::filesystem::remove(out / page_name, ignored);
    std::filesystem::remove(out / metrics_name, ignored);
    std::filesystem::remove(out / summary_name, ignored);
    return;
  }
  // The file may be writable where its folder is not, and an empty one holds no verdict.
  std::error_code kept = failure;
  if (is_regular_file(symlink_status(result, ignored))) {
    resize_file(result, 0, kept);
  }
  throw InputError("--out",
                   fmt::format("cannot remove the earlier run's {}: {}. {} Name a folder that you can write to",
                               result.string(), failure.message(),
                               kept ? "A gate would take it for this run's verdict."
                                    : "It was emptied, so that no gate takes it for this run's verdict."));
}

}  // namespace fabric_probe
