#include "probes/far_end/lldp_query.hpp"

#include <algorithm>

#include "support/input.hpp"
#include "support/subprocess.hpp"
#include "topology/maps/lldp_json.hpp"

namespace fabric_probe {
namespace {

/// Empty unless there is exactly one.
std::string interface_below(const std::filesystem::path& sysfs_root, const std::string& interface) {
  constexpr std::string_view prefix = "lower_";
  std::vector<std::string> lower;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(sysfs_root / "class/net" / interface, unreadable)) {
    if (const std::string name = entry.path().filename(); name.starts_with(prefix)) {
      lower.push_back(name.substr(prefix.size()));
    }
  }
  return lower.size() == 1 ? lower.front() : "";
}

}  // namespace

LldpNeighbours::LldpNeighbours(std::string_view program_folders) {
  const auto program = find_program("lldpcli", program_folders);
  if (!program) {
    failure_ = "lldpd is not installed, or this user may not run lldpcli";
    return;
  }
  const ProgramRun run = run_program(*program, {"-f", "json", "show", "neighbors", "details"}, {.time = Seconds(2)});
  if (!run.succeeded()) {
    failure_ = run.end == ProgramEnd::exited ? "lldpd is not running, or this user may not ask it"
                                             : "lldpcli " + run.ending_text();
    return;
  }
  try {
    cables_ = parse_lldp_neighbours(run.output, "the output of lldpcli");
  } catch (const InputError& error) {
    failure_ = error.what();
  }
}

FarEndReading LldpNeighbours::of_interface(const std::filesystem::path& sysfs_root, std::string interface) const {
  constexpr int most_layers = 4;
  for (int layer = 0; layer < most_layers && !interface.empty(); ++layer) {
    if (const auto cable = std::ranges::find(cables_, interface, &Cable::device); cable != cables_.end()) {
      return {.place = cable->far_end};
    }
    interface = interface_below(sysfs_root, interface);
  }
  return {.unread_reason = failure_.empty() ? "lldpd knows of no single switch on the port; the switch may send no "
                                              "LLDP, or the adapter's firmware may take the frames"
                                            : failure_};
}

}  // namespace fabric_probe
