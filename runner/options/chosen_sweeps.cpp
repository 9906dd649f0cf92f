#include "runner/options/chosen_sweeps.hpp"

#include <fmt/format.h>

#include "support/input.hpp"

namespace fabric_probe {

SavedSweeps read_chosen_sweeps(const std::string& file, const std::optional<std::string>& before) {
  SavedSweeps saved = read_saved_sweeps(file);
  if (before) {
    saved.earlier = read_saved_sweeps(*before).latest;
    saved.earlier->moment = Moment::start;
    if (saved.earlier->at && saved.latest.at && saved.earlier->at > saved.latest.at) {
      throw InputError("--before", fmt::format("the timestamps of {} are later than those of {}", *before, file));
    }
  }
  return saved;
}

}  // namespace fabric_probe
